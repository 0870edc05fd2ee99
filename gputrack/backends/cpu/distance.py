"""Exact Euclidean distance up to a limit: first down and up each column, then the best column within reach."""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel
from gputrack.backends.cpu.simd import LANES, any_lane, load, load_part, splat, sqrt, store, store_part, where


@kernel
def _to_positive(field: np.ndarray, limit: int, distance: np.ndarray) -> None:
    height, width = field.shape
    above, below = np.full(width + LANES, f32(limit)), np.full(width + LANES, f32(limit))
    for y in range(height):
        for x in range(0, width, LANES):
            gap = where(load_part(field, y * width + x, width - x) > 0, 0, load(above, x) + 1)
            store(above, x, gap)
            store_part(distance, y * width + x, width - x, gap)
    squares = np.full(width + 2 * limit + LANES, f32(limit * limit))
    for y in range(height - 1, -1, -1):
        for x in range(0, width, LANES):
            gap = min(load_part(distance, y * width + x, width - x), load(below, x) + 1)
            store(below, x, gap)
            store_part(squares, limit + x, width - x, gap * gap)
        for x in range(0, width, LANES):
            best = min(load(squares, limit + x), splat(f32(limit * limit)))
            if any_lane(best > 0):
                for k in range(1, limit):
                    best = min(best, min(load(squares, limit + x - k), load(squares, limit + x + k)) + k * k)
            store_part(distance, y * width + x, width - x, sqrt(best))


@kernel
def to_positive(field: np.ndarray, limit: int, distance: np.ndarray) -> None:
    """Both are ``([N,] H, W)``."""
    height, width = field.shape[-2:]
    fields, distances = field.reshape(-1, height, width), distance.reshape(-1, height, width)
    for n in range(len(fields)):
        _to_positive(fields[n], limit, distances[n])
