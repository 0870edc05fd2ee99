"""Dropping the pieces of a mask that lie apart from the target.

A row is cut into runs, and runs that touch are joined into pieces, each named by its first run.
"""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel, loop
from gputrack.backends.cpu.rows import add_edges
from gputrack.backends.cpu.simd import LANES, lane_bits, load
from gputrack.backends.planes import (
    ACROSS,
    CARRIED_SHARE,
    CARRIED_WORTH,
    COMMON_FATE,
    DOWN,
    FLOW_NOISE,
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
def _add_runs(mask: np.ndarray, y: int, edges: np.ndarray, spans: np.ndarray, count: int) -> int:
    side, edge_count = len(mask), 0
    for x in range(0, side + LANES, LANES):
        bits = lane_bits(load(mask, y * side + x) > 0.5) if x < side else 0
        edge_count = add_edges(bits, LANES, x, edges, edge_count)
    for edge in range(0, edge_count, 2):
        span, start, stop = spans[count], edges[edge], edges[edge + 1]
        span.parent, span.area = count, stop - start
        span.left, span.top, span.right, span.bottom = start, y, stop, y + 1
        span.start, span.stop, span.row = start, stop, y
        span.carried = span.flow_x = span.flow_y = span.is_other = 0
        count += 1
    return count


@loop
def _find_pieces(mask: np.ndarray, edges: np.ndarray, spans: np.ndarray) -> int:
    """Gives the number of runs."""
    count = first_above = 0
    for y in range(len(mask)):
        above, here, first = first_above, count, count
        count = _add_runs(mask, y, edges, spans, count)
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
def _main_piece(spans: np.ndarray, carried: np.ndarray, flow: np.ndarray) -> int:
    """Sum over each piece, and give the one that is the most of what was carried, or failing that the largest."""
    for index in range(len(spans)):
        span, piece = spans[index], spans[_root(spans, index)]
        for x in range(span.start, span.stop):
            piece.carried += carried[span.row, x] > 0
            piece.flow_x += int(FLOW_STEPS * flow[ACROSS, span.row, x])
            piece.flow_y += int(FLOW_STEPS * flow[DOWN, span.row, x])
    main = 0
    for index in range(len(spans)):
        if _standing(spans[index]) > _standing(spans[main]):
            main = index
    return main


@inline
def _standing(piece: Any) -> int:
    return piece.area + CARRIED_WORTH * piece.carried


@inline
def _is_another_body(piece: Any, main: Any, speed: float) -> bool:
    dx = piece.flow_x / piece.area - main.flow_x / main.area
    dy = piece.flow_y / piece.area - main.flow_y / main.area
    difference = math.hypot(dx, dy) / FLOW_STEPS
    is_suspect = piece.carried < CARRIED_SHARE * piece.area or difference > OWN_WAY
    is_apart = is_suspect and difference + FLOW_NOISE > COMMON_FATE * speed
    return is_apart and piece.area > LARGE_PIECE * main.area


@kernel
def drop(settings: np.ndarray, measures: np.ndarray, carried: np.ndarray, flow: np.ndarray, mask: np.ndarray) -> None:
    """Keep each mask's main piece and those near it, or farther ones too if those are too small.

    If the main one is a whole body, a large piece that is new or goes its own way is dropped, however near. One that
    moves with it over the background is a part that is coming out from behind something.
    """
    side = mask.shape[1]
    room, edges = np.empty(side * side // 2 + 1, _SPAN), np.empty(side + 1, np.int64)
    for n in range(len(mask)):
        s, count = settings[n], _find_pieces(mask[n], edges, room)
        spans, pieces = room[:count], 0
        for index in range(count):
            pieces += spans[index].area > 0
        measures[n].main_share = 1
        if pieces < 2:
            continue
        main = _main_piece(spans, carried[n], flow[n])
        room[count] = spans[main]
        main_area, spans[main].area = spans[main].area, 0
        kept, step_x, step_y = room[count], s.width / side, s.height / side
        if kept.area * step_x * step_y >= s.body_area:
            for index in range(count):
                piece = spans[index]
                piece.is_other = piece.area > 0 and _is_another_body(piece, kept, measures[n].target_residual)
        reach = PIECE_REACH * math.sqrt(kept.area * step_x * step_y)
        _gather(spans, kept, reach / step_x, reach / step_y)
        if kept.area * step_x * step_y <= s.whole_area:
            reach = SPLIT_REACH * math.sqrt(s.whole_area)
            _gather(spans, kept, reach / step_x, reach / step_y)
        measures[n].main_share = main_area / kept.area
        for index in range(count):
            if spans[_root(spans, index)].area:
                for x in range(spans[index].start, spans[index].stop):
                    mask[n, spans[index].row, x] = 0
