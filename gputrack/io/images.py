"""Folders of images: which are the frames, and in what order."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from gputrack.frame import Channels
from gputrack.io.footage import Numbered, with_channels
from gputrack.io.pictures import TIFF_SUFFIXES, read_picture

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".jp2", ".pgm", ".ppm", ".pnm", *TIFF_SUFFIXES)

_WHOLE = re.compile(r"(\d+)")
# A hyphen is a minus sign only where it cannot be a separator. In 12.30.05 no dot is a decimal point.
_DECIMAL = re.compile(r"((?:(?<![^_=])-)?(?<!\d[.,])\d+(?:[.,]\d+(?![.,]?\d))?(?:e[-+]\d\d(?!\d))?|\d+)")
_STRAY_WORD = re.compile(r"(?<![a-z])(mask|label|seg|gt|roi|overlay|thumb|copy)s?(?![a-z])")
_PLANE = re.compile(r"(?<![a-z])(?:c|ch|channel|w|z|s|xy|pos|position)_?\d+")
_YEAR_LAST = re.compile(r"(?<!\d)(?<!\d[-._])(\d\d?)[-._](\d\d?)[-._](20\d\d)(?!\d)")


def image_files(folder: Path) -> list[Path]:
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in visible if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]


def list_images(folder: Path) -> list[Path]:
    """The folder's frames, in the order of the numbers in their names. Masks and copies among them are left out."""
    names = {path: path.stem.casefold() for path in image_files(folder)}
    number = _DECIMAL if _dots_are_decimal(list(names.values())) else _WHOLE
    frames = _without_strays(names, number)
    _require_one_sequence(folder, frames, number)

    def order(path: Path) -> list[str | Decimal]:
        parts = number.split(names[path])  # text and numbers alternate
        return [Decimal(part.replace(",", ".")) if index % 2 else part for index, part in enumerate(parts)]

    paths = sorted(frames, key=order)
    for one, other in pairwise(paths):
        if order(one) == order(other):
            raise ValueError(f"{folder} holds both {one.name} and {other.name}; keep one image for each frame")
    if strays := [path.name for path in names if path not in frames]:
        warnings.warn(f"passed over {len(strays)} of the images in {folder}, such as {strays[0]}", stacklevel=1)
    return paths


def _dots_are_decimal(names: Sequence[str]) -> bool:
    """Whether 1.25 comes before 1.5. It does not among 1.9 and 1.10, since a fraction would be written 1.1."""
    fractions = [digits for name in names for digits in re.findall(r"\d[.,](\d+)\D*$", name)]
    return len(set(map(len, fractions))) < 2 or not any(re.fullmatch(r"[1-9]\d*0", digits) for digits in fractions)


def _without_strays(names: dict[Path, str], number: re.Pattern[str]) -> dict[Path, str]:
    fewest_words = min((len(_STRAY_WORD.findall(name)) for name in names.values()), default=0)
    names = {path: name for path, name in names.items() if len(_STRAY_WORD.findall(name)) == fewest_words}
    numbered = {path: name for path, name in names.items() if number.search(name)}
    if 2 * len(numbered) <= len(names):
        return names
    taken = set(numbered.values())

    def extends_another(name: str) -> bool:  # as "frame3 (1)" or "frame3_painted" does
        return any(name[: found.end()] in taken for found in number.finditer(name) if found.end() < len(name))

    return {path: name for path, name in numbered.items() if not extends_another(name)}


def _require_one_sequence(folder: Path, names: dict[Path, str], number: re.Pattern[str]) -> None:
    def refuse_several(kind_of: Callable[[str], object], what: str) -> None:
        examples = list({kind_of(name): path.name for path, name in names.items()}.values())
        if len(examples) > 1:
            raise ValueError(f"{folder} holds {what}, as in {examples[0]} and {examples[1]}; give each its own folder")

    patterns = Counter(number.sub("#", name) for name in names.values())
    # Names that are all unalike, as with a random ending, are one sequence too.
    if any(count > 1 and 10 * count >= len(names) for count in patterns.values()):
        refuse_several(lambda name: number.sub("#", name), "images that are named in different ways")
    if len({_PLANE.sub("", name) for name in names.values()}) not in (1, len(names)):
        refuse_several(lambda name: tuple(_PLANE.findall(name)), "several channels, slices or positions")
    dates = [date for name in names.values() for date in _YEAR_LAST.findall(name)]
    if len(dates) == len(names) and sum(len(set(field)) > 1 for field in zip(*dates, strict=True)) > 1:
        raise ValueError(f"{folder} holds dates whose order is unclear; name the images year first, as in 2024-12-31")
    if len(names) < 9999 and {"9998", "9999", "0001"} <= {name[-4:] for name in names.values()}:
        raise ValueError(f"the numbers in {folder} seem to start again after 9999; number the images in their order")


def read_image(path: Path, channels: Channels = None) -> np.ndarray:
    """Grey or RGB pixels of the file's own depth, upright."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return with_channels(read_picture(path).shown(), channels)
    from gputrack.io.tiff import TiffStack

    stack = TiffStack(path, channels)
    if stack.stated_length != 1:
        raise ValueError(f"{path} is a stack of {stack.stated_length} frames; give its path, not its folder's")
    return stack.image(0)


class ImageFiles(Numbered):
    def __init__(self, name: str, paths: Sequence[Path], channels: Channels) -> None:
        self.name, self.stated_length = name, len(paths)
        self.files, self._channels = [path.absolute() for path in paths], channels

    def image(self, number: int) -> np.ndarray:
        return read_image(self.files[number], self._channels)
