"""Boxes and whole-pixel regions. In a box, pixel (0, 0) covers 0..1 on both axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

Box: TypeAlias = Sequence[float] | np.ndarray
"""``(x, y, w, h)`` in pixels."""
Shape: TypeAlias = tuple[int, int]
"""``(height, width)``."""


class Region(NamedTuple):
    """A rectangle of whole pixels; ``right`` and ``bottom`` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, box: Box, frame_shape: Shape, margin: float = 0.0) -> Self:
        """The frame's pixels within ``margin`` of ``box``: at least one, however far away the box is."""
        x, y, w, h = box
        height, width = frame_shape
        left = min(max(math.floor(x - margin), 0), width - 1)
        top = min(max(math.floor(y - margin), 0), height - 1)
        right = min(max(math.ceil(x + w + margin), left + 1), width)
        bottom = min(max(math.ceil(y + h + margin), top + 1), height)
        return cls(left, top, right, bottom)

    def padded_to(self, multiple: int, frame_shape: Shape) -> "Region":
        """Grown, within the frame, until both sides are multiples of ``multiple`` or span the frame."""

        def grow(low: int, high: int, limit: int) -> tuple[int, int]:
            size = min(-((low - high) // multiple) * multiple, limit)
            start = min(max((low + high - size) // 2, 0), limit - size)
            return start, start + size

        left, right = grow(self.left, self.right, frame_shape[1])
        top, bottom = grow(self.top, self.bottom, frame_shape[0])
        return Region(left, top, right, bottom)

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def box(self) -> np.ndarray:
        return np.array([self.left, self.top, self.right - self.left, self.bottom - self.top], float)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Region") -> tuple[slice, slice]:
        """Index of this region in an array that covers ``outer``."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def intersection(self, other: "Region") -> "Region | None":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Region(left, top, right, bottom) if left < right and top < bottom else None


def centre_of(box: np.ndarray) -> np.ndarray:
    return box[..., :2] + box[..., 2:] / 2


def overlap_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Area common to boxes ``a`` and ``b``, which broadcast over leading axes."""
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(sides, 0).prod(-1)
