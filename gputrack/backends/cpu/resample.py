"""Area resampling of interleaved pixels to float planes: rows first, and then columns."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    load,
    store,
    window,
)
from gputrack.backends.layouts import LUMA as LUMA_SHARES

_ROWS = 4  # output rows whose samples lie side by side in one line, so that a column's taps serve them all
_RED, _GREEN, _BLUE = map(f32, LUMA_SHARES)


@inline
def _overlap(index: int, low: float, span: float) -> np.float32:
    return f32(max(min(index + 1, low + span) - max(index, low), 0.0) / span)


@loop
def _sum_rows(source: np.ndarray, view: Any, y: int, first: int, line: np.ndarray) -> None:
    """The source rows under output row ``y``, from item ``first``. Two at a time halves the passes over ``line``."""
    last_row, span = view.height - 1, max(view.step_y, 1.0)
    top = view.top + (y + 0.5) * view.step_y - 0.5 * span
    for row in range(math.floor(top), math.ceil(top + span), 2):
        upper = source[view.start + min(max(row, 0), last_row) * view.stride + first :]
        lower = source[view.start + min(max(row + 1, 0), last_row) * view.stride + first :]
        a, b = _overlap(row, top, span), _overlap(row + 1, top, span)
        if row <= top:
            for i in range(line.size):
                line[i] = a * f32(upper[i]) + b * f32(lower[i])
        else:
            for i in range(line.size):
                line[i] += a * f32(upper[i]) + b * f32(lower[i])


@kernel
def _resample(source: np.ndarray, view: Any, planes: np.ndarray) -> None:
    height, width, channels, span = view.rows, view.columns, view.channels, max(view.step_x, 1.0)
    taps = math.ceil(span) + 1
    starts, weights = np.empty((width, taps), np.int64), np.empty((width, taps), f32)
    for x in range(width):
        left = view.left + (x + 0.5) * view.step_x - 0.5 * span
        for tap in range(taps):
            column = math.floor(left) + tap
            starts[x, tap] = min(max(column, 0), view.width - 1) * channels
            weights[x, tap] = _overlap(column, left, span) * view.gain

    first = starts[0, 0]
    size = starts[width - 1, taps - 1] + channels - first
    lines, mixed = np.zeros((_ROWS, size), f32), np.zeros(_ROWS * size + LANES, f32)
    samples, a, b, c, d = np.empty(width * LANES, f32), lines[0], lines[1], lines[2], lines[3]
    wants_luma = len(planes) < channels
    for top in range(0, height, _ROWS):
        rows = min(_ROWS, height - top)
        for row in range(rows):
            _sum_rows(source, view, top + row, first, lines[row])
        for i in range(size):
            mixed[4 * i], mixed[4 * i + 1], mixed[4 * i + 2], mixed[4 * i + 3] = a[i], b[i], c[i], d[i]
        for x in range(width):
            total = load(mixed, _ROWS * (starts[x, 0] - first)) * weights[x, 0] + view.offset
            for tap in range(1, taps):
                total += load(mixed, _ROWS * (starts[x, tap] - first)) * weights[x, tap]
            if wants_luma:
                total = _RED * total + _GREEN * window(total, total, 4) + _BLUE * window(total, total, 8)
            store(samples, x * LANES, total)
        for plane in range(len(planes)):
            for row in range(rows):
                out, lane = planes[plane, (top + row) * width :], samples[min(plane, channels - 1) * _ROWS + row :]
                for x in range(width):
                    out[x] = lane[x * LANES]


@kernel
def resample(source: np.ndarray, views: np.ndarray, planes: np.ndarray) -> None:
    """``source`` is flat. ``planes`` is ``(N, 3, ...)`` for RGB or ``(N, 1, ...)`` for luma, filled from each start."""
    flat = planes.reshape(len(planes), planes.shape[1], -1)
    for n in range(len(views)):
        _resample(source, views[n], flat[n])
