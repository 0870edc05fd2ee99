"""Interleaved cue maps from RGB intensity planes. The planes have a margin, so no loop meets a border."""

import math
from typing import Any

import numpy as np

from gputrack.backends import layouts
from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.squares import square_mean
from gputrack.backends.layouts import (
    AROUND_TARGET,
    BLUE_CHANNEL,
    COLOUR_LEVELS,
    CUE_CHANNELS,
    EDGE,
    GREY,
    GREY_CHANNEL,
    IN_TARGET,
    ODDS_CHANNEL,
    RED_CHANNEL,
    TARGET_ODDS,
)

_RED, _GREEN, _BLUE = (f32(share / 255) for share in layouts.LUMA)
_OUTER, _INNER, _FLOOR = f32(layouts.CELL_BLUR), f32(1 - 2 * layouts.CELL_BLUR), f32(layouts.CONTRAST_FLOOR)
_CHROMA_GAIN, _RARE = f32(layouts.CHROMA_GAIN), f32(layouts.RARE_COLOUR)
_TARGET, _SURROUND = f32(layouts.TARGET_RADIUS), f32(layouts.SURROUND_RADIUS)
_DIAGONAL, _CONTRAST_RADIUS = f32(math.sqrt(2)), layouts.CONTRAST_RADIUS


