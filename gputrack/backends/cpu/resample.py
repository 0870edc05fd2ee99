"""Area resampling of interleaved pixels to float planes: rows first, and then columns."""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import LANES, load, store

_ROWS = 4  # output rows whose samples lie side by side in one line, so that a column's taps serve them all


@inline
def _overlap(index: int, low: float, span: float) -> np.float32:
    return f32(max(min(index + 1, low + span) - max(index, low), 0.0) / span)


@loop
def _sum_rows(source: np.ndarray, view: np.ndarray, y: int, first: int, line: np.ndarray) -> None:
    """The source rows under output row ``y``, from item ``first``. Two at a time halves the passes over ``line``."""
    row_items, last_row, span = int(view[0]) * int(view[2]), int(view[1]) - 1, max(view[6], 1.0)
    top = view[4] + (y + 0.5) * view[6] - 0.5 * span
    for row in range(math.floor(top), math.ceil(top + span), 2):
        upper = source[min(max(row, 0), last_row) * row_items + first :]
        lower = source[min(max(row + 1, 0), last_row) * row_items + first :]
        a, b = _overlap(row, top, span), _overlap(row + 1, top, span)
        if row <= top:
            for i in range(line.size):
                line[i] = a * f32(upper[i]) + b * f32(lower[i])
        else:
            for i in range(line.size):
                line[i] += a * f32(upper[i]) + b * f32(lower[i])


@kernel
def resample(source: np.ndarray, view: np.ndarray, planes: np.ndarray) -> None:
    """``source`` is flat and ``planes`` is ``(1|3, h, w)``; ``ops.resample.describe_view`` makes ``view``."""
    source_width, channels, span = int(view[0]), int(view[2]), max(view[5], 1.0)
    (count, height, width), taps = planes.shape, math.ceil(span) + 1
    starts, weights = np.empty((width, taps), np.int64), np.empty((width, taps), f32)
    for x in range(width):
        left = view[3] + (x + 0.5) * view[5] - 0.5 * span
        for tap in range(taps):
            column = math.floor(left) + tap
            starts[x, tap] = min(max(column, 0), source_width - 1) * channels
            weights[x, tap] = _overlap(column, left, span) * view[7]

    first = starts[0, 0]
    size = starts[width - 1, taps - 1] + channels - first
    lines, mixed = np.zeros((_ROWS, size), f32), np.zeros(_ROWS * size + LANES, f32)
    samples, a, b, c, d = np.empty(width * LANES, f32), lines[0], lines[1], lines[2], lines[3]
    for top in range(0, height, _ROWS):
        rows = min(_ROWS, height - top)
        for row in range(rows):
            _sum_rows(source, view, top + row, first, lines[row])
        for i in range(size):
            mixed[4 * i], mixed[4 * i + 1], mixed[4 * i + 2], mixed[4 * i + 3] = a[i], b[i], c[i], d[i]
        for x in range(width):
            total = load(mixed, _ROWS * (starts[x, 0] - first)) * weights[x, 0] + view[8]
            for tap in range(1, taps):
                total += load(mixed, _ROWS * (starts[x, tap] - first)) * weights[x, tap]
            store(samples, x * LANES, total)
        for plane in range(count):
            for row in range(rows):
                out, lane = planes[plane, top + row], samples[min(plane, channels - 1) * _ROWS + row :]
                for x in range(width):
                    out[x] = lane[x * LANES]
