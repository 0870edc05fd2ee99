"""Interleaved cue maps from RGB intensity planes. The planes have a margin, so no loop meets a border."""

import math
from typing import Any

import cv2
import numpy as np

from gputrack.backends import layouts
from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.layouts import COLOUR_LEVELS, CUE_CHANNELS, EDGE, GREY, GREY_CHANNEL, ODDS_CHANNEL

_RED, _GREEN, _BLUE = (f32(share / 255) for share in layouts.LUMA)
_OUTER, _INNER, _FLOOR = f32(layouts.CELL_BLUR), f32(1 - 2 * layouts.CELL_BLUR), f32(layouts.CONTRAST_FLOOR)
_CHROMA_GAIN, _RARE = f32(layouts.CHROMA_GAIN), f32(layouts.RARE_COLOUR)
_TARGET, _SURROUND = f32(layouts.TARGET_RADIUS), f32(layouts.SURROUND_RADIUS)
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
            _halve(lines[0], cells[GREY_CHANNEL + channel, y])
    flat = cells.reshape(CUE_CHANNELS, -1)
    for k in range(height * width):
        total = f32(0)
        for direction in range(8):
            total += flat[direction, k]
        flat[ODDS_CHANNEL, k] = total  # the contrast, until the odds take its place
    for k in range(height * width):
        flat[10, k], flat[11, k] = flat[10, k] * f32(1 / 255) - flat[9, k], flat[11, k] * f32(1 / 255) - flat[9, k]


@inline
def _blur(values: np.ndarray, step: int, out: np.ndarray) -> None:
    middle, after = values[step:], values[2 * step :]
    for k in range(after.size):
        out[k] = _OUTER * (values[k] + after[k]) + _INNER * middle[k]


@inline
def _level(value: Any) -> np.int32:
    return np.int32(min(max(value, f32(0)), f32(COLOUR_LEVELS - 1)))


@inline
def _colour_code(grey: float, red: float, blue: float) -> int:
    middle = f32(COLOUR_LEVELS // 2 + 0.5)
    code = _level(grey * f32(COLOUR_LEVELS)) * COLOUR_LEVELS + _level(red * _CHROMA_GAIN + middle)
    return code * COLOUR_LEVELS + _level(blue * _CHROMA_GAIN + middle)


@kernel
def _finish(cells: np.ndarray, contrast: np.ndarray, odds: np.ndarray, maps: np.ndarray) -> None:
    # Whole planes are blurred as flat arrays. What wraps around a row's end falls in the margin.
    width = cells.shape[2]
    flat, local = cells.reshape(CUE_CHANNELS, -1), contrast.ravel()[width + 1 :]
    size = flat.shape[1] - 2 * width - 2
    tall = np.empty(size + 2, f32)
    for k in range(size):
        local[k] = f32(1) / (local[k] + _FLOOR)
    for channel in range(CUE_CHANNELS):
        if channel == ODDS_CHANNEL:
            continue
        plane = flat[channel]
        _blur(plane, width, tall)
        _blur(tall, 1, plane)
        if channel < ODDS_CHANNEL:
            for k in range(size):
                plane[k] = math.sqrt(plane[k] * local[k])
    codes, grey, red, blue = np.empty(size, np.uint32), flat[9], flat[10], flat[11]
    for k in range(size):
        codes[k] = _colour_code(grey[k], red[k], blue[k])
    for k in range(size):
        flat[ODDS_CHANNEL, k] = odds[codes[k]]
    for y in range(maps.shape[0]):
        for x in range(maps.shape[1]):
            for channel in range(CUE_CHANNELS):
                maps[y, x, channel] = cells[channel, y, x]


def oriented_cues(planes: np.ndarray, axes: np.ndarray, odds: np.ndarray, cells: np.ndarray, maps: np.ndarray) -> None:
    """Gradients turned by the 2x2 matrix ``axes``, colours' odds, grey and chroma, over cells of 2x2 pixels.

    ``maps`` is ``(h, w, 12)``, the scratch ``cells`` is ``(12, h + 2, w + 2)``, ``planes`` is ``(3, 2h + 6, 2w + 6)``.
    """
    _pool(planes, axes, cells)
    side = 2 * layouts.CONTRAST_RADIUS + 1
    _finish(cells, cv2.blur(cells[ODDS_CHANNEL], (side, side), borderType=cv2.BORDER_REPLICATE), odds, maps)


@kernel
def learn_colours(
    maps: np.ndarray, stance: np.ndarray, pose: np.ndarray, context: float, rate: float, colours: np.ndarray
) -> None:
    """Move the colours' shares towards those at ``pose``. The stance's patch is ``context`` times the target's box."""
    (height, width, _), counts = maps.shape, np.zeros((2, colours.shape[1]), f32)
    cos, sin = math.cos(stance[4] + pose[3]), math.sin(stance[4] + pose[3])
    per_u, per_v = f32(2 * context) / stance[2], f32(2 * context) / stance[3]
    for y in range(height):
        dy = (f32(y) - f32(0.5) * f32(height - 1)) / stance[1] - pose[1]
        for x in range(y % 2, width, 2):  # the cells are blurred, so a chequerboard of them is enough
            dx = (f32(x) - f32(0.5) * f32(width - 1)) / stance[0] - pose[0]
            u, v = per_u * (cos * dx + sin * dy), per_v * (cos * dy - sin * dx)
            inside = u * u + v * v < _TARGET * _TARGET
            if inside or 1 < max(abs(u), abs(v)) < _SURROUND:
                counts[0 if inside else 1, _colour_code(maps[y, x, 9], maps[y, x, 10], maps[y, x, 11])] += 1
    for side in range(2):
        total, shares, counted = f32(0), colours[side], counts[side]
        for code in range(shares.size):
            total += counted[code]
        for code in range(shares.size):
            shares[code] += f32(rate) * (counted[code] / max(total, f32(1)) - shares[code])
    target, around, odds = colours[0], colours[1], colours[2]
    for code in range(odds.size):
        odds[code] = (target[code] + _RARE) / (target[code] + around[code] + f32(3) * _RARE)
