"""The part of a frame that the mask tracker works in, resampled to a bounded size."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gputrack.geometry import Box, Region, Shape
from gputrack.results.estimate import Outline

MOST_PIXELS = 65536
"""No working shape is larger, however thin the window."""
_USUAL_PIXELS, _MOST_ZOOM = 36_000, 2.7
_MARGIN, _LEAST_MARGIN = 0.16, 15.0  # in target sizes, and in frame pixels on top
_LEAST_SIDE, _MOST_SIDE = 32, 1024
_WIDTH_MULTIPLE, _HEIGHT_MULTIPLE = 16, 8  # whole CPU vectors, and few shapes, since each has its own graph


@dataclass(frozen=True, slots=True)
class Window:
    region: Region
    shape: Shape
    """Of the working picture."""

    @classmethod
    def around(cls, box: Box, frame_shape: Shape, velocity: Box = (0.0, 0.0)) -> Self:
        """Room for the target in ``box`` to move by ``velocity`` and to change shape."""
        (x, y, w, h), (dx, dy) = map(float, box), map(float, velocity)
        swept = x + min(dx, 0), y + min(dy, 0), w + abs(dx), h + abs(dy)
        region = Region.around(swept, frame_shape, _MARGIN * math.sqrt(w * h) + _LEAST_MARGIN)
        height, width = region.shape
        zoom = min(_MOST_ZOOM, math.sqrt(_USUAL_PIXELS / (height * width)))

        def side(length: int, multiple: int) -> int:
            return min(max(round(length * zoom / multiple) * multiple, _LEAST_SIDE), _MOST_SIDE)

        return cls(region, (side(height, _HEIGHT_MULTIPLE), side(width, _WIDTH_MULTIPLE)))

    @property
    def step(self) -> tuple[float, float]:
        """Frame pixels to a working pixel, in x and y."""
        height, width = self.region.shape
        return width / self.shape[1], height / self.shape[0]

    def shrink(self, outline: Outline) -> np.ndarray:
        """An outline's coverage of the working pixels, scaled so that the best covered one is 1."""
        method = cv2.INTER_AREA if min(self.step) > 2 else cv2.INTER_LINEAR
        coverage = cv2.resize(outline.coverage(self.region), self.shape[::-1], interpolation=method)
        return coverage * np.float32(1 / max(coverage.max(), 1))

    def enlarge(self, plane: np.ndarray, region: Region) -> np.ndarray:
        """A working plane at the frame's pixels in ``region``."""
        corner = (np.subtract(region[:2], self.region[:2]) + 0.5) / self.step - 0.5
        to_plane, flags = np.c_[np.diag(np.reciprocal(self.step)), corner], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, to_plane, region.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
