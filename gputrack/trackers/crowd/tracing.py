"""Outlines to a fraction of a pixel, drawn once it is known whose each pixel is.

One threshold for all makes strong objects too fat and faint ones too thin. So near an edge, a pixel is covered by the
share that its evidence has of its object's nearby peak, and the edge lies at half of that height.
"""

from typing import NamedTuple

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.backends.planes import HALF_COVERED
from gputrack.trackers.crowd.limbs import BODY, FREE, ROOT, Limbs, grow_limbs, is_ridge
from gputrack.trackers.crowd.outlines import Coded, bounds
from gputrack.trackers.crowd.pieces import REGION, ROW, START, STOP, grouped
from gputrack.trackers.parts.scene import THRESHOLD, ZERO

_FULL = 255
_BARELY_COVERED = HALF_COVERED + 32
_GRAIN = 24  # coverage this close to none or full is noise, and would only lengthen the code
_LEAST_PEAK = THRESHOLD  # for a pixel beyond the piece, so that an outline does not spread over noise
_SHOULDER = 0.85  # of the nearby peak: bodies are rounded, so they have less contrast just inside their edges
_THIN = 2  # pixels to each side of a part that is kept however faint it is


class Detail(NamedTuple):
    """What a frame's outlines are traced from."""

    raw: np.ndarray
    """uint8 ``(H, W)`` evidence."""
    smooth: np.ndarray
    """The same, blurred just enough to calm the noise."""
    band: int
    """How far an edge may move from its piece's, in pixels."""
    limbs: Limbs | None
    taken: np.ndarray
    """uint8 ``(H, W)`` scratch, all ``FREE`` between frames."""


def trace(runs: np.ndarray, is_exact: np.ndarray, detail: Detail) -> Coded:
    """``runs`` has an object's row as its region. The objects that are ``is_exact`` keep just their pixels."""
    _mark(runs, detail.taken)
    if detail.limbs is not None:
        may_grow = runs[~is_exact[runs[:, REGION]]] if is_exact.any() else runs
        runs = np.concatenate([runs, grow_limbs(may_grow, detail.smooth, detail.limbs, detail.taken)])
    return Coded(
        *_trace_all(*grouped(runs, len(is_exact)), is_exact, detail.raw, detail.smooth, detail.band, detail.taken)
    )


@kernel
def _mark(runs: np.ndarray, taken: np.ndarray) -> None:
    for run in runs:
        taken[run[ROW], run[START] : run[STOP]] = BODY


@kernel
def _dilated(canvas: np.ndarray, reach: int) -> np.ndarray:
    """The maximum over a square. It is right wherever the square lies within the canvas."""
    flat = canvas.reshape(-1)
    for stride in (1, canvas.shape[1]):
        source, flat = flat, flat.copy()
        for shift in range(stride, reach * stride + 1, stride):
            early, late, source_early, source_late = flat[:-shift], flat[shift:], source[:-shift], source[shift:]
            for at in range(len(early)):
                early[at] = max(early[at], source_late[at])
            for at in range(len(late)):
                late[at] = max(late[at], source_early[at])
    return flat.reshape(canvas.shape)


@inline
def _height(raw: np.ndarray, smooth: np.ndarray, y: int, x: int) -> np.int64:
    """The raw evidence alone makes edges ragged, and the smooth makes thin parts fat."""
    return (np.int64(raw[y, x]) + np.int64(smooth[y, x])) // 2


@inline
def _share(value: np.int64, peak: int) -> int:
    covered = _FULL * (value - ZERO) // max(int(_SHOULDER * (np.int64(peak) - ZERO)), 1)
    return 0 if covered < _GRAIN else _FULL if covered > _FULL - _GRAIN else int(covered)


@inline
def _is_by_root(taken: np.ndarray, y: int, x: int, reach: int) -> bool:
    for row in range(max(y - reach, 0), min(y + reach + 1, len(taken))):
        for column in range(max(x - reach, 0), min(x + reach + 1, taken.shape[1])):
            if taken[row, column] == ROOT:
                return True
    return False


