"""The pixel size and frame interval that an ImageJ or OME TIFF states."""

import math
import re
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from gputrack.io.pictures import ORIENTATION_TAG
from gputrack.results.units import METRES, PIXELS, SECONDS, Scale, unit_symbol

_NO_LENGTH = ("", PIXELS, "reference frame")
_TURNED = (5, 6, 7, 8)


class Calibration(NamedTuple):
    scale: Scale = Scale()
    fps: float | None = None


def read_calibration(path: Path, series: int = 0) -> Calibration:
    """A plain TIFF's dots per inch are not a calibration: nearly all are a program's default."""
    with suppress(tifffile.TiffFileError, IndexError, struct.error), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if pixels := _ome_pixels(tiff.ome_metadata):
            scale, fps = _from_ome(pixels[min(series, len(pixels) - 1)], path)
        elif page.is_imagej:
            scale, fps = _from_imagej(page, path)
        else:
            return Calibration()
        if page.tags.valueof(ORIENTATION_TAG, 1) in _TURNED:
            scale = Scale(scale.height, scale.width, scale.unit)
        return Calibration(scale, fps)
    return Calibration()  # reading its pixels will name the damage


def _ome_pixels(description: str | None) -> list[ElementTree.Element]:
    try:
        return ElementTree.fromstring(description or "").findall("{*}Image/{*}Pixels")
    except ElementTree.ParseError:  # tifffile reads such a file as a plain stack too
        return []


def _from_ome(pixels: ElementTree.Element, path: Path) -> Calibration:
    def side(name: str) -> tuple[float, str]:
        return _number(pixels.get(name)), pixels.get(f"{name}Unit", "um")

    interval = _seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"), path)
    if not interval > 0:  # converters often give only each plane's own time
        planes = reversed(pixels.findall("{*}Plane[@DeltaT]"))  # so that a frame's first plane counts
        times = {
            _number(plane.get("TheT")): _seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"), path)
            for plane in planes
        }
        if len(times) > 1:
            first, last = min(times), max(times)
            interval = (times[last] - times[first]) / (last - first)
    return Calibration(_scale(*side("PhysicalSizeX"), *side("PhysicalSizeY")), _rate(interval))


def _from_imagej(page: Any, path: Path) -> Calibration:
    # ImageJ writes µ as \u00B5.
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), page.imagej_description)
    fields = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)

    def side(tag: str) -> float:
        pixels, length = page.tags.valueof(tag, (0, 0))
        return length / pixels if pixels else math.nan

    unit = fields.get("unit", "")
    scale = _scale(side("XResolution"), unit, side("YResolution"), fields.get("yunit", unit))
    return Calibration(scale, _rate(_seconds(fields.get("finterval"), fields.get("tunit", "s"), path)))


def _number(text: str | None) -> float:
    """NaN for what is missing or no number. Some locales write a decimal comma."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return math.nan


def _scale(width: float, width_unit: str, height: float, height_unit: str) -> Scale:
    unit, height_unit = unit_symbol(width_unit), unit_symbol(height_unit)
    if unit.lower() in _NO_LENGTH or not 0 < width < math.inf:
        return Scale()
    if not 0 < height < math.inf:
        return Scale(width, width, unit)
    if height_unit != unit and {unit, height_unit} <= METRES.keys():
        height *= METRES[height_unit] / METRES[unit]
    return Scale(width, height, unit)


def _seconds(amount: str | None, unit: str, path: Path) -> float:
    symbol = unit_symbol(unit)
    symbol = "min" if symbol == "m" else symbol  # as people type it into ImageJ
    if symbol not in SECONDS and _number(amount) > 0 and not symbol.startswith("frame"):
        warnings.warn(f"{path} gives its frame interval in {unit!r}, an unknown unit; give fps (--fps)", stacklevel=1)
    return _number(amount) * SECONDS.get(symbol, math.nan)


def _rate(interval: float) -> float | None:
    return 1 / interval if 0 < interval < math.inf else None
