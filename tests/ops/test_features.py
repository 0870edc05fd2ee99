import cv2
import numpy as np
import pytest

from gputrack.backends.records import MEASURES, SETTINGS
from tests.ops.records import filled


@pytest.mark.parametrize("side", [16, 48])
def test_colours_and_derivatives_match_opencv_and_numpy(device, rng, side):
    rgb = rng.uniform(0, 9, (2, side, side, 3)).astype(np.float32)
    outputs = [device.empty((2, *planes, side, side)) for planes in ((), (12,), (3,), (2,))]
    device.features.differentiate(device.upload(rgb.transpose(0, 3, 1, 2)), *outputs)
    for n in range(2):
        luma, features, tensor, contrast = (device.download(output)[n] for output in outputs)
        colour = ((cv2.cvtColor(rgb[n], cv2.COLOR_RGB2YCrCb) - (0, 0.5, 0.5)) * (1, 3, 3)).transpose(2, 0, 1)
        dy, dx = (2 * slope[1:-1, 1:-1] for slope in np.gradient(np.pad(colour[0], 1, "edge")))
        changes = [(np.diff(colour, axis=axis, append=colour.take([-1], axis)) ** 2).sum(0) for axis in (2, 1)]
        expected = [colour[0], *colour, abs(dx) + abs(dy), dx**2 - dy**2, 2 * dx * dy, dx**2 + dy**2, *changes]
        np.testing.assert_allclose([luma, *features[:4], *tensor, *contrast], expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("side", [16, 48])
def test_means_and_positions_match_opencv(device, rng, side):
    given, tensor = rng.uniform(0, 90, (2, 12, side, side)), rng.uniform(0, 90, (2, 3, side, side))
    features, settings = (
        device.upload(given),
        filled(device, SETTINGS, 2, is_grey=(0, 1), position_x=0.1, position_y=0.3),
    )
    measures = filled(device, MEASURES, 2, carried_x=(9.5, 3), carried_y=2)
    device.features.describe(settings, measures, device.upload(tensor), features)

    def mean(plane, radius):
        return cv2.blur(plane, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REPLICATE)

    y, x = np.indices((side, side))
    for is_grey, centre in enumerate((9.5, 3)):
        luma, cr, cb, gradient = given[is_grey, :4]
        middle = [mean(luma, 7), np.log(2 + mean(gradient, 6))] if is_grey else [mean(cr, 2), mean(cb, 2)]
        orientation = [mean(plane, 3) / (mean(tensor[is_grey, 2], 3) + 20) for plane in tensor[is_grey, :2]]
        means = [mean(luma, 2), *middle, np.log(2 + mean(gradient, 2)), *orientation]
        expected = [luma, cr, cb, gradient, *means, 0.1 * (x - centre), 0.3 * (y - 2)]
        np.testing.assert_allclose(device.download(features)[is_grey], expected, atol=2e-4)
