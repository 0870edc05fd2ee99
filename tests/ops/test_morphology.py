import numpy as np
import pytest
from skimage import morphology

from gputrack import ops


@pytest.mark.parametrize(
    ("shape", "radius"), [((1, 1), 2), ((23, 41), 0), ((23, 41), 1), ((37, 35), 5), ((30, 45), 12)]
)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_matches_scikit_image(device, rng, shape, radius, dtype):
    image = rng.random(shape) < 0.005 if dtype is bool else rng.uniform(0, 255, shape).astype(dtype)
    disc = morphology.disk(radius)
    dilated = ops.dilate(image, radius, device=device)
    assert dilated.dtype == dtype
    np.testing.assert_array_equal(dilated, morphology.dilation(image, disc, mode="ignore"))
    np.testing.assert_array_equal(
        ops.erode(dilated, radius, device=device), morphology.erosion(dilated, disc, mode="ignore")
    )


@pytest.mark.parametrize(
    ("image", "radius"), [(np.zeros((3, 3, 3)), 1), (np.zeros((3, 3)), -1), (np.zeros((3, 3)), 999)]
)
def test_bad_input_is_refused(image, radius):
    with pytest.raises(ValueError, match=r"image|radius"):
        ops.erode(image, radius, device="cpu")
