"""A working mask brought to the frame's resolution, with its edge moved onto the frame's own colour edge.

A cell is the square between four working pixels' centres. Only the cells that the edge crosses read the frame.
"""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.records import MEASURES, SETTINGS


@inline
def _colour_axis(mask: np.ndarray, rgb: np.ndarray, row: int, column: int, noise: float) -> Any:
    """Weights of R, G and B, and a constant, that map the cell's nearby outer colour to −½ and its inner to ½."""
    height, width = mask.shape
    total = r_in = g_in = b_in = r_all = g_all = b_all = f32(0)
    for j in range(4):
        y = np.uint32(min(max(row + j - 1, 0), height - 1))
        for i in range(4):
            x = np.uint32(min(max(column + i - 1, 0), width - 1))
            u, r, g, b = mask[y, x], rgb[0, y, x], rgb[1, y, x], rgb[2, y, x]
            total, r_in, g_in, b_in = total + u, r_in + u * r, g_in + u * g, b_in + u * b
            r_all, g_all, b_all = r_all + r, g_all + g, b_all + b
    inner, outer = f32(1) / max(total, f32(1e-3)), f32(1) / max(f32(16) - total, f32(1e-3))
    r_out, g_out, b_out = (r_all - r_in) * outer, (g_all - g_in) * outer, (b_all - b_in) * outer
    r, g, b = r_in * inner - r_out, g_in * inner - g_out, b_in * inner - b_out
    square = r * r + g * g + b * b
    scale = f32(1) / (square + f32(noise * noise))
    return r * scale, g * scale, b * scale, -(r * r_out + g * g_out + b * b_out + f32(0.5) * square) * scale


@inline
def _first_pixel(cell: int, step: float, limit: int) -> int:
    return min(max(math.ceil((cell + 0.5) * step - 0.5), 0), limit)


@kernel
def refine(
    settings: np.ndarray,
    measures: np.ndarray,
    source: np.ndarray,
    rgb: np.ndarray,
    mask: np.ndarray,
    pull: float,
    noise: float,
    coverage: np.ndarray,
) -> None:
    """Write the window's flat uint8 ``coverage`` within a cell of the mask's bounds, and nowhere else."""
    s, m, (height, width) = settings.view(SETTINGS)[0], measures.view(MEASURES)[0], mask.shape
    if not m.mask_count:
        return
    out_width, out_height, channels = int(s.window_width), int(s.window_height), int(s.now_channels)
    step_x, step_y, gain, offset = s.now_step_x, s.now_step_y, s.now_gain, s.now_offset
    first, last = int(m.mask_left) - 1, int(m.mask_right)
    starts = np.array([_first_pixel(column, step_x, out_width) for column in range(first, last + 1)])
    steepness, green, blue = f32(255) * max(f32(0.5) * (step_x + step_y), f32(1)), channels // 2, channels - 1
    edge_cells = np.empty(width + 1, np.int64)
    for row in range(int(m.mask_top) - 1, int(m.mask_bottom)):
        top, bottom = _first_pixel(row, step_y, out_height), _first_pixel(row + 1, step_y, out_height)
        if top == bottom:
            continue
        above, below, line, count = mask[max(row, 0)], mask[min(row + 1, height - 1)], coverage[top * out_width :], 0
        run, was_inside = starts[0], False
        for column in range(first, last):
            left, right = np.uint32(max(column, 0)), np.uint32(min(column + 1, width - 1))
            a, b, c, d = above[left], above[right], below[left], below[right]
            is_inside = min(min(a, b), min(c, d)) > f32(0.5)
            edge_cells[count] = column
            count += (max(max(a, b), max(c, d)) > f32(0.5)) & (not is_inside)
            if is_inside != was_inside:
                line[run : starts[column - first]] = 255 * was_inside
                run, was_inside = starts[column - first], is_inside
        line[run : starts[-1]] = 255 * was_inside
        filled = line[starts[0] : starts[-1]]
        for y in range(1, bottom - top):
            copy = line[y * out_width + starts[0] :]
            for x in range(filled.size):
                copy[x] = filled[x]

        for column in edge_cells[:count]:
            start, stop = starts[column - first], starts[column + 1 - first]
            left, right = np.uint32(max(column, 0)), np.uint32(min(column + 1, width - 1))
            kr, kg, kb, k0 = _colour_axis(mask, rgb, row, column, noise)
            kr, kg, kb, k0 = kr * gain, kg * gain, kb * gain, k0 + (kr + kg + kb) * offset
            for y in range(top, bottom):
                down = (f32(y) + f32(0.5)) / step_y - f32(row + 0.5)
                a, b = (
                    above[left] + down * (below[left] - above[left]),
                    above[right] + down * (below[right] - above[right]),
                )
                pixels = source[((y + int(s.now_top)) * int(s.now_width) + int(s.now_left) + start) * channels :]
                out = coverage[y * out_width + start :]
                for i in range(stop - start):
                    at = np.uint32(i * channels)
                    side = (
                        kr * f32(pixels[at])
                        + kg * f32(pixels[at + np.uint32(green)])
                        + kb * f32(pixels[at + np.uint32(blue)])
                        + k0
                    )
                    across = (f32(start + i) + f32(0.5)) / step_x - f32(column + 0.5)
                    value = a + across * (b - a) - f32(0.5) + f32(pull) * min(max(side, f32(-0.5)), f32(0.5))
                    out[i] = min(max(f32(128) + steepness * value, f32(0)), f32(255))
