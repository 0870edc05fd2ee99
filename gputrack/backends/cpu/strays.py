"""Dropping the pieces of a mask that lie apart from the target.

A row is cut into runs, and runs that touch are joined into pieces, each named by its first run.
"""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    lane_bits,
    load,
    lowest_bit,
)
from gputrack.backends.planes import (
    ACROSS,
    CARRIED_SHARE,
    DOWN,
    FLOW_STEPS,
    LARGE_PIECE,
    OWN_WAY,
    PIECE_REACH,
    SPLIT_REACH,
)
from gputrack.backends.records import record

_SPAN = record(
    parent=np.int32,
    area=np.int32,
    left=np.int32,
    top=np.int32,
    right=np.int32,
    bottom=np.int32,
    start=np.int32,
    stop=np.int32,
    row=np.int32,
    carried=np.int32,
    flow_x=np.int32,
    flow_y=np.int32,
    is_other=np.int32,
)
"""A run. If it names a piece, the area and the rest are its. The area is 0 if it does not, or once it is kept."""


@inline
def _root(spans: np.ndarray, span: int) -> int:
    root = np.int64(span)
    while spans[root].parent != root:
        spans[root].parent = spans[spans[root].parent].parent
        root = np.int64(spans[root].parent)
    return int(root)


@inline
def _include(bounds: Any, other: Any) -> None:
    bounds.left, bounds.top = min(bounds.left, other.left), min(bounds.top, other.top)
    bounds.right, bounds.bottom = max(bounds.right, other.right), max(bounds.bottom, other.bottom)


@inline
def _add_runs(mask: np.ndarray, y: int, spans: np.ndarray, count: int) -> int:
    side, start, last_bit = len(mask), 0, 0
    for x in range(0, side + LANES, LANES):
        bits = lane_bits(load(mask, y * side + x) > 0.5) if x < side else 0
        changes, last_bit = (bits ^ (bits << 1 | last_bit)) & (2**LANES - 1), bits >> (LANES - 1)
        while changes:
            lane = lowest_bit(changes)
            changes &= changes - 1
            if bits >> lane & 1:
                start = x + lane
                continue
            span = spans[count]
            span.parent, span.area = count, x + lane - start
            span.left, span.top, span.right, span.bottom = start, y, x + lane, y + 1
            span.start, span.stop, span.row = start, x + lane, y
            span.carried = span.flow_x = span.flow_y = span.is_other = 0
            count += 1
    return count


@loop
def _find_pieces(mask: np.ndarray, spans: np.ndarray) -> int:
    """Gives the number of runs."""
    count = first_above = 0
    for y in range(len(mask)):
        above, here, first = first_above, count, count
        count = _add_runs(mask, y, spans, count)
        while above < first and here < count:
            if spans[above].left <= spans[here].right and spans[here].left <= spans[above].right:
                one, other = _root(spans, above), _root(spans, here)
                spans[max(one, other)].parent = min(one, other)
            if spans[above].right < spans[here].right:
                above += 1
            else:
                here += 1
        first_above = first
    for index in range(count):
        root = _root(spans, index)
        if root != index:
            _include(spans[root], spans[index])
            spans[root].area += spans[index].area
            spans[index].area = 0
    return count


@inline
def _gather(spans: np.ndarray, kept: Any, reach_x: float, reach_y: float) -> None:
    """Add to ``kept`` every piece within reach of its bounds, as they grow, that is not another body."""
    area_before = -1
    while kept.area != area_before:
        area_before = kept.area
        for index in range(len(spans)):
            piece = spans[index]
            gap_x = max(piece.left - kept.right, kept.left - piece.right)
            gap_y = max(piece.top - kept.bottom, kept.top - piece.bottom)
            if piece.area and not piece.is_other and gap_x <= reach_x and gap_y <= reach_y:
                _include(kept, piece)
                kept.area += piece.area
                piece.area = 0


@inline
def _mark_other_bodies(spans: np.ndarray, largest: int, carried: np.ndarray, flow: np.ndarray) -> None:
    main, large = spans[largest], 0
    for index in range(len(spans)):
        large += spans[index].area > LARGE_PIECE * main.area
    for index in range(len(spans) if large > 1 else 0):
        span, piece = spans[index], spans[_root(spans, index)]
        for x in range(span.start, span.stop):
            piece.carried += carried[span.row, x] > 0
            piece.flow_x += int(FLOW_STEPS * flow[ACROSS, span.row, x])
            piece.flow_y += int(FLOW_STEPS * flow[DOWN, span.row, x])
    for index in range(len(spans)):
        piece = spans[index]
        if index != largest and piece.area > LARGE_PIECE * main.area:
            dx = piece.flow_x / piece.area - main.flow_x / main.area
            dy = piece.flow_y / piece.area - main.flow_y / main.area
            piece.is_other = piece.carried < CARRIED_SHARE * piece.area or math.hypot(dx, dy) > OWN_WAY * FLOW_STEPS


@kernel
def drop(settings: np.ndarray, carried: np.ndarray, flow: np.ndarray, mask: np.ndarray) -> None:
    """Keep each mask's largest piece and those near it, or farther ones too if those are too small.

    If the largest is a whole body, a large piece that is new or goes its own way is dropped, however near.
    """
    side = mask.shape[1]
    room = np.empty(side * side // 2 + 1, _SPAN)
    for n in range(len(mask)):
        s, count = settings[n], _find_pieces(mask[n], room)
        if count == 0:
            continue
        spans, largest = room[:count], 0
        for index in range(count):
            largest = index if spans[index].area > spans[largest].area else largest
        room[count] = spans[largest]
        kept, step_x, step_y = room[count], s.width / side, s.height / side
        if kept.area * step_x * step_y >= s.body_area:
            _mark_other_bodies(spans, largest, carried[n], flow[n])
        spans[largest].area = 0
        reach = PIECE_REACH * math.sqrt(kept.area * step_x * step_y)
        _gather(spans, kept, reach / step_x, reach / step_y)
        if kept.area * step_x * step_y <= s.whole_area:
            reach = SPLIT_REACH * math.sqrt(s.whole_area)
            _gather(spans, kept, reach / step_x, reach / step_y)
        for index in range(count):
            if spans[_root(spans, index)].area:
                for x in range(spans[index].start, spans[index].stop):
                    mask[n, spans[index].row, x] = 0
