import numpy as np
import pytest
from scipy import ndimage

from gputrack import ops
from tests.oracles import flow as oracle


def shifted_pair(rng, shape, shift):
    texture = 128 + 200 * ndimage.gaussian_filter(rng.normal(size=shape), 2)
    return texture, ndimage.shift(texture, shift[::-1], mode="mirror")


@pytest.mark.parametrize("shape", [(1, 1), (2, 35), (9, 3), (37, 66)])
@pytest.mark.parametrize("level", [0, 2])
def test_matches_the_equations(device, rng, shape, level):
    pair = shifted_pair(rng, shape, (1.3, -0.7))
    flow = ops.optical_flow(*pair, finest_level=level, smoothness=2, device=device)
    np.testing.assert_allclose(flow, oracle.optical_flow(*pair, level, 2), atol=2e-3)


def test_finds_a_known_shift(device, rng):
    flow = ops.optical_flow(*shifted_pair(rng, (70, 90), (4.5, -3)), device=device)
    assert np.median(np.hypot(flow[0] - 4.5, flow[1] + 3)) < 0.15


@pytest.mark.parametrize("shape", [(1, 1), (1, 20), (23, 1), (19, 37)])
def test_warping_matches_scipy(device, rng, shape):
    image, flow = rng.uniform(0, 255, shape), rng.normal(0, 4, (2, *shape))
    y, x = np.indices(shape)
    expected = oracle.sample(image, x + flow[0], y + flow[1])
    np.testing.assert_allclose(ops.warp_by_flow(image, flow, device=device), expected, atol=2e-3)


@pytest.mark.parametrize("wavelength", [4, 15, 90])
def test_warping_along_a_smooth_flow_matches_scipy(device, rng, wavelength):
    image, (y, x) = rng.uniform(0, 255, (45, 83)), np.indices((45, 83))
    flow = 3 * np.sin([(y + x / 4) / wavelength, (y - x) / wavelength])
    expected = oracle.sample(image, x + flow[0], y + flow[1])
    np.testing.assert_allclose(ops.warp_by_flow(image, flow, device=device), expected, atol=3e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("plane", range(3))
def test_warping_refuses_what_is_not_finite(device, bad, plane):
    planes = np.zeros((3, 4, 5))
    planes[plane, 2, 3] = bad
    with pytest.raises(ValueError, match="NaN or infinity"):
        ops.warp_by_flow(planes[0], planes[1:], device=device)


def test_sizes_must_agree():
    with pytest.raises(ValueError, match="one size"):
        ops.optical_flow(np.zeros((4, 4)), np.zeros((4, 5)), device="cpu")
    with pytest.raises(ValueError, match="flow must have shape"):
        ops.warp_by_flow(np.zeros((4, 4)), np.zeros((4, 4, 2)), device="cpu")
