"""The part of a frame that an object is worked on in."""

import math
from typing import Any

import cv2
import numpy as np

from gputrack.backends.cpu.jit import inline, loop
from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Outline
from gputrack.trackers.outline.sizes import SIDES
from gputrack.trackers.parts.packing import aim, cover

_MARGIN, _LEAST_MARGIN = 0.16, 15.0  # in target sizes, and in frame pixels on top


@loop
def place_window(state: Any, frame_shape: Shape) -> float:
    """Leave room for the box to move at its velocity and to change shape. Gives the side of a square as large."""
    box, window, dx, dy = state.box, state.window, state.velocity_x, state.velocity_y
    margin = _MARGIN * math.sqrt(box.width * box.height) + _LEAST_MARGIN
    cover(
        window, box.x + min(dx, 0), box.y + min(dy, 0), box.width + abs(dx), box.height + abs(dy), margin, frame_shape
    )
    return math.sqrt((window.right - window.left) * (window.bottom - window.top))


@inline
def box_of(region: Any) -> tuple[int, int, int, int]:
    return region.left, region.top, region.right - region.left, region.bottom - region.top


@loop
def aim_at_windows(
    states: np.ndarray,
    chosen: np.ndarray,
    parts: np.ndarray,
    channels: int,
    gain: float,
    offset: float,
    views: np.ndarray,
) -> None:
    for n in range(len(states)):
        if chosen[n]:
            state = states[n]
            side, contrast = SIDES[state.size_index], state.contrast
            aim(views[n], parts[n], channels, box_of(state.window), (side, side), gain * contrast, offset * contrast)


def shrink(outline: Outline, window: Region, side: int) -> np.ndarray:
    """An outline's coverage of the working pixels, scaled so that the best covered one is 1."""
    method = cv2.INTER_AREA if min(window.shape) > 2 * side else cv2.INTER_LINEAR
    coverage = cv2.resize(outline.coverage(window), (side, side), interpolation=method)
    return coverage * np.float32(1 / max(coverage.max(), 1))
