"""Connected components and their sums, all taken over runs, so that only the first scan costs a whole frame.

``runs`` is int32 ``(capacity, RunField)`` and ``sums`` is uint64 ``(capacity, RegionSum)``. ``counts`` receives the
numbers of runs and of regions. Either may exceed its capacity: the caller must then try again with more room.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.rows import add_edges
from gputrack.backends.cpu.simd import items_above
from gputrack.backends.region_layout import RegionSum, RunField

_ROW, _START, _STOP, _REGION = (int(field) for field in RunField)
_AREA, _X, _Y, _XX, _XY, _YY, _EVIDENCE, _RED, _GREEN, _BLUE, _PEAK, _KEY = (int(column) for column in RegionSum)
_STRETCH = 32  # pixels that one vector test passes over


@inline
def _bits_above(row: np.ndarray, first: int, floor: int) -> int:
    if first + _STRETCH <= len(row):
        return items_above(row, first, floor)
    bits = 0
    for x in range(first, len(row)):
        bits |= int(row[x] > floor) << (x - first)
    return bits


@inline
def _add_run(runs: np.ndarray, count: int, y: int, start: int, stop: int) -> int:
    if count < len(runs):
        runs[count, _ROW], runs[count, _START], runs[count, _STOP], runs[count, _REGION] = y, start, stop, count
    return count + 1


@kernel
def _find_runs(keys: np.ndarray, floor: int, by_value: bool, runs: np.ndarray) -> int:
    count, edges = 0, np.empty(keys.shape[1] + 1, np.int64)
    for y in range(keys.shape[0]):
        row, edge_count = keys[y], 0
        for first in range(0, len(row) + 1, _STRETCH):
            edge_count = add_edges(_bits_above(row, first, floor), _STRETCH, first, edges, edge_count)
        for edge in range(0, edge_count, 2):
            start, stop = edges[edge], edges[edge + 1]
            for x in range(start + 1, stop if by_value else 0):
                if row[x] != row[start]:
                    count, start = _add_run(runs, count, y, start, x), x
            count = _add_run(runs, count, y, start, stop)
    return count


@inline
def _root(runs: np.ndarray, run: int) -> int:
    while runs[run, _REGION] != run:
        runs[run, _REGION] = runs[runs[run, _REGION], _REGION]
        run = runs[run, _REGION]
    return run


@loop
def _connect(keys: np.ndarray, by_value: bool, runs: np.ndarray) -> int:
    """While runs are being joined, ``REGION`` points to an earlier run of the same region."""
    first = 0  # the earliest run that may still touch one to come
    for run in range(len(runs)):
        y, start, stop = runs[run, _ROW], runs[run, _START], runs[run, _STOP]
        while runs[first, _ROW] < y - 1 or (runs[first, _ROW] < y and runs[first, _STOP] < start):
            first += 1
        above = first
        while runs[above, _ROW] < y and runs[above, _START] <= stop:
            if not by_value or keys[y - 1, runs[above, _START]] == keys[y, start]:
                a, b = _root(runs, above), _root(runs, run)
                runs[max(a, b), _REGION] = min(a, b)
            above += 1
    regions = 0
    for run in range(len(runs)):
        earlier = runs[run, _REGION]
        runs[run, _REGION] = regions if earlier == run else runs[earlier, _REGION]
        regions += earlier == run
    return regions


@kernel
def label(keys: np.ndarray, floor: int, by_value: bool, runs: np.ndarray, counts: np.ndarray) -> None:
    """The 8-connected regions of ``keys`` above ``floor``, numbered in reading order.

    With ``by_value``, only equal keys connect.
    """
    counts[0] = _find_runs(keys, floor, by_value, runs)
    counts[1] = _connect(keys, by_value, runs[: counts[0]]) if counts[0] <= len(runs) else 0


@loop
def measure(
    runs: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    evidence: np.ndarray,
    pixels: np.ndarray,
    gain: float,
    offset: float,
    sums: np.ndarray,
) -> None:
    """Colours are those of ``pixels · gain + offset``, within 0..255 and rounded for each run."""
    if counts[0] > len(runs) or counts[1] > len(sums):
        return
    totals, channels = sums.view(np.int64), pixels.shape[2]
    totals[: counts[1]] = 0
    for run in range(counts[0]):
        y, start, stop = np.int64(runs[run, _ROW]), np.int64(runs[run, _START]), np.int64(runs[run, _STOP])
        total, n = totals[runs[run, _REGION]], stop - start
        x_sum = n * start + n * (n - 1) // 2
        total[_AREA] += n
        total[_X] += x_sum
        total[_Y] += n * y
        total[_XX] += n * start * (stop - 1) + n * (n - 1) * (2 * n - 1) // 6
        total[_XY] += x_sum * y
        total[_YY] += n * y * y
        total[_KEY] = max(total[_KEY], np.int64(keys[y, start]))
        strength, peak, red, green, blue = 0, 0, f32(0), f32(0), f32(0)
        for x in range(np.uint32(start), np.uint32(stop)):
            strength += evidence[y, x]
            peak = max(peak, evidence[y, x])
            red += f32(pixels[y, x, 0])
            green += f32(pixels[y, x, channels // 2])
            blue += f32(pixels[y, x, channels - 1])
        total[_EVIDENCE] += strength
        total[_PEAK] = max(total[_PEAK], peak)
        for column, raw in ((_RED, red), (_GREEN, green), (_BLUE, blue)):
            total[column] += np.int64(min(max(float(raw * gain + n * offset), 0.0), float(255 * n)) + 0.5)
