"""A summary of a sparse grid over a frame, which ``layouts`` describes."""

import numpy as np

from gputrack.backends.cpu.jit import f32, loop
from gputrack.backends.layouts import GLANCE_CELLS


def summarise(grid: np.ndarray, bands: np.ndarray, cells: np.ndarray) -> None:
    """``grid`` is ``(rows, columns, 1|3)``, and need not be contiguous."""
    greens = np.empty(grid.shape[0] * grid.shape[1], np.float32)
    _average_cells(grid, greens, cells)
    greens.sort()  # NumPy's sort is ten times as fast as Numba's
    _average_bands(greens, bands)


@loop
def _average_cells(grid: np.ndarray, greens: np.ndarray, cells: np.ndarray) -> None:
    rows, columns, channels = grid.shape
    for cell in range(GLANCE_CELLS**2):
        row, column = divmod(cell, GLANCE_CELLS)
        top, bottom = row * rows // GLANCE_CELLS, (row + 1) * rows // GLANCE_CELLS
        left, right = column * columns // GLANCE_CELLS, (column + 1) * columns // GLANCE_CELLS
        reds = own_greens = blues = chromas = f32(0)
        for y in range(top, bottom):
            for x in range(left, right):
                red, green, blue = f32(grid[y, x, 0]), f32(grid[y, x, channels // 2]), f32(grid[y, x, channels - 1])
                greens[y * columns + x] = green
                reds, own_greens, blues = reds + red, own_greens + green, blues + blue
                chromas += abs(red - green) + abs(blue - green)
        for index, total in enumerate((reds, own_greens, blues, chromas)):
            cells[cell, index] = total / max((bottom - top) * (right - left), 1)


@loop
def _average_bands(values: np.ndarray, bands: np.ndarray) -> None:
    """The few values that are left over are the brightest."""
    size = len(values) // len(bands)
    for band in range(len(bands)):
        total = f32(0)
        for value in values[band * size : (band + 1) * size]:
            total += value
        bands[band] = total / max(size, 1)
