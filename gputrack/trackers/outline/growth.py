"""Noticing when a mask starts to swallow something, such as a look-alike that touches the target.

Flow explains real growth, as when the target comes closer. A ``GROWTH`` record watches for what it does not explain.
"""

import math
from typing import Any

from gputrack.backends.cpu.jit import inline, loop

_MEMORY = 0.8  # of the growth so far, each frame
_LEAST_ALARM, _ALARM = 0.05, 7.0  # log growth: a floor, and multiples of the target's usual change in a frame
_WARY_FRAMES = 24
_PEAK_DECAY = 0.99


@loop
def start(growth: Any, area: float) -> None:
    growth.peak_area, growth.unexplained, growth.usual_change, growth.wary_frames = area, 0, 0.05, 0


@inline
def raises_alarm(growth: Any, measures: Any, pixel_area: float) -> bool:
    """Call it once a frame. After an alarm, the object is wary for a while."""
    change = math.log((measures.mask_count + 1) / (measures.carried_count + 1))
    limit = _LEAST_ALARM + _ALARM * growth.usual_change
    growth.unexplained = _MEMORY * growth.unexplained + change
    growth.usual_change += 0.1 * (min(abs(change), 2 * growth.usual_change + 0.01) - growth.usual_change)
    if growth.wary_frames:
        growth.wary_frames -= 1
        return False
    # Growing back to a recent size is a target coming out from behind something.
    if growth.unexplained > limit and measures.mask_count * pixel_area > growth.peak_area:
        growth.wary_frames = _WARY_FRAMES
    return growth.wary_frames > 0


@inline
def remember(growth: Any, area: float) -> None:
    growth.peak_area = max(_PEAK_DECAY * growth.peak_area, area)
