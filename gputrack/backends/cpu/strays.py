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
    PIECE_REACH,
    SPLIT_REACH,
)
from gputrack.backends.records import record

_SPAN = record(parent=np.int32, area=np.int32, left=np.int32, top=np.int32, right=np.int32, bottom=np.int32)
"""A run's bounds and area. They become those of its piece if it names one, and the area becomes 0 if it does not."""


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
            count += 1
    return count


@loop
def _find_pieces(mask: np.ndarray, spans: np.ndarray) -> int:
    """Leave the pieces at the start of ``spans``, and give their number."""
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
    pieces = 0
    for index in range(count):
        if spans[index].area:
            spans[pieces] = spans[index]
            pieces += 1
    return pieces


@inline
def _gather(pieces: np.ndarray, kept: Any, reach_x: float, reach_y: float) -> None:
    """Add to ``kept`` every piece within reach of its bounds, as they grow. A piece that is added loses its area."""
    area_before = -1
    while kept.area != area_before:
        area_before = kept.area
        for index in range(len(pieces)):
            piece = pieces[index]
            gap_x = max(piece.left - kept.right, kept.left - piece.right)
            gap_y = max(piece.top - kept.bottom, kept.top - piece.bottom)
            if piece.area and gap_x <= reach_x and gap_y <= reach_y:
                _include(kept, piece)
                kept.area += piece.area
                piece.area = 0


@kernel
def drop(settings: np.ndarray, mask: np.ndarray) -> None:
    """Clear each mask beyond its largest piece and those near it, or farther ones too if those are too small."""
    side = mask.shape[1]
    spans = np.empty(side * side // 2, _SPAN)
    for n in range(len(mask)):
        s, count = settings[n], _find_pieces(mask[n], spans)
        if count < 2:
            continue
        pieces, largest, total = spans[:count], 0, 0
        for index in range(count):
            largest = index if pieces[index].area > pieces[largest].area else largest
            total += pieces[index].area
        spans[count] = pieces[largest]
        kept, step_x, step_y = spans[count], s.width / side, s.height / side
        pieces[largest].area = 0
        reach = PIECE_REACH * math.sqrt(kept.area * step_x * step_y)
        _gather(pieces, kept, reach / step_x, reach / step_y)
        if kept.area * step_x * step_y <= s.whole_area:
            reach = SPLIT_REACH * math.sqrt(s.whole_area)
            _gather(pieces, kept, reach / step_x, reach / step_y)
        if kept.area == total:
            continue
        for y in range(side):
            for x in range(side):
                if not (kept.left - 1 <= x <= kept.right and kept.top - 1 <= y <= kept.bottom):
                    mask[n, y, x] = 0
