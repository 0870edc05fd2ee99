import numpy as np
import pytest
from PIL import Image

from gputrack.frame import FrameChecker


def intensities(image, **options):
    frame = FrameChecker(**options)(image)
    return frame.pixels * frame.gain + frame.offset


@pytest.mark.parametrize("levels", [(0, 256), (90, 130)], ids=["full", "faint"])
def test_a_picture_maps_alike_in_every_form(rng, levels):
    rgb = rng.integers(*levels, (9, 11, 3), np.uint8)
    rgba, expected = np.dstack([rgb, rgb[..., 0]]), intensities(rgb)
    assert np.ptp(expected) > 190
    forms = [rgb / 255, rgb.astype(np.float32), rgb * np.uint16(16), rgb * np.uint16(257), rgb.astype(">u2"), rgba]
    for form in [*forms, Image.fromarray(rgb), Image.fromarray(rgba), np.asfortranarray(rgb), rgb.tolist()]:
        np.testing.assert_allclose(intensities(form), expected, atol=1)


def test_the_first_frame_fixes_the_mapping(rng):
    check, first = FrameChecker(), rng.integers(477, 577, (20, 20), np.uint16)
    assert check(first).gain == check(first * np.uint16(9)).gain > 2


def test_a_hot_pixel_or_a_black_start_does_not_set_the_mapping(rng):
    faint = rng.integers(477, 577, (150, 150), np.uint16)
    faint[7, 7] = 65535
    assert np.ptp(intensities(faint)[10:]) > 190
    assert FrameChecker()(rng.integers(0, 2, (9, 9), np.uint8)).gain <= 8


def test_intensity_range_and_channels_are_obeyed(rng):
    planes = rng.uniform(100, 200, (5, 8, 9))
    expected = 2.55 * (planes[[4, 0, 2]].transpose(1, 2, 0) - 100)
    for image in (planes, planes.transpose(1, 2, 0)):
        np.testing.assert_allclose(intensities(image, intensity_range=(100, 200), channels=(4, 0, 2)), expected)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((8, 9, 2)), "channels="),
        (np.zeros((3, 8, 9)), "channels="),
        (np.zeros(5), "must have shape"),
        (np.zeros((0, 4)), "from 1 to"),
        (np.broadcast_to(0.0, (99999, 99999)), "from 1 to"),
        (np.full((4, 4), np.inf), "NaN or infinity"),
        (np.zeros((4, 4), complex), "real numbers"),
        (None, "real numbers"),
    ],
)
def test_bad_frames_are_named(image, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FrameChecker()(image)