@kernel
def _grey(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    """From the start of each of the first three planes."""
    grey = np.empty((height, width), f32)
    flat, red, green, blue = grey.ravel(), planes[0].ravel(), planes[1].ravel(), planes[2].ravel()
    for k in range(flat.size):
        flat[k] = _RED * red[k] + _GREEN * green[k] + _BLUE * blue[k]
    return grey


@kernel
def plain_cues(planes: np.ndarray, kinds: np.ndarray, maps: np.ndarray) -> None:
    """``maps`` is ``(h, w, len(kinds))`` and ``planes`` is ``(3 or more, h + 2, w + 2)``."""
    height, width, count = maps.shape
    grey, line = _grey(planes, height + 2, width + 2), np.empty(width, f32)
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
def _turn_gradients(grey: np.ndarray, y: int, search: Any, along: np.ndarray, across: np.ndarray) -> None:
    above, row, below = grey[y - 1], grey[y], grey[y + 1]
    along_x, along_y, across_x, across_y = search.along_x, search.along_y, search.across_x, search.across_y
    for x in range(along.size):
        dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
        along[x], across[x] = along_x * dx + along_y * dy, across_x * dx + across_y * dy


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
def _pool(planes: np.ndarray, search: Any, cells: np.ndarray) -> None:
    _, height, width = cells.shape
    grey, size = _grey(planes, 2 * height + 2, 2 * width + 2), 2 * width
    red, blue = planes[0, : grey.size].reshape(grey.shape), planes[2, : grey.size].reshape(grey.shape)
    us, vs, lines = np.empty(2 * size, f32), np.empty(2 * size, f32), np.empty((2, size), f32)
    for y in range(height):
        top = 2 * y + 1
        _turn_gradients(grey, top, search, us[:size], vs[:size])
        _turn_gradients(grey, top + 1, search, us[size:], vs[size:])
        for quarter in range(4):
            u, v = (vs, us) if quarter % 2 else (us, vs)
            _vote(u, v, f32(1 if quarter < 2 else -1), f32(1 if quarter % 3 == 0 else -1), lines[0], lines[1])
            _halve(lines[0], cells[2 * quarter, y])
            _halve(lines[1], cells[2 * quarter + 1, y])
        for channel, plane in ((GREY_CHANNEL, grey), (RED_CHANNEL, red), (BLUE_CHANNEL, blue)):
            _add_rows(plane[top], plane[top + 1], lines[0])
            _halve(lines[0], cells[channel, y])
    flat = cells.reshape(CUE_CHANNELS, -1)
    for k in range(height * width):
        total = f32(0)
        for direction in range(8):
            total += flat[direction, k]
        flat[ODDS_CHANNEL, k] = total  # the contrast, until the odds take its place
    for chroma in (flat[RED_CHANNEL], flat[BLUE_CHANNEL]):
        for k in range(height * width):
            chroma[k] = chroma[k] * f32(1 / 255) - flat[GREY_CHANNEL, k]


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
    codes, grey, red, blue = np.empty(size, np.uint32), flat[GREY_CHANNEL], flat[RED_CHANNEL], flat[BLUE_CHANNEL]
    for k in range(size):
        codes[k] = _colour_code(grey[k], red[k], blue[k])
    for k in range(size):
        flat[ODDS_CHANNEL, k] = odds[codes[k]]
    for y in range(maps.shape[0]):
        for x in range(maps.shape[1]):
            for channel in range(CUE_CHANNELS):
                maps[y, x, channel] = cells[channel, y, x]


@kernel
def oriented_cues(
    searches: np.ndarray, planes: np.ndarray, colours: np.ndarray, cells: np.ndarray, maps: np.ndarray
) -> None:
    """Gradients turned to the box's axes, colours' odds, grey and chroma, over cells of 2x2 pixels.

    For maps of r rows and c columns, each of the three ``planes`` starts with ``(2r + 6, 2c + 6)`` pixels. ``maps`` is
    ``(N, cells, 12)``, and so is the scratch ``cells``, with room for a margin of one.
    """
    for n in range(len(searches)):
        rows, columns = searches[n].rows, searches[n].columns
        pooled = cells[n, : (rows + 2) * (columns + 2)].reshape(CUE_CHANNELS, rows + 2, columns + 2)
        contrast = np.empty((rows + 2, columns + 2), f32)
        _pool(planes[n], searches[n], pooled)
        square_mean(pooled[ODDS_CHANNEL], _CONTRAST_RADIUS, contrast)
        _finish(pooled, contrast, colours[n, TARGET_ODDS], maps[n, : rows * columns].reshape(rows, columns, -1))


@kernel
def learn_colours(
    searches: np.ndarray, maps: np.ndarray, poses: np.ndarray, context: float, rates: np.ndarray, colours: np.ndarray
) -> None:
    """Move the colours' shares towards those at each object's first pose. A patch is ``context`` times its box."""
    for n in range(len(searches)):
        _learn_colours(searches[n], maps[n], poses[n, 0], context, rates[n], colours[n])


@kernel
def _learn_colours(search: Any, maps: np.ndarray, pose: Any, context: float, rate: float, colours: np.ndarray) -> None:
    height, width, counts = search.rows, search.columns, np.zeros((2, colours.shape[1]), f32)
    cos, sin = math.cos(search.angle + pose.angle), math.sin(search.angle + pose.angle)
    per_u, per_v = f32(2 * context) / search.width, f32(2 * context) / search.height
    for y in range(height):
        dy = (f32(y) - f32(0.5) * f32(height - 1)) / search.unit_y - pose.y
        for x in range(y % 2, width, 2):  # the cells are blurred, so a chequerboard of them is enough
            dx = (f32(x) - f32(0.5) * f32(width - 1)) / search.unit_x - pose.x
            u, v = per_u * (cos * dx + sin * dy), per_v * (cos * dy - sin * dx)
            inside, at = u * u + v * v < _TARGET * _TARGET, y * width + x
            if inside or 1 < max(abs(u), abs(v)) < _SURROUND:
                code = _colour_code(maps[at, GREY_CHANNEL], maps[at, RED_CHANNEL], maps[at, BLUE_CHANNEL])
                counts[IN_TARGET if inside else AROUND_TARGET, code] += 1
    for side in (IN_TARGET, AROUND_TARGET):
        total, shares, counted = f32(0), colours[side], counts[side]
        for code in range(shares.size):
            total += counted[code]
        for code in range(shares.size):
            shares[code] += f32(rate) * (counted[code] / max(total, f32(1)) - shares[code])
    target, around, odds = colours[IN_TARGET], colours[AROUND_TARGET], colours[TARGET_ODDS]
    for code in range(odds.size):
        odds[code] = (target[code] + _RARE) / (target[code] + around[code] + f32(3) * _RARE)
