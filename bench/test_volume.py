"""Volumes. Each contour goes from the picture to a mask, and takes the fewest steps that make it accurate enough."""

import numpy as np
import pytest
from scipy import ndimage

from bench.accurate_enough import with_fewest_steps
from gputrack import ops
from tests.oracles import volume as oracle

FLOW = {"mu": 0.15, "timestep": 1.0, "ndim": 3}
GAP = 6
MOST_ERROR = 1.5
"""In voxels: the volume that is wrongly labelled, over the ball's surface. The start is ``GAP`` away."""
SIGMA, EDGE_SCALE = 1.0, 0.25
"""Of the edge indicator, for every side. At full contrast, g stops a contour two voxels before the edge."""


def ball(side):
    """A noisy picture of a ball, a start outside it, and a function that gives a mask's error."""
    z, y, x = (axis.astype(np.float32) - side / 2 for axis in np.ogrid[:side, :side, :side])
    distance, radius = np.sqrt(z**2 + y**2 + x**2), 0.28 * side
    truth = distance < radius
    noise = 2 * np.random.default_rng(0).standard_normal(truth.shape, np.float32)
    picture = EDGE_SCALE * (np.where(truth, np.float32(190), np.float32(60)) + noise)
    return picture, distance < radius + GAP, lambda mask: np.count_nonzero(mask != truth) / (4 * np.pi * radius**2)


@pytest.mark.parametrize("peer", ["SimpleITK", "scikit-image"])
@pytest.mark.parametrize("side", [64, 256])
def test_volume_contour(race, side, peer):
    picture, start, error = ball(side)
    on_device, step_function = race.put(picture), race.put(np.where(start, np.float32(-2), np.float32(2)))

    def ours(steps):
        g = ops.edge_indicator(on_device, SIGMA, ndim=3, device=race.device)
        g *= 3
        return (
            ops.evolve_level_set(step_function, g, g, iterations=steps, narrow_band=True, device=race.device, **FLOW)
            < 0
        )

    def simpleitk(steps):
        sitk = pytest.importorskip("SimpleITK")
        slope = sitk.GradientMagnitudeRecursiveGaussian(sitk.GetImageFromArray(picture), SIGMA)
        phi = sitk.GetImageFromArray(np.where(start, np.float32(-0.5), np.float32(0.5)))
        g = sitk.Cast(sitk.BoundedReciprocal(sitk.Square(slope)), sitk.sitkFloat32)
        return sitk.GetArrayFromImage(sitk.GeodesicActiveContourLevelSet(phi, g, 0.0, -1.0, 0.2, 1.0, steps)) < 0

    def scikit_image(steps):
        segmentation = pytest.importorskip("skimage.segmentation")
        g = 1 / (1 + ndimage.gaussian_gradient_magnitude(picture, SIGMA) ** 2)
        return segmentation.morphological_geodesic_active_contour(g, steps, start, threshold=0.1, balloon=-1) > 0

    contour, target = (simpleitk, 3) if peer == "SimpleITK" else (scikit_image, 10)
    our_call, our_steps = with_fewest_steps(ours, lambda mask: error(race.get(mask)), MOST_ERROR)
    their_call, their_steps = with_fewest_steps(contour, error, MOST_ERROR)
    note = f"within {MOST_ERROR} voxels: {our_steps} steps against {their_steps}"
    race(our_call, {peer: their_call}, target=target, note=note)


@pytest.mark.parametrize(("side", "steps"), [(64, 32), (256, 8), (512, 100)])
def test_dense_volume(race, side, steps):
    if side == 512 and not race.on_gpu:
        pytest.skip("this size is for GPUs")
    picture, start, _ = ball(side)
    g = ops.edge_indicator(picture, ndim=3, device="cpu")
    on_host = np.where(start, np.float32(-2), np.float32(2)), 3 * g, 1.5 * g
    inputs = [race.put(field) for field in on_host]

    # Two steps reach four voxels, so a block across the surface can be checked on its own.
    top, middle = round(0.22 * side) - GAP, slice(side // 2 - 12, side // 2 + 12)
    block, inner = (slice(top - 8, top + 8), middle, middle), (slice(4, -4),) * 3
    few = race.get(ops.evolve_level_set(*inputs, iterations=2, device=race.device, **FLOW)[block])
    expected = oracle.evolve(*(field[block] for field in on_host), 2, FLOW["mu"], FLOW["timestep"], (1, 1, 1))
    assert abs(expected - on_host[0][block])[inner].max() > 0.5
    np.testing.assert_allclose(few[inner], expected[inner], atol=1e-3)

    seconds = race.time(lambda: ops.evolve_level_set(*inputs, iterations=steps, device=race.device, **FLOW))
    wanted = "; 40 wanted on an H100" if side == 512 else ""
    race.report(seconds, {}, None, f"{side**3 * steps / seconds / 1e9:.2f} billion cell steps a second{wanted}")