@kernel
def _cover(
    runs: np.ndarray,
    left: int,
    top: int,
    shape: tuple[int, int],
    raw: np.ndarray,
    smooth: np.ndarray,
    band: int,
    taken: np.ndarray,
) -> np.ndarray:
    """One object's coverage over a canvas that starts at ``(left, top)``. It takes the free pixels that it covers."""
    own, heights = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for run in runs:
        for x in range(run[START], run[STOP]):
            own[run[ROW] - top, x - left], heights[run[ROW] - top, x - left] = _FULL, _height(raw, smooth, run[ROW], x)
    if not band:
        return own
    near_inside, near_outside, peaks = _dilated(own, band), _dilated(~own, band), _dilated(heights, band + 1)
    for y in range(max(top, 0), min(top + shape[0], len(taken))):
        row = y - top
        for x in range(max(left, 0), min(left + shape[1], taken.shape[1])):
            column = x - left
            if not (near_inside[row, column] & near_outside[row, column]) or peaks[row, column] <= ZERO:
                continue
            if own[row, column]:
                covered = _share(_height(raw, smooth, y, x), peaks[row, column])
                # A limb's joint and a thin part are faint beside the body, but cutting them would break it up.
                if covered <= HALF_COVERED and (_is_by_root(taken, y, x, band) or is_ridge(smooth, y, x, _THIN)):
                    covered = _BARELY_COVERED
                own[row, column] = covered
            elif taken[y, x] == FREE:
                covered = _share(_height(raw, smooth, y, x), max(peaks[row, column], _LEAST_PEAK))
                own[row, column], taken[y, x] = covered, BODY if covered > HALF_COVERED else FREE
    return own


@kernel
def _mask_bounds(coverage: np.ndarray) -> tuple[int, int, int, int]:
    left, top, right, bottom = coverage.shape[1], len(coverage), 0, 0
    for y in range(len(coverage)):
        for x in range(coverage.shape[1]):
            if coverage[y, x] > HALF_COVERED:
                left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), y + 1
    return left, top, right, bottom


@inline
def _append_code(coverage: np.ndarray, lengths: np.ndarray, values: np.ndarray, used: int) -> int:
    last = np.int64(-1)
    for row in coverage:
        for value in row:
            if value != last:
                lengths[used], values[used], last = 0, value, np.int64(value)
                used += 1
            lengths[used - 1] += 1
    return used


@kernel
def _trace_all(
    runs: np.ndarray,
    starts: np.ndarray,
    is_exact: np.ndarray,
    raw: np.ndarray,
    smooth: np.ndarray,
    band: int,
    taken: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count, margin = len(is_exact), 2 * band + 1
    regions, spans = np.zeros((count, 4), np.int32), np.zeros((count, 2), np.int64)
    lengths, values, used = np.empty(0, np.int32), np.empty(0, np.uint8), 0
    for row in range(count):
        own = runs[starts[row] : starts[row + 1]]
        if not len(own):
            continue
        left, top, right, bottom = bounds(own)
        shape, x, y = (bottom - top + 2 * margin, right - left + 2 * margin), left - margin, top - margin
        coverage = _cover(own, x, y, shape, raw, smooth, 0 if is_exact[row] else band, taken)
        left, top, right, bottom = _mask_bounds(coverage)
        regions[row, 0], regions[row, 1], regions[row, 2], regions[row, 3] = x + left, y + top, x + right, y + bottom
        if used + coverage.size > len(lengths):
            lengths = np.concatenate((lengths, np.empty(used + coverage.size, np.int32)))
            values = np.concatenate((values, np.empty(used + coverage.size, np.uint8)))
        spans[row, 0] = used
        spans[row, 1] = used = _append_code(coverage[top:bottom, left:right], lengths, values, used)
    for run in runs:
        rows, columns = (
            slice(max(run[ROW] - band, 0), run[ROW] + band + 1),
            slice(max(run[START] - band, 0), run[STOP] + band),
        )
        taken[rows, columns] = FREE
    return regions, spans, lengths[:used].copy(), values[:used].copy()
