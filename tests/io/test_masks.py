import cv2
import numpy as np
import pytest
from PIL import Image

from gputrack import read_mask
from gputrack.io.masks import PALETTE

DISC = cv2.circle(np.zeros((60, 90), np.uint8), (25, 30), 15, 1, -1)
TWO = cv2.circle(DISC.copy(), (65, 30), 12, 2, -1)
SOFT = cv2.GaussianBlur(DISC * 255, (0, 0), 1.5)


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
    "deep labels": (TWO * np.uint16(1000), TWO),
    "grey levels": (TWO * 127, TWO),
    "colours": (np.array([(0, 0, 0), (255, 0, 0), (0, 200, 0)], np.uint8)[TWO], TWO),
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_as_people_save_them(tmp_path, form):
    saved, expected = FORMS[form]
    (saved if isinstance(saved, Image.Image) else Image.fromarray(saved)).save(tmp_path / "m.png")
    labels = read_mask(tmp_path / "m.png")
    assert np.array_equal(np.unique(labels), np.unique(expected))
    assert (labels != expected).sum() <= 12


def test_a_jpeg_mask_is_one_object(tmp_path):
    Image.fromarray(DISC * 255).save(tmp_path / "m.jpg")
    np.testing.assert_array_equal(read_mask(tmp_path / "m.jpg"), DISC)


def test_an_inverted_mask_is_refused(tmp_path):
    Image.fromarray(255 - DISC * 255).save(tmp_path / "m.png")
    with pytest.raises(ValueError, match="inverted"):
        read_mask(tmp_path / "m.png")
