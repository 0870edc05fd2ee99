import cv2
import numpy as np
import pytest
from PIL import Image

from gputrack import ops
from gputrack.frame import FrameChecker


class Bfloat16Tensor:
    """As PyTorch's, which NumPy cannot take through DLPack."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **_):
        raise BufferError("unsupported dtype")

    def float(self):
        return self.values.astype(np.float32)


def intensities(image, **options):
    frame = FrameChecker(**options)(image)
    return frame.pixels * frame.gain + frame.offset


@pytest.mark.parametrize("levels", [(0, 256), (90, 130)], ids=["full", "faint"])
def test_a_picture_maps_alike_in_every_form(rng, levels):
    rgb = rng.integers(*levels, (9, 11, 3), np.uint8)
    rgba, expected = np.dstack([rgb, rgb[..., 0]]), intensities(rgb)
    assert np.ptp(expected) > 190
    forms = [rgb / 255, rgb.astype(np.float32), rgb * np.uint16(16), rgb * np.uint16(257), rgb.astype(">u2"), rgba]
    forms += [cv2.UMat(rgb), rgb.astype(">f4"), Bfloat16Tensor(rgb)]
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


def test_big_endian_pixels_are_as_native_ones():
    image, boxes = np.arange(0, 57600, 300, np.uint16).reshape(8, 8, 3), [(0, 0, 8, 8)]
    assert FrameChecker()(image.astype(">u2")).pixel_type == np.uint16
    np.testing.assert_array_equal(ops.color_histograms(image.astype(">u2"), boxes), ops.color_histograms(image, boxes))


@pytest.mark.parametrize("where", [np.s_[:, :3], np.s_[-20:], np.s_[5::31, 7::17], np.s_[50:52, 60:62]])
@pytest.mark.parametrize(
    ("dtype", "levels", "filler"),
    [
        ("f4", (0, 1), -9999),
        ("f4", (0, 255), np.finfo("f4").min),
        ("f4", (280, 300), 9.97e36),
        ("f8", (-5, 5), np.finfo("f8").max),
        ("i2", (0, 900), -32768),
        ("u2", (0, 4095), 65535),
        ("u2", (30000, 30400), 0),
    ],
)
def test_no_data_and_hot_pixels_leave_the_mapping_alone(rng, dtype, levels, filler, where):
    clean = rng.uniform(*levels, (120, 160)).astype(dtype)
    marred = clean.copy()
    marred[where] = filler
    mapped = intensities(marred)
    np.testing.assert_allclose(mapped[marred == clean], intensities(clean)[marred == clean], atol=1)
    assert np.abs(mapped).max() < 5000


def test_two_fillers_and_hot_pixels_of_many_values_are_left_out_together(rng):
    image = rng.uniform(0, 1, (120, 160))
    image[:70], image[:, :9], image[80::9, 20::18] = -9999, 9999, rng.uniform(50, 5000, (5, 8))
    assert FrameChecker()(image).gain == 255


@pytest.mark.parametrize("shape", [(120, 160), (1080, 1920)])
def test_a_small_bright_object_does_set_the_mapping(rng, shape):
    image = rng.integers(100, 130, shape, np.uint16)
    image[50:90, 60:64] += np.uint16(3000)
    assert intensities(image).max() == pytest.approx(195, abs=5)


@pytest.mark.parametrize(("scale", "shift"), [(1e297, 0), (1e36, 0), (1e-42, 0), (1e-310, 0), (1, 1e12)])
def test_a_picture_of_any_magnitude_keeps_its_contrast(rng, scale, shift):
    image = rng.integers(-100, 100, (30, 40)).astype(float)
    frame = FrameChecker()(image * scale + shift)
    mapped = frame.pixels.astype(np.float32) * np.float32(frame.gain) + np.float32(frame.offset)
    np.testing.assert_allclose(mapped, intensities(image), atol=0.01)


def test_an_ordinary_frame_is_not_copied(rng):
    for image in (rng.random((9, 9), np.float32), rng.integers(0, 256, (9, 9), np.uint8)):
        assert np.shares_memory(FrameChecker()(image).pixels, image)


def test_intensity_range_and_channels_are_obeyed(rng):
    planes = rng.uniform(100, 200, (5, 8, 9))
    expected = 2.55 * (planes[[4, 0, 2]].transpose(1, 2, 0) - 100)
    for image in (planes, planes.transpose(1, 2, 0)):
        np.testing.assert_allclose(intensities(image, intensity_range=(100, 200), channels=(4, 0, 2)), expected)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((8, 9, 2)), "channels="),
        (np.zeros((3, 8, 9)), r"permute\(1, 2, 0\).*channels="),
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
