"""Parts of the frame that a user marks out: the shapes of zones and arenas. A pixel is in one if its centre is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Outline


class Area(ABC):
    @abstractmethod
    def _outline(self, frame_shape: Shape) -> Outline | None: ...

    def outline(self, frame_shape: Shape, name: str) -> Outline:
        """Its pixels in a frame. ``name`` says whose they are, should there be none."""
        if (outline := self._outline(frame_shape)) is None:
            height, width = frame_shape
            raise ValueError(f"{name} lies outside the {width}x{height} frame, or holds no pixel; give it in pixels")
        return outline


@dataclass(frozen=True)
class Circle(Area):
    x: float
    y: float
    radius: float

    def _outline(self, frame_shape: Shape) -> Outline | None:
        region = Region.around((self.x, self.y, 1, 1), frame_shape, self.radius)
        rows, columns = np.ogrid[region.slices]
        return Outline.from_coverage(np.hypot(columns - self.x, rows - self.y) <= self.radius, region.left, region.top)


@dataclass(frozen=True, eq=False)
class Polygon(Area):
    """It has its left and top edges but not its right and bottom ones, so that neighbours share no pixel."""

    corners: np.ndarray
    """``(K, 2)`` of ``(x, y)``, with pixel centres at whole numbers."""

    @classmethod
    def from_box(cls, x: float, y: float, width: float, height: float) -> "Polygon":
        return cls(np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)]) - 0.5)

    def _outline(self, frame_shape: Shape) -> Outline | None:
        region = Region.around((*self.corners.min(0), *np.ptp(self.corners, axis=0)), frame_shape, 1)
        height, width = region.shape
        corners, rows = self.corners - (region.left, region.top), np.arange(height)
        crossings = np.zeros((height, width + 1), bool)
        for edge in zip(corners.tolist(), np.roll(corners, 1, axis=0).tolist(), strict=True):
            (top_x, top), (bottom_x, bottom) = sorted(edge, key=lambda corner: corner[1])
            crossed = rows[(top <= rows) & (rows < bottom)]
            columns = top_x + (crossed - top) * (bottom_x - top_x) / (bottom - top)
            crossings[crossed, np.ceil(columns).clip(0, width).astype(int)] ^= True
        inside = np.logical_xor.accumulate(crossings[:, :width], axis=1)
        return Outline.from_coverage(inside, region.left, region.top)


@dataclass(frozen=True, eq=False)
class Painted(Area):
    pixels: Outline | None
    image_shape: Shape

    def _outline(self, frame_shape: Shape) -> Outline | None:
        return self.pixels

    def outline(self, frame_shape: Shape, name: str) -> Outline:
        if self.image_shape != frame_shape:
            raise ValueError(f"{name}'s mask has shape {self.image_shape}; it must have the frame's, {frame_shape}")
        return super().outline(frame_shape, name)
