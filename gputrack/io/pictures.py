"""One stored picture, as frames and masks both start out."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from gputrack.frame import MAX_FRAME_PIXELS, check_frame_size

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")
ORIENTATION_TAG = 274
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "F", "I", "I;16", "I;16L", "I;16B")


class Picture(NamedTuple):
    pixels: np.ndarray
    """Upright ``(H, W)`` values, or ``(H, W, 2|3|4)``: grey and alpha, RGB or RGBA."""
    palette: np.ndarray | None = None
    """``(N, 4)`` RGBA colours, if the pixels are indices."""
    software: str = ""
    is_lossy: bool = False

    def shown(self) -> np.ndarray:
        """Grey or RGB pixels."""
        pixels = self.pixels if self.palette is None else self.palette[self.pixels]
        if pixels.dtype == bool:
            return pixels * np.uint8(255)
        if pixels.ndim == 2:
            return pixels
        return np.ascontiguousarray(pixels[:, :, 0] if pixels.shape[2] == 2 else pixels[:, :, :3])


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


@contextmanager
def _open(path: Path) -> Iterator["ImageFile"]:
    """An image whose size is checked before its pixels are read. Errors name the file."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            check_frame_size((image.height, image.width), str(path))
            yield image
    except Image.DecompressionBombError:
        raise ValueError(f"{path} is too large; it must have at most {MAX_FRAME_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, struct.error) as error:
        if getattr(error, "errno", None):
            raise
        raise OSError(f"cannot read {path}; it is truncated, damaged or not an image ({error})") from None


def is_animated(path: Path) -> bool:
    with _open(path) as image:
        return _has_frames(image)


def _has_frames(image: "Image") -> bool:
    return image.format != "MPO" and getattr(image, "is_animated", False)  # a phone's JPEG may carry a depth map


def from_pillow(image: "Image") -> Picture:
    has_clear_colour = image.mode == "RGB" and "transparency" in image.info
    plain = image if image.mode in _PLAIN_MODES and not has_clear_colour else image.convert("RGBA")
    palette = None
    if plain.mode == "P":
        swatch = plain.crop((0, 0, 256, 1))
        swatch.frombytes(bytes(range(256)))
        palette = np.array(swatch.convert("RGBA"))[0]
    return Picture(np.array(plain), palette, image.info.get("Software", ""), image.format in ("JPEG", "MPO"))


def read_picture(path: Path) -> Picture:
    """A still image that is not a TIFF, at the file's own depth."""
    with _open(path) as image:
        if _has_frames(image):
            raise ValueError(f"{path} is an animation, where a single image is needed")
        is_deep_png = image.format == "PNG" and image.tile[0].args in ("LA;16B", "RGB;16B", "RGBA;16B")
        orientation = image.getexif().get(ORIENTATION_TAG, 1)
        if is_deep_png or image.format in ("PPM", "JPEG2000"):  # Pillow would rescale these, or keep only 8 bits
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            if pixels is None:
                raise OSError("its pixels cannot be decoded")
            picture = Picture(pixels if pixels.ndim == 2 else pixels[:, :, [2, 1, 0, 3][: pixels.shape[2]]])
        else:
            picture = from_pillow(image)
    return picture._replace(pixels=upright(picture.pixels, orientation))
