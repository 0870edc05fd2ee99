"""The part of the frame in which objects may be."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gputrack.geometry import Shape
from gputrack.io.zones import as_areas
from gputrack.results.areas import Area


@dataclass(frozen=True, eq=False)
class Arena:
    areas: list[Area]

    @classmethod
    def checked(cls, given: Any) -> Self:
        """From any shape that a zone can have, or a dict of them."""
        shapes = list(given.values()) if isinstance(given, Mapping) else [given]
        if not shapes:
            raise ValueError("arena is empty; it must hold at least one shape")
        return cls([area for shape in shapes for area in as_areas(shape, "the arena").values()])

    def mask(self, shape: Shape) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for area in self.areas:
            outline = area.outline(shape, "the arena")
            mask[outline.region.slices] |= outline.mask()
        return mask
