import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.spatial.distance import cdist

from gputrack import read_mask
from gputrack.io.labels import PALETTE
from gputrack.io.masks import as_labels
from gputrack.session.marks import Mark, split_labels

DISC = cv2.circle(np.zeros((60, 90), np.uint8), (25, 30), 15, 1, -1)
TWO = cv2.circle(DISC.copy(), (65, 30), 12, 2, -1)
SOFT = cv2.GaussianBlur(DISC * 255, (0, 0), 1.5)


SMOOTH = cv2.circle(np.zeros((60, 90), np.uint8), (25, 30), 15, 255, -1, cv2.LINE_AA)
HALVES = DISC * np.where(np.arange(90) < 25, 1, 2).astype(np.uint8)
RIMMED = np.where((SOFT > 0) & (TWO == 0), np.uint8(255), TWO)
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 200, 0)], np.uint8)


def cells(ids, side, pitch):
    """Squares in rows of 20."""
    labels = np.zeros((4 + pitch * -(-len(ids) // 20), 4 + pitch * 20), np.min_scalar_type(max(ids)))
    for place, id_ in enumerate(ids):
        top, left = 2 + pitch * (place // 20), 2 + pitch * (place % 20)
        labels[top : top + side, left : left + side] = id_
    return labels


def photograph(low, high):
    return cv2.resize(np.random.default_rng(0).integers(low, high, (6, 9, 3), np.uint8), (90, 60))


def painted(picture, colour):
    return np.where(DISC[:, :, None], np.array(colour, np.uint8), picture)


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


FORMS = {
    "ones": (DISC, DISC),
    "bilevel": (DISC > 0, DISC),
    "white": (DISC * 255, DISC),
    "deep": (DISC * np.uint16(65535), DISC),
    "soft": (SOFT, DISC),
    "soft rgb": (np.dstack([SOFT] * 3), DISC),
    "soft red": (np.dstack([SOFT, 0 * SOFT, 0 * SOFT]), DISC),
    "opaque rgba": (np.dstack([DISC * 255] * 3 + [np.full_like(DISC, 255)]), DISC),
    "black paint on a clear layer": (np.dstack([0 * SOFT] * 3 + [SOFT]), DISC),
    "cut-out": (np.dstack([np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8), SOFT]), DISC),
    "white first in the palette": (paletted(1 - DISC, [(255, 255, 255), (0, 0, 0)]), DISC),
    "soft palette": (Image.fromarray(SOFT).convert("P"), DISC),
    "palette": (paletted(TWO * 3, PALETTE), TWO * 3),
    "the palette's grey": (paletted(DISC * 7, PALETTE), DISC * 7),
    "void": (paletted(np.where((SOFT > 0) & (TWO == 0), np.uint8(255), TWO), PALETTE), TWO),
    "palette as rgb": (PALETTE[TWO * 3], TWO * 3),
    "labels": (TWO * 5, TWO * 5),
    "void in grey": (RIMMED, TWO),
    "void in colour": (PALETTE[RIMMED], TWO),
    "deep labels": (TWO * np.uint16(1000), TWO * np.uint16(1000)),
    "grey levels": (TWO * 127, TWO * 127),
    "a label of 255": (np.array([0, 1, 255], np.uint8)[TWO], np.array([0, 1, 255])[TWO]),
    "colours": (COLOURS[TWO], TWO),
    "a lone DAVIS colour": (PALETTE[DISC * 2], DISC * 2),
    "the lone DAVIS grey": (PALETTE[DISC * 7], DISC * 7),
    "soft colours": (cv2.GaussianBlur(COLOURS[TWO], (0, 0), 1), TWO),
    "soft colours that touch": (cv2.GaussianBlur(COLOURS[HALVES], (0, 0), 0.6), HALVES),
    "colours on a clear layer": (np.dstack([COLOURS[TWO], 255 * (TWO > 0).astype(np.uint8)]), TWO),
    "soft colours on a clear layer": (
        cv2.GaussianBlur(np.dstack([COLOURS[TWO], 255 * np.sign(TWO)]), (0, 0), 0.7),
        TWO,
    ),
    "another palette": (paletted(TWO, [(68, 1, 84), (33, 145, 140), (253, 231, 37)]), TWO),
    "white last in a palette": (Image.fromarray(DISC * 255).convert("P"), DISC),
    "dim and soft": ((SOFT * (100 / 255)).astype(np.uint8), DISC),
    "deep and soft": (cv2.GaussianBlur(DISC * np.uint16(65535), (0, 0), 1.5), DISC),
    "smoothed": (SMOOTH, SMOOTH > 127),
    "smoothed red palette": (Image.fromarray(np.dstack([SMOOTH, 0 * SOFT, 0 * SOFT])).quantize(256), SMOOTH > 127),
    "soft in 16 colours": (Image.fromarray(np.dstack([SOFT, SOFT // 2, 0 * SOFT])).quantize(16), DISC),
    "soft on a clear palette": (Image.fromarray(np.dstack([0 * SOFT] * 3 + [SOFT])).quantize(256), DISC),
    "white on a very dark photograph": (painted(photograph(0, 40), (255, 255, 255)), DISC),
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_as_people_save_them(tmp_path, form):
    saved, expected = FORMS[form]
    (saved if isinstance(saved, Image.Image) else Image.fromarray(saved)).save(tmp_path / "m.png")
    labels = read_mask(tmp_path / "m.png")
    assert np.array_equal(np.unique(labels), np.unique(expected))
    assert (labels != expected).sum() <= 30 * any(word in form for word in ("soft", "smooth", "clear", "cut"))
    marks = split_labels(saved)  # the same pixels, never saved
    assert {id_: mark.outline.area() for id_, mark in marks.items()} == {
        id_: (labels == id_).sum() for id_ in np.unique(labels[labels > 0])
    }


@pytest.mark.parametrize(("side", "pitch"), [(1, 1), (1, 3), (2, 2), (3, 3), (3, 5), (8, 8)])
@pytest.mark.parametrize(
    "ids", [range(1, 201), range(1, 256), range(1, 2001), range(130, 250, 3), range(65535, 9, -999)], ids=str
)
def test_label_images_keep_their_ids(tmp_path, ids, side, pitch):
    labels = cells(ids, side, pitch)
    for name in ("m.png", "m.tif"):
        Image.fromarray(labels).save(tmp_path / name)
        np.testing.assert_array_equal(read_mask(tmp_path / name), labels, strict=True)


@pytest.mark.parametrize("count", [3, 60, 400, 1200])
def test_a_packed_tissue_keeps_its_ids(rng, count):
    centres = rng.uniform(0, 100, (count, 2))
    labels = cdist(np.argwhere(np.ones((100, 100))), centres).argmin(1).reshape(100, 100) + 20
    assert list(split_labels(labels)) == np.unique(labels).tolist()


def test_a_full_davis_palette_keeps_its_last_id(tmp_path):
    labels = cells(range(1, 256), 3, 5)
    paletted(labels, PALETTE).save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), labels)
    np.testing.assert_array_equal(as_labels(PALETTE[labels], "labels"), labels)


def test_tiny_cells_in_colours_or_a_palette_stay_apart(tmp_path, rng):
    labels, colours = cells(range(1, 201), 2, 2), np.vstack([(0, 0, 0), rng.integers(1, 256, (200, 3))])
    paletted(labels, colours).save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), labels)
    assert len(split_labels(colours.astype(np.uint8)[labels])) == 200


@pytest.mark.parametrize("dtype", ["i1", ">u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "?"])
def test_label_tiffs_of_any_type(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "m.tif", TWO.astype(dtype)[None])
    np.testing.assert_array_equal(read_mask(tmp_path / "m.tif"), TWO.astype(dtype).astype(np.uint8), strict=True)


@pytest.mark.parametrize("sigma", [0.5, 1, 3, 8])
@pytest.mark.parametrize("top", [40, 100, 255, 4095])
@pytest.mark.parametrize("side", [6, 40])
def test_a_blurred_shape_is_cut_half_way(sigma, top, side):
    shape = cv2.GaussianBlur(np.pad(np.ones((side, side + 5)), 40), (0, 0), sigma)
    soft = (shape / shape.max() * top).round().astype(np.uint16)
    ((id_, mark),) = split_labels(soft).items()
    assert (id_, mark.outline.area()) == (1, (soft > top / 2).sum())


SPECKS = {
    "smoothed": cv2.circle(np.zeros((20, 20), np.uint8), (9, 9), 1, 255, -1, cv2.LINE_AA),
    "barely blurred": cv2.GaussianBlur(np.pad(np.full((2, 3), 255, np.uint8), 8), (0, 0), 0.4),
    "shrunk": np.pad(np.array([[201, 160], [190, 131]], np.uint8), 8),
}


@pytest.mark.parametrize("speck", SPECKS.values(), ids=SPECKS)
def test_a_soft_speck_is_one_object(speck):
    red = np.dstack([speck, 0 * speck, 0 * speck])
    shades, indices = np.unique(speck, return_inverse=True)
    for mask in (speck, red, paletted(indices.astype(np.uint8), np.outer(shades, (1, 0, 0)))):
        np.testing.assert_array_equal(as_labels(mask, "mask"), speck > speck.max() / 2)


def test_a_colour_that_is_marked_transparent_is_background(tmp_path):
    on_white = painted(np.full((60, 90, 3), 255, np.uint8), (255, 0, 0))
    Image.fromarray(on_white).save(tmp_path / "m.png", transparency=(255, 255, 255))
    np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), DISC)


def test_a_blurred_shape_with_a_thin_limb_is_one_object():
    soft = cv2.GaussianBlur(cv2.line(DISC * 255, (25, 30), (80, 40), 255, 2), (0, 0), 1.5)
    np.testing.assert_array_equal(as_labels(soft, "mask"), soft > 127)


def test_probabilities_logits_and_void_in_a_mask_array():
    for mask in (SOFT / 255, (SOFT - 127.5) / 10, np.where(TWO == 2, 0, RIMMED * (np.arange(90) < 47))):
        assert abs(Mark.checked(mask=mask).outline.area() - int(DISC.sum())) <= 12


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize("colour", [255, 100, (255, 255, 255), (255, 0, 0), (0, 60, 255)])
def test_a_jpeg_mask_is_one_object(tmp_path, colour, quality):
    Image.fromarray(np.multiply.outer(DISC, colour).astype(np.uint8)).save(tmp_path / "m.jpg", quality=quality)
    assert (read_mask(tmp_path / "m.jpg") != DISC).sum() <= (40 if np.ptp(colour) or quality < 50 else 4)


REFUSED = {
    "black on white": (255 - DISC * 255, "inverted"),
    "black in a corner": (np.pad(np.zeros((20, 20), np.uint8), ((0, 40), (0, 70)), constant_values=255), "inverted"),
    "red on white": (painted(np.full((60, 90, 3), 255, np.uint8), (255, 0, 0)), "inverted"),
    "red on a photograph": (painted(photograph(40, 220), (255, 0, 0)), "photograph"),
    "white on a photograph": (painted(photograph(0, 200), (255, 255, 255)), "photograph"),
    "white on a grey photograph": (painted(photograph(0, 200), (255, 255, 255))[:, :, 0], "photograph"),
    "black on a photograph": (painted(photograph(0, 256), (0, 0, 0)), "photograph"),
    "a bare photograph": (photograph(0, 256), "photograph"),
    "a bright photograph": (painted(photograph(215, 240), (255, 255, 255)), "photograph|inverted"),
    "two soft greys": (cv2.GaussianBlur(TWO * 100, (0, 0), 1), "several shades"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_an_unclear_mask_is_refused(tmp_path, form):
    saved, message = REFUSED[form]
    Image.fromarray(saved).save(tmp_path / "m.png")
    for mask in (tmp_path / "m.png", saved):
        with pytest.raises(ValueError, match=message):
            Mark.checked(mask=mask)


def test_a_stack_or_an_id_past_32_bits_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", np.array([TWO] * 5))
    with pytest.raises(ValueError, match="is a stack"):
        read_mask(tmp_path / "m.tif")
    with pytest.raises(ValueError, match="at most 4294967295"):
        split_labels(TWO.astype(np.int64) << 31)


def test_split_labels_gives_each_label_its_own_pixels(rng):
    labels = cells((rng.permutation(2000) + 2**32 - 2000).tolist(), 5, 6)
    marks = split_labels(labels)
    assert len(marks) == 2000
    for id_, mark in marks.items():
        assert mark.box[2:].tolist() == [5, 5]
        assert (labels[mark.outline.region.slices] == id_).all()
