import cv2
import numpy as np
import pytest


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (19, 5), (33, 48)])
@pytest.mark.parametrize("radius", [0, 1, 2, 3, 7, 30])
def test_matches_opencv(device, rng, shape, radius):
    planes, result = rng.uniform(0, 255, (2, *shape)).astype(np.float32), device.empty((2, *shape))
    device.blur.box(device.upload(planes), radius, result)
    expected = [cv2.blur(plane, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REPLICATE) for plane in planes]
    np.testing.assert_allclose(device.download(result), expected, atol=1e-3)
