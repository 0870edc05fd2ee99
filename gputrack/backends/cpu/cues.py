"""Interleaved cue maps from RGB intensity planes. The planes have a margin, so no loop meets a border."""

import math

import cv2
import numpy as np

from gputrack.backends import layouts
from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.layouts import CUE_CHANNELS, EDGE, GREY, ORIENTED_CHANNELS

_RED, _GREEN, _BLUE = (f32(share / 255) for share in layouts.LUMA)
_OUTER, _INNER, _FLOOR = f32(layouts.CELL_BLUR), f32(1 - 2 * layouts.CELL_BLUR), f32(layouts.CONTRAST_FLOOR)
_DIAGONAL = f32(math.sqrt(2))


@kernel
def _grey(planes: np.ndarray) -> np.ndarray:
    grey = np.empty(planes.shape[1:], f32)
    flat, red, green, blue = grey.ravel(), planes[0].ravel(), planes[1].ravel(), planes[2].ravel()
    for k in range(flat.size):
        flat[k] = _RED * red[k] + _GREEN * green[k] + _BLUE * blue[k]
    return grey


@kernel
def plain_cues(planes: np.ndarray, kinds: np.ndarray, maps: np.ndarray) -> None:
    """``maps`` is ``(h, w, len(kinds))`` and ``planes`` is ``(3 or more, h + 2, w + 2)``."""
    height, width, count = maps.shape
    grey, line = _grey(planes), np.empty(width, f32)
    for y in range(height):
        for cue in range(count):
            kind = kinds[cue]
            if kind == EDGE:
                _sobel_row(grey[y], grey[y + 1], grey[y + 2], line)
            source = line if kind == EDGE else grey[y + 1][1:] if kind == GREY else planes[kind, y + 1][1:]
            for x in range(width):
                maps[y, x, cue] = source[x]


@inline
def _sobel_row(above: np.ndarray, row: np.ndarray, below: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
        dx, dy = (
            falling + rising + f32(2) * (row[x + 2] - row[x]),
            falling - rising + f32(2) * (below[x + 1] - above[x + 1]),
        )
        out[x] = f32(0.25) * math.sqrt(dx * dx + dy * dy)


@inline
def _turn_gradients(grey: np.ndarray, y: int, axes: np.ndarray, along: np.ndarray, across: np.ndarray) -> None:
    above, row, below, a, b, c, d = grey[y - 1], grey[y], grey[y + 1], axes[0], axes[1], axes[2], axes[3]
    for x in range(along.size):
        dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
        along[x], across[x] = a * dx + b * dy, c * dx + d * dy


@inline
def _vote(
    us: np.ndarray, vs: np.ndarray, sign_u: float, sign_v: float, straight: np.ndarray, slant: np.ndarray
) -> None:
    """Split each gradient between the two nearest of eight directions, and keep what two of them get."""
    half = us.size // 2
    next_us, next_vs = us[half:], vs[half:]
    for x in range(half):
        u, v, p, q = sign_u * us[x], sign_v * vs[x], sign_u * next_us[x], sign_v * next_vs[x]
        straight[x] = max(u - abs(v), f32(0)) + max(p - abs(q), f32(0))
        slant[x] = _DIAGONAL * (max(min(u, v), f32(0)) + max(min(p, q), f32(0)))


@inline
def _add_rows(upper: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = upper[x + 1] + lower[x + 1]


@inline
def _halve(line: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = f32(0.25) * (line[2 * x] + line[2 * x + 1])


@kernel
def _pool(planes: np.ndarray, axes: np.ndarray, cells: np.ndarray) -> None:
    _, height, width = cells.shape
    grey, size = _grey(planes), 2 * width
    us, vs, lines = np.empty(2 * size, f32), np.empty(2 * size, f32), np.empty((2, size), f32)
    for y in range(height):
        top = 2 * y + 1
        _turn_gradients(grey, top, axes, us[:size], vs[:size])
        _turn_gradients(grey, top + 1, axes, us[size:], vs[size:])
        for quarter in range(4):
            u, v = (vs, us) if quarter % 2 else (us, vs)
            _vote(u, v, f32(1 if quarter < 2 else -1), f32(1 if quarter % 3 == 0 else -1), lines[0], lines[1])
            _halve(lines[0], cells[2 * quarter, y])
            _halve(lines[1], cells[2 * quarter + 1, y])
        for channel in range(3):
            plane = grey if channel == 0 else planes[2 * channel - 2]
            _add_rows(plane[top], plane[top + 1], lines[0])
            _halve(lines[0], cells[ORIENTED_CHANNELS + channel, y])
    flat = cells.reshape(CUE_CHANNELS, -1)
    for k in range(height * width):
        total = f32(0)
        for direction in range(8):
            total += flat[direction, k]
        flat[8, k] = total
    for k in range(height * width):
        flat[10, k], flat[11, k] = flat[10, k] * f32(1 / 255) - flat[9, k], flat[11, k] * f32(1 / 255) - flat[9, k]


@inline
def _blur(values: np.ndarray, step: int, out: np.ndarray) -> None:
    middle, after = values[step:], values[2 * step :]
    for k in range(after.size):
        out[k] = _OUTER * (values[k] + after[k]) + _INNER * middle[k]


@kernel
def _finish(cells: np.ndarray, contrast: np.ndarray, maps: np.ndarray) -> None:
    # Whole planes are blurred as flat arrays. What wraps around a row's end falls in the margin.
    width = cells.shape[2]
    flat, local = cells.reshape(CUE_CHANNELS, -1), contrast.ravel()[width + 1 :]
    size = flat.shape[1] - 2 * width - 2
    tall = np.empty(size + 2, f32)
    for k in range(size):
        local[k] = f32(1) / (local[k] + _FLOOR)
    for channel in range(CUE_CHANNELS):
        plane = flat[channel]
        _blur(plane, width, tall)
        _blur(tall, 1, plane)
        if channel < ORIENTED_CHANNELS:
            share = f32(1 if channel < 8 else 1 / 8)
            for k in range(size):
                plane[k] = math.sqrt(share * plane[k] * local[k])
    for y in range(maps.shape[0]):
        for x in range(maps.shape[1]):
            for channel in range(CUE_CHANNELS):
                maps[y, x, channel] = cells[channel, y, x]


def oriented_cues(planes: np.ndarray, axes: np.ndarray, cells: np.ndarray, maps: np.ndarray) -> None:
    """Oriented gradients, grey and chroma over cells of 2x2 pixels. The 2x2 matrix ``axes`` turns the gradients.

    ``maps`` is ``(h, w, 12)``, the scratch ``cells`` is ``(12, h + 2, w + 2)``, ``planes`` is ``(3, 2h + 6, 2w + 6)``.
    """
    _pool(planes, axes, cells)
    side = 2 * layouts.CONTRAST_RADIUS + 1
    _finish(cells, cv2.blur(cells[8], (side, side), borderType=cv2.BORDER_REPLICATE), maps)
