"""The few working sizes. Every window is stretched to one of these squares, whatever its own size and shape."""

import math
from typing import NamedTuple

from gputrack.backends.cpu.jit import inline, loop


class Size(NamedTuple):
    side: int
    longest_window: float
    """The side, in frame pixels, of the largest square window that starts at this size."""
    table_bits: int
    remembered: int
    """Samples of the marked frame that are kept."""
    replayed: int
    """How many of those are learned again in each frame."""
    fresh: int
    """Samples that are learned from each frame."""


SIZES = (
    Size(64, 68.0, table_bits=11, remembered=4096, replayed=512, fresh=768),
    Size(128, 100.0, table_bits=13, remembered=16384, replayed=1344, fresh=2000),
    Size(176, math.inf, table_bits=14, remembered=30976, replayed=2000, fresh=3008),
)
SIDES = tuple(size.side for size in SIZES)
_LONGEST_WINDOWS = tuple(size.longest_window for size in SIZES)
_HYSTERESIS = 1.2  # a window must be this many times too large, or too small, to change its size


@loop
def size_for(window_side: float) -> int:
    """An index into ``SIZES``."""
    index = 0
    while window_side > _LONGEST_WINDOWS[index]:
        index += 1
    return index


@inline
def next_size(index: int, window_side: float) -> int:
    suits = size_for(window_side / _HYSTERESIS) <= index <= size_for(window_side * _HYSTERESIS)
    return index if suits else size_for(window_side)
