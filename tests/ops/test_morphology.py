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


@pytest.mark.parametrize(("dtype", "lowest"), [(np.uint16, 0), (np.float32, -3e4)])
@pytest.mark.parametrize("rows", [slice(None), slice(70, 95), slice(0)], ids=["all", "some", "none"])
def test_a_tall_image_that_varies_in_some_rows(device, rng, dtype, lowest, rows):
    image, disc = np.full((150, 140), 20_000, dtype), morphology.disk(4)
    image[rows] = rng.uniform(lowest, 6e4, image[rows].shape)
    np.testing.assert_array_equal(ops.erode(image, 4, device=device), morphology.erosion(image, disc, mode="ignore"))
    np.testing.assert_array_equal(ops.dilate(image, 4, device=device), morphology.dilation(image, disc, mode="ignore"))
