"""The mean over a square, with replicated borders, for the kernels that blur."""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.simd import LANES, aligned, load, load_part, store, store_part

_BAND = 8  # rows summed down before any is summed across, so that those loads do not wait on fresh stores


@inline
def _sum_across(
    lines: np.ndarray, start: int, radius: int, share: float, result: np.ndarray, to: int, width: int
) -> None:
    for x in range(0, width, LANES):
        total = load(lines, start + x)
        for k in range(1, radius + 1):
            total += load(lines, start + x - k) + load(lines, start + x + k)
        store_part(result, to + x, width - x, total * share)


@kernel
def square_mean(plane: np.ndarray, radius: int, result: np.ndarray) -> None:
    """Both are ``(H, W)``, and must not overlap."""
    height, width = plane.shape
    pad, share = -(-radius // LANES) * LANES, f32(1 / (2 * radius + 1) ** 2)
    stride = -(-width // LANES) * LANES + 2 * pad
    lines = aligned(_BAND * stride)
    for first in range(0, height, _BAND):
        rows = min(_BAND, height - first)
        for x in range(0, width, LANES):
            total = load_part(plane, max(first - radius, 0) * width + x, width - x)
            for y in range(first - radius + 1, first + radius + 1):
                total += load_part(plane, min(max(y, 0), height - 1) * width + x, width - x)
            store(lines, pad + x, total)
        for row in range(1, rows):
            entering = min(first + row + radius, height - 1) * width
            leaving, line = max(first + row - radius - 1, 0) * width, row * stride + pad
            for x in range(0, width, LANES):
                change = load_part(plane, entering + x, width - x) - load_part(plane, leaving + x, width - x)
                store(lines, line + x, load(lines, line - stride + x) + change)
        for line in range(pad, rows * stride, stride):
            for k in range(0, pad, LANES):
                store(lines, line - LANES - k, lines[line])
                store(lines, line + width + k, lines[line + width - 1])
        for row in range(rows):
            start, to = row * stride + pad, (first + row) * width
            if radius == 2:  # the usual ones; as constants, they unroll
                _sum_across(lines, start, 2, share, result, to, width)
            elif radius == 3:
                _sum_across(lines, start, 3, share, result, to, width)
            else:
                _sum_across(lines, start, radius, share, result, to, width)
