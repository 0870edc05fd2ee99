"""Where each object's part of a frame lies in a ``Crop``, and views of windows in those parts."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, loop
from gputrack.backends.records import record

PART = record(start=np.int32, stride=np.int32, left=np.int32, top=np.int32, right=np.int32, bottom=np.int32)
"""The item at which a region of the frame starts, the items from one of its rows to the next, and its bounds."""
_COPY_COST = 4096  # the pixels that could be copied in the time that it takes to start a copy


@inline
def cover(region: Any, x: float, y: float, w: float, h: float, margin: float, frame_shape: tuple[int, int]) -> None:
    """Set a record's bounds as ``Region.around`` would."""
    height, width = frame_shape
    region.left = min(max(math.floor(x - margin), 0), width - 1)
    region.top = min(max(math.floor(y - margin), 0), height - 1)
    region.right = min(max(math.ceil(x + w + margin), region.left + 1), width)
    region.bottom = min(max(math.ceil(y + h + margin), region.top + 1), height)


@loop
def pack(parts: np.ndarray, chosen: np.ndarray, channels: int, may_part: bool) -> tuple[int, int, int, int, bool, int]:
    """Place the chosen parts one after another or, if that is no less work, within one region that holds them all.

    Gives that region's bounds, whether the parts lie apart instead, and the number of items in use.
    """
    left = top = 2**30
    right = bottom = size = cost = 0
    for n in range(len(parts)):
        if chosen[n]:
            part = parts[n]
            left, top = min(left, part.left), min(top, part.top)
            right, bottom = max(right, part.right), max(bottom, part.bottom)
            cost += (part.right - part.left) * (part.bottom - part.top) + _COPY_COST
    area = max(right - left, 0) * max(bottom - top, 0)
    is_apart = may_part and cost < area
    for n in range(len(parts)):
        if chosen[n]:
            part = parts[n]
            part.stride = channels * (part.right - part.left if is_apart else right - left)
            part.start = size if is_apart else (part.top - top) * part.stride + (part.left - left) * channels
            size += part.stride * (part.bottom - part.top)
    return left, top, right, bottom, is_apart, size if is_apart else area * channels


@inline
def aim(view: Any, part: Any, channels: int, box: tuple, shape: tuple[int, int], gain: float, offset: float) -> None:
    """Make ``view`` map ``box``, in frame pixels, onto ``shape``. It reads only ``part``, however that is packed."""
    x, y, w, h = box
    view.start, view.stride, view.channels = part.start, part.stride, channels
    view.width, view.height = part.right - part.left, part.bottom - part.top
    view.left, view.top = x - part.left, y - part.top
    view.rows, view.columns = shape
    view.step_x, view.step_y = w / view.columns, h / view.rows
    view.gain, view.offset = gain, offset
