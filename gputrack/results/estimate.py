"""What a tracker says of one object in one frame."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gputrack.backends.planes import HALF_COVERED
from gputrack.geometry import Box, Region, Shape

MAX_ID = 2**32 - 1
"""Objects' ids run from 1 to this."""


@dataclass(frozen=True, eq=False, slots=True)
class Outline:
    """How much of each pixel an object covers (0..255), run-length coded over its tight region."""

    region: Region
    lengths: np.ndarray
    values: np.ndarray

    @classmethod
    def from_coverage(cls, coverage: np.ndarray, left: int = 0, top: int = 0) -> Self | None:
        """Code a bool mask or uint8 coverage whose corner is at ``(left, top)``; None if the mask is empty."""
        if coverage.dtype == bool:
            coverage = coverage * np.uint8(255)
        x, y, w, h = cv2.boundingRect(coverage)
        flat = coverage[y : y + h, x : x + w].ravel()
        if w == 0:
            return None
        bounds = np.concatenate(([-1], np.flatnonzero(flat[1:] != flat[:-1]), [flat.size - 1]))
        values = flat[bounds[1:]]
        if values.max() <= HALF_COVERED:
            return None
        return cls(Region(left + x, top + y, left + x + w, top + y + h), np.diff(bounds).astype(np.int32), values)

    @classmethod
    def from_box(cls, box: Box, frame_shape: Shape) -> Self:
        """The filled box, rounded to whole pixels and clipped."""
        x, y, w, h = box
        left, top = round(x), round(y)
        region = Region.around((left, top, round(x + w) - left, round(y + h) - top), frame_shape)
        return cls(region, np.array([region.shape[0] * region.shape[1]], np.int32), np.array([255], np.uint8))

    def coverage(self, region: Region | None = None) -> np.ndarray:
        """uint8 coverage over ``region``, by default the outline's own."""
        own = np.repeat(self.values, self.lengths).reshape(self.region.shape)
        if region is None:
            return own
        coverage = np.zeros(region.shape, np.uint8)
        if common := region.intersection(self.region):
            coverage[common.within(region)] = own[common.within(self.region)]
        return coverage

    def mask(self, region: Region | None = None) -> np.ndarray:
        return self.coverage(region) > HALF_COVERED

    def area(self) -> int:
        return int(self.lengths @ (self.values > HALF_COVERED))

    def shared_area(self, other: "Outline") -> int:
        common = self.region.intersection(other.region)
        return int(np.count_nonzero(self.mask(common) & other.mask(common))) if common else 0

    def overlap(self, other: "Outline") -> float:
        """The masks' intersection over their union."""
        shared = self.shared_area(other)
        return shared / (self.area() + other.area() - shared)

    def box(self) -> np.ndarray:
        """The mask's bounding box."""
        inside, width = self.values > HALF_COVERED, self.region.shape[1]
        lengths, ends = self.lengths[inside], np.cumsum(self.lengths, dtype=np.int32)[inside] - 1
        lasts = ends - ends // width * width
        left, right = int((lasts - lengths).min()) + 1, int(lasts.max())
        if left < 0:  # a run goes on from the row above, and so touches both sides
            left, right = 0, width - 1
        top, bottom = (int(ends[0] - lengths[0]) + 1) // width, int(ends[-1]) // width
        return np.array([self.region.left + left, self.region.top + top, right - left + 1, bottom - top + 1], float)

    def contours(self) -> list[np.ndarray]:
        from contourpy import contour_generator

        lines = contour_generator(z=np.pad(self.coverage(), 1), line_type="Separate").lines(HALF_COVERED + 0.5)
        return [np.asarray(line) + np.array([self.region.left - 1, self.region.top - 1]) for line in lines]


@dataclass(frozen=True, eq=False, slots=True)
class Estimate:
    """One object in one frame. When it is lost, the mask and contours are empty and the box is NaN."""

    frame_shape: Shape
    outline: Outline | None
    box: np.ndarray
    """``(x, y, w, h)``."""
    score: float
    """Confidence, 0..1."""

    @classmethod
    def lost(cls, frame_shape: Shape, score: float = 0.0) -> Self:
        return cls(frame_shape, None, np.full(4, np.nan), score)

    @classmethod
    def from_outline(cls, frame_shape: Shape, outline: Outline | None, score: float) -> Self:
        return cls.lost(frame_shape) if outline is None else cls(frame_shape, outline, outline.box(), score)

    @classmethod
    def from_box(cls, frame_shape: Shape, box: Box, score: float) -> Self:
        return cls(frame_shape, Outline.from_box(box, frame_shape), np.array(box, float), score)

    @property
    def found(self) -> bool:
        return self.outline is not None

    @property
    def mask(self) -> np.ndarray:
        """``(H, W)`` bool, expanded on every read."""
        mask = np.zeros(self.frame_shape, bool)
        if self.outline is not None:
            mask[self.outline.region.slices] = self.outline.mask()
        return mask

    @property
    def contours(self) -> list[np.ndarray]:
        """Closed sub-pixel ``(K, 2)`` polygons of ``(x, y)``. Holes wind the other way from outer borders."""
        return [] if self.outline is None else self.outline.contours()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(found={self.found}, box={self.box.round(1).tolist()}, score={self.score:.2f})"
