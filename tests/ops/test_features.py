import cv2
import numpy as np
import pytest

from gputrack.backends.records import MEASURES, SETTINGS
from tests.ops.records import filled

SHAPES = [(1, 16), (11, 48)]


@pytest.mark.parametrize("planes", [1, 3])
def test_luma_and_chroma_match_opencv(device, rng, planes):
    rgb, result = rng.uniform(0, 255, (7, 32, 3)).astype(np.float32), device.empty((planes, 7, 32))
    device.features.luma_chroma(device.upload(rgb.transpose(2, 0, 1)), result)
    expected = (cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb) - (0, 0.5, 0.5)) * (1, 3, 3)
    np.testing.assert_allclose(device.download(result), expected.transpose(2, 0, 1)[:planes], atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_derivatives_match_numpy(device, rng, shape):
    colour, result = rng.normal(size=(3, *shape)), device.empty((6, *shape))
    device.features.differentiate(device.upload(colour), result[0], result[1:4], result[4:])
    dy, dx = (2 * slope[1:-1, 1:-1] for slope in np.gradient(np.pad(colour[0], 1, "edge")))
    contrast = [(np.diff(colour, axis=axis, append=colour.take([-1], axis)) ** 2).sum(0) for axis in (2, 1)]
    expected = [abs(dx) + abs(dy), dx**2 - dy**2, 2 * dx * dy, dx**2 + dy**2, *contrast]
    np.testing.assert_allclose(device.download(result), expected, atol=1e-4)


@pytest.mark.parametrize("is_grey", [0, 1])
def test_finishing_matches_numpy(device, rng, is_grey):
    expected = rng.uniform(0, 90, (12, 5, 32))
    features = device.upload(expected)
    settings = filled(device, SETTINGS, is_grey=is_grey, position_x=0.1, position_y=0.3)
    device.features.finish(settings, filled(device, MEASURES, carried_x=9.5, carried_y=2), features)
    y, x = np.indices((5, 32))
    expected[7 - is_grey : 8] = np.log(2 + expected[7 - is_grey : 8])
    expected[8:] = *(expected[8:10] / (expected[10] + 20)), 0.1 * (x - 9.5), 0.3 * (y - 2)
    np.testing.assert_allclose(device.download(features), expected, atol=1e-4)
