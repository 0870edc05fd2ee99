"""Each object's working mask brought to the frame's resolution, with its edge moved onto the frame's own.

A cell is the square between four working pixels' centres. Only the cells that the edge crosses read the frame.
"""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.simd import LANES, lane_bits, load, lowest_bit
from gputrack.backends.planes import BY_FORCE, EDGE_NOISE, EDGE_PULL


@inline
def _colour_axis(mask: np.ndarray, rgb: np.ndarray, row: int, column: int) -> Any:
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
    scale = f32(1) / (square + f32(EDGE_NOISE**2))
    return r * scale, g * scale, b * scale, -(r * r_out + g * g_out + b * b_out + f32(0.5) * square) * scale


@inline
def _first_pixel(cell: int, length: int, side: int) -> int:
    """The first of a window's ``length`` pixels whose centre lies in or past a cell."""
    return min(max((2 * cell + 1) * length + side - 1, 0) // (2 * side), length)


@inline
def _fill_cell(
    view: Any,
    source: np.ndarray,
    rgb: np.ndarray,
    mask: np.ndarray,
    row: int,
    column: int,
    rows: tuple,
    columns: tuple,
    corner: tuple,
    coverage: np.ndarray,
) -> None:
    """Cover the window's pixels in one cell on the edge. ``coverage`` starts at the window's pixel ``corner``."""
    side, channels = len(mask), view.channels
    above, below = mask[max(row, 0)], mask[min(row + 1, side - 1)]
    left, right = np.uint32(max(column, 0)), np.uint32(min(column + 1, side - 1))
    red, green, blue, constant = _colour_axis(mask, rgb, row, column)
    constant += (red + green + blue) * view.offset
    red, green, blue = red * view.gain, green * view.gain, blue * view.gain
    steepness = f32(255) * max(f32(0.5) * (view.step_x + view.step_y), f32(1))
    per_x, per_y = f32(1) / view.step_x, f32(1) / view.step_y
    for y in range(rows[0], rows[1]):
        down = (f32(y) + f32(0.5)) * per_y - (f32(row) + f32(0.5))
        at_left = above[left] + down * (below[left] - above[left])
        at_right = above[right] + down * (below[right] - above[right])
        line = view.start + (y + int(view.top)) * view.stride + int(view.left) * channels
        for x in range(columns[0], columns[1]):
            at = line + x * channels
            along = red * f32(source[np.uint64(at)]) + constant
            along += green * f32(source[np.uint64(at + channels // 2)]) + blue * f32(
                source[np.uint64(at + channels - 1)]
            )
            across = (f32(x) + f32(0.5)) * per_x - (f32(column) + f32(0.5))
            value = at_left + across * (at_right - at_left) + f32(EDGE_PULL) * min(max(along, f32(-0.5)), f32(0.5))
            covered = min(max(f32(128) + steepness * (value - f32(0.5)), f32(0)), f32(255))
            coverage[np.uint64(y - corner[1]), np.uint64(x - corner[0])] = covered


@inline
def _inside_bits(mask: np.ndarray, y: int, x: int) -> int:
    """A bit for each of 17 pixels from ``x - 1``, set if it is in the mask. Borders replicate."""
    side = len(mask)
    y = min(max(y, 0), side - 1)
    before = int(mask[y, min(max(x - 1, 0), side - 1)] > 0.5)
    return (lane_bits(load(mask, y * side + x) > 0.5) if x < side else before) << 1 | before


@kernel
def _refine(
    s: Any, m: Any, view: Any, source: np.ndarray, rgb: np.ndarray, mask: np.ndarray, extent: Any, coverage: np.ndarray
) -> None:
    side = len(mask)
    extent.start, extent.strength, extent.id = s.coverage_start, BY_FORCE, s.id
    # Cell k - 1 starts at starts[k].
    starts = np.array([_first_pixel(cell, s.width, side) for cell in range(-1, side + 1)])
    left, top = starts[m.mask_left], _first_pixel(m.mask_top - 1, s.height, side)
    width = starts[m.mask_right + 1] - left if m.mask_count else 0
    height = _first_pixel(m.mask_bottom, s.height, side) - top if m.mask_count else 0
    extent.left, extent.top = s.left + left, s.top + top
    extent.right, extent.bottom = extent.left + width, extent.top + height
    own = coverage[s.coverage_start : s.coverage_start + width * height].reshape(height, width)
    own[:] = 0
    for row in range(m.mask_top - 1, m.mask_bottom):
        rows = _first_pixel(row, s.height, side), _first_pixel(row + 1, s.height, side)
        for x in range(m.mask_left // LANES * LANES, m.mask_right + 1 if rows[0] < rows[1] else 0, LANES):
            above, below = _inside_bits(mask, row, x), _inside_bits(mask, row + 1, x)
            cells = 2**LANES - 1 if x < side else 1
            inside = above & below & (above & below) >> 1 & cells
            edge = ((above | below) | (above | below) >> 1) & cells & ~inside
            while inside:
                first = lowest_bit(inside)
                stop = first + lowest_bit(~(inside >> first))
                inside &= -1 << stop
                for y in range(rows[0], rows[1]):
                    line = own[y - top, starts[x + first] - left : starts[x + stop] - left]
                    for at in range(line.size):
                        line[at] = 255
            while edge:
                cell = x + lowest_bit(edge)
                edge &= edge - 1
                if starts[cell] < starts[cell + 1]:
                    columns = starts[cell], starts[cell + 1]
                    _fill_cell(view, source, rgb, mask, row, cell - 1, rows, columns, (left, top), own)


@kernel
def refine(
    settings: np.ndarray,
    measures: np.ndarray,
    views: np.ndarray,
    source: np.ndarray,
    rgb: np.ndarray,
    mask: np.ndarray,
    extents: np.ndarray,
    coverage: np.ndarray,
) -> None:
    """Write each object's uint8 ``coverage`` within a cell of its mask's bounds, and that extent."""
    for n in range(len(mask)):
        _refine(settings[n], measures[n], views[n], source, rgb[n], mask[n], extents[n], coverage)
