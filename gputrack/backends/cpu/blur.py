"""The mean over a square, with replicated borders."""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel
from gputrack.backends.cpu.simd import LANES, load, load_part, store, store_part

_BAND = 8  # rows summed down before any is summed across, so that those loads do not wait on fresh stores


@kernel
def box(planes: np.ndarray, radius: int, result: np.ndarray) -> None:
    """Both are ``(P, H, W)``, and must not overlap."""
    count, height, width = planes.shape
    stride, share = width + 2 * radius + LANES, f32(1 / (2 * radius + 1) ** 2)
    lines = np.empty((_BAND, stride), f32)
    for plane in range(count):
        base = plane * height * width
        for first in range(0, height, _BAND):
            rows = min(_BAND, height - first)
            for x in range(0, width, LANES):
                total = load_part(planes, base + max(first - radius, 0) * width + x, width - x)
                for y in range(first - radius + 1, first + radius + 1):
                    total += load_part(planes, base + min(max(y, 0), height - 1) * width + x, width - x)
                for row in range(rows):
                    store(lines, row * stride + radius + x, total)
                    total += load_part(planes, base + min(first + row + radius + 1, height - 1) * width + x, width - x)
                    total -= load_part(planes, base + max(first + row - radius, 0) * width + x, width - x)
            for row in range(rows):
                left, right = lines[row, radius], lines[row, radius + width - 1]
                for k in range(radius):
                    lines[row, k], lines[row, radius + width + k] = left, right
            for row in range(rows):
                for x in range(0, width, LANES):
                    at = row * stride + x
                    total = load(lines, at)
                    for k in range(radius):
                        total += load(lines, at + 2 * k + 1) + load(lines, at + 2 * k + 2)
                    store_part(result, base + (first + row) * width + x, width - x, total * share)
