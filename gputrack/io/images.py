"""Single images and folders of them."""

import math
import re
import struct
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gputrack.frame import MAX_FRAME_PIXELS, Channels, as_pixels, check_frame_size
from gputrack.io.footage import Footage, Shot, Shots

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".lsm", ".stk")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".jp2", ".pgm", ".ppm", ".pnm", *TIFF_SUFFIXES)


def list_images(folder: Path) -> list[Path]:
    """The folder's images with ``2.png`` before ``10.png``, less hidden files and a stray ``mask.png``."""

    def natural(path: Path) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.stem.casefold())]

    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    images = [path for path in visible if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]
    numbered = [path for path in images if re.search(r"\d", path.stem)]
    return sorted(numbered if 2 * len(numbered) > len(images) else images, key=natural)


@contextmanager
def open_image(path: Path) -> Iterator["ImageFile"]:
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


def read_image(path: Path, channels: Channels = None) -> np.ndarray:
    """Grey or RGB pixels of the file's own depth, upright."""
    if path.suffix.lower() in TIFF_SUFFIXES:
        from gputrack.io.tiff import TiffStack

        stack = TiffStack(path, channels)
        if stack.stated_length != 1:
            raise ValueError(f"{path} is a stack of {stack.stated_length} frames; give its path, not its folder's")
        return next(iter(stack))
    from PIL import ImageOps

    with open_image(path) as image:
        if image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B"):  # Pillow would keep 8 bits
            image.load()
            flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
            return with_channels(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags)), channels)
        ImageOps.exif_transpose(image, in_place=True)
        plain = image.mode in ("L", "RGB", "F") or image.mode.startswith("I")
        return with_channels(np.array(image if plain else image.convert("RGB")), channels)


def with_channels(image: np.ndarray, channels: Channels) -> np.ndarray:
    return image if channels is None else as_pixels(image, channels=channels)


class Numbered(Footage):
    """A source in which any frame can be read directly."""

    stated_length: int

    @abstractmethod
    def _images(self, numbers: range) -> Iterator[np.ndarray]: ...

    def _numbered(self, numbers: range) -> Shots:
        for number, image in zip(numbers, self._images(numbers), strict=True):
            yield Shot(number, number / (self.fps or math.nan), image)

    def _read(self, first: int, stop: int | None) -> Shots:
        return self._numbered(range(self.stated_length)[first:stop])

    def _read_backwards(self, first: int, stop: int) -> Shots:
        return self._numbered(range(first, stop)[::-1])


class ImageFiles(Numbered):
    def __init__(self, name: str, paths: Sequence[Path], channels: Channels) -> None:
        self.name, self.stated_length = name, len(paths)
        self._paths, self._channels = [path.absolute() for path in paths], channels

    def _images(self, numbers: range) -> Iterator[np.ndarray]:
        return (read_image(self._paths[number], self._channels) for number in numbers)
