"""Zones and arenas, from the forms in which users give them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from gputrack.arrays import as_array
from gputrack.io.labels import index_labels
from gputrack.io.masks import as_labels
from gputrack.results.areas import Area, Circle, Painted, Polygon
from gputrack.results.estimate import Outline
from gputrack.results.names import as_name
from gputrack.results.zones import SEPARATOR

MAX_ZONES, MAX_CORNERS = 2000, 10_000
_FARTHEST = 1e9  # pixels


def as_zones(given: Any) -> dict[str, Area]:
    """From a dict of shapes by name, or from one label image, whose zones are named by their values.

    A shape is a box ``(x, y, w, h)``, a circle ``(x, y, radius)``, a polygon's ``(K, 2)`` corners, or a mask or its
    path. An image of several labels is several zones: "a,b" names them by rising value, and "a" gives a_1, a_2, ...
    """
    if given is None:
        return {}
    zones: dict[str, Area] = {}
    for name, shape in given.items() if isinstance(given, Mapping) else [("", given)]:
        for part, area in named_areas(name, shape):
            add_zone(zones, part, area)
    return zones


def add_zone(zones: dict[str, Area], name: str, area: Area) -> None:
    name = as_name(name, "a zone's name")
    if SEPARATOR in name:
        raise ValueError(f"a zone's name cannot hold {SEPARATOR}, which separates zones that overlap; got {name!r}")
    if zones.setdefault(name, area) is not area:
        raise ValueError(f"two zones are named {name!r}; give each its own name")
    if len(zones) > MAX_ZONES:
        raise ValueError(f"there can be at most {MAX_ZONES:,} zones")


def named_areas(name: str, shape: Any) -> list[tuple[str, Area]]:
    """The zones that one name and shape stand for."""
    if not isinstance(name, str):
        raise TypeError(f"a zone's name must be text, got {name!r}")
    areas = as_areas(shape, f"zone {name!r}" if name else "a zone")
    if not name:
        if not all(isinstance(area, Painted) for area in areas.values()):
            raise ValueError("a box, a circle or a polygon needs a name to be a zone")
        names = [str(value) for value in areas]
    elif len(areas) == 1:
        names = [name]
    elif "," not in name:
        names = [f"{name}_{value}" for value in areas]
    elif len(names := name.split(",")) != len(areas):
        raise ValueError(f"{name!r} is {len(names)} names, but its image holds {len(areas)} zones")
    return list(zip(names, areas.values(), strict=True))


def as_areas(shape: Any, what: str) -> dict[int, Area]:
    """One area, or one for each value of a label image. ``what`` names it in errors."""
    if isinstance(shape, Area):
        return {1: shape}
    if isinstance(shape, str | os.PathLike) or hasattr(shape, "getbands"):
        return _painted(shape, what)
    values = as_array(shape, what)
    if values.ndim > 1 and (values.shape[1:] != (2,) or values.dtype == bool):
        return _painted(values, what)
    numbers = values.astype(float)
    if np.abs(numbers).max(initial=0) > _FARTHEST:
        raise ValueError(f"{what} reaches far outside any frame; give it in pixels")
    if numbers.ndim == 2:
        if not 3 <= len(numbers) <= MAX_CORNERS:
            raise ValueError(f"{what}'s polygon needs from 3 corners of (x, y) to {MAX_CORNERS:,}, got {len(numbers)}")
        return {1: Polygon(numbers)}
    if numbers.shape not in ((3,), (4,)) or numbers[2:].min() <= 0:
        raise ValueError(
            f"{what} must be a box (x, y, w, h) or a circle (x, y, radius) of positive size, "
            f"a polygon's (K, 2) corners or a mask, got {shape!r}"
        )
    return {1: Circle(*numbers) if len(numbers) == 3 else Polygon.from_box(*numbers)}


def _painted(image: Any, what: str) -> dict[int, Area]:
    # Unlike an object, a zone may well run along the whole border.
    values, places, slices = index_labels(as_labels(image, what, may_be_inverted=False))
    if not len(values):
        raise ValueError(f"{what}'s mask is empty; it must mark at least one pixel")
    if len(values) > MAX_ZONES:
        raise ValueError(f"{what}'s image holds {len(values):,} labels; there can be at most {MAX_ZONES:,} zones")
    areas: dict[int, Area] = {}
    for place, (value, (rows, columns)) in enumerate(zip(values.tolist(), slices, strict=True), 1):
        outline = Outline.from_coverage(places[rows, columns] == place, columns.start, rows.start)
        areas[value] = Painted(outline, places.shape)
    return areas
