"""The part of the frame in which objects may be."""

import os
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from gputrack.arrays import as_array
from gputrack.geometry import Shape
from gputrack.results.estimate import Estimate
from gputrack.session.marks import Mark


@dataclass(frozen=True, eq=False)
class Arena:
    """One of its fields is set."""

    mark: Mark | None = None
    corners: np.ndarray | None = None

    @classmethod
    def checked(cls, given: Any) -> Self:
        """From a mask or its path, a box, or a polygon's ``(K, 2)`` corners."""
        values: Any = given if isinstance(given, str | os.PathLike) else as_array(given, "arena")
        if np.shape(values)[1:] == (2,) and values.dtype != bool:
            if len(corners := np.array(values, float)) < 3:
                raise ValueError(f"an arena's polygon needs at least 3 corners of (x, y), got {len(corners)}")
            return cls(corners=corners)
        try:
            return cls(Mark.checked(box=values) if np.ndim(values) == 1 else Mark.checked(mask=values))
        except ValueError as error:
            raise ValueError(f"arena must be a mask, a box or a polygon's (K, 2) corners: {error}") from None

    def mask(self, shape: Shape) -> np.ndarray:
        if self.mark is not None:
            try:
                mark = self.mark.within(shape)
            except ValueError as error:
                raise ValueError(f"the arena's {error}") from None
            return (
                Estimate.from_outline(shape, mark.outline, 1) if mark.outline else Estimate.from_box(shape, mark.box, 1)
            ).mask
        assert self.corners is not None
        mask = cv2.fillPoly(np.zeros(shape, np.uint8), [np.rint(self.corners.clip(-1e6, 1e6)).astype(np.int32)], (1,))
        if not mask.any():
            raise ValueError(f"the arena lies outside the {shape[1]}x{shape[0]} frame")
        return mask > 0
