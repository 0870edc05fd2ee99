import cv2
import numpy as np
import pytest

from gputrack import ops


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("size", "method"), [((13, 9), cv2.INTER_AREA), ((45, 70), cv2.INTER_LINEAR)])
def test_matches_opencv(device, rng, dtype, channels, size, method):
    image = rng.uniform(0, 255, (31, 43, channels)).astype(dtype)
    expected = np.atleast_3d(cv2.resize(image.astype(np.float32), size[::-1], interpolation=method))[..., :3]
    planes = ops.resample_window(image, (0, 0, 43, 31), size, device=device)
    np.testing.assert_allclose(planes.transpose(1, 2, 0), expected, atol=0.02)


def test_a_window_past_the_border_replicates_it(device, rng):
    image = rng.uniform(0, 255, (9, 11)).astype(np.float32)
    planes = ops.resample_window(image, (-3, 4, 20, 8), (8, 20), device=device)
    np.testing.assert_allclose(planes[0], np.pad(image, ((0, 3), (3, 6)), "edge")[4:], atol=1e-3)


@pytest.mark.parametrize(("box", "size"), [((0, 0, 0, 4), (4, 4)), ((0, 0, 1e9, 4), (4, 4)), ((0, 0, 4, 4), (0, 4))])
def test_bad_windows_are_refused(box, size):
    with pytest.raises(ValueError, match=r"box|size"):
        ops.resample_window(np.zeros((8, 8)), box, size, device="cpu")
