"""Histograms of many rectangles: code each pixel once, then count. Rectangles are (left, top, right, bottom)."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import LANES, lane_sum, load, load_part, splat, sqrt, store

_GROUP = 16  # columns that share a coarse table
_TALLIES = 4  # neighbours mostly share a bin, and separate tallies keep their increments from queueing
_MAX_TABLE_ITEMS = 1 << 24


@inline
def _bin(value: float, low: np.float32, scale: np.float32, bins: int) -> np.int32:
    return np.int32(min(max((f32(value) - low) * scale, f32(0)), f32(bins - 1)))


@loop
def colour_codes(
    pixels: np.ndarray, rectangles: np.ndarray, low: float, span: float, bins: tuple[int, int, int], codes: np.ndarray
) -> None:
    """``codes`` is ``(H, W, 1)``, and is written within the rectangles only."""
    (reds, greens, blues), start, channels, width = bins, f32(low), pixels.shape[2], pixels.shape[1]
    red, green, blue = f32(reds / span), f32(greens / span), f32(blues / span)
    flat_pixels, flat_codes = pixels.reshape(-1), codes.reshape(-1)
    for k in range(len(rectangles)):
        left, count = rectangles[k, 0], rectangles[k, 2] - rectangles[k, 0]
        for y in range(rectangles[k, 1], rectangles[k, 3]):
            row, out = flat_pixels[(y * width + left) * channels :], flat_codes[y * width + left :]
            if channels == 3:  # a constant stride lets the loop vectorise
                for x in range(count):
                    code = _bin(row[3 * x], start, red, reds) * greens + _bin(row[3 * x + 1], start, green, greens)
                    out[x] = code * blues + _bin(row[3 * x + 2], start, blue, blues)
            else:
                for x in range(count):
                    code = _bin(row[x], start, red, reds) * greens + _bin(row[x], start, green, greens)
                    out[x] = code * blues + _bin(row[x], start, blue, blues)


@inline
def _uniform_code(
    nw: float, n: float, ne: float, w: float, centre: float, e: float, sw: float, s: float, se: float
) -> Any:
    """The count of neighbours on the unit circle that are no darker than the centre, or 9 if they are not one arc."""
    c = f32(centre)
    up, left, right, down = f32(n) - c, f32(w) - c, f32(e) - c, f32(s) - c
    side = f32(math.sqrt(2) - 1)  # a diagonal sample's bilinear weight on each side, over that on the corner
    b0, b1 = right >= 0, side * (up + right) >= c - f32(ne)
    b2, b3 = up >= 0, side * (up + left) >= c - f32(nw)
    b4, b5 = left >= 0, side * (down + left) >= c - f32(sw)
    b6, b7 = down >= 0, side * (down + right) >= c - f32(se)
    changes = (b0 ^ b1) + (b1 ^ b2) + (b2 ^ b3) + (b3 ^ b4) + (b4 ^ b5) + (b5 ^ b6) + (b6 ^ b7)
    return b0 + b1 + b2 + b3 + b4 + b5 + b6 + b7 if np.uint8(changes) <= 2 else 9


@loop
def _code_run(above: np.ndarray, row: np.ndarray, below: np.ndarray, centre: int, right: int, out: np.ndarray) -> None:
    """The rows start at the first item's left neighbour; ``centre`` and ``right`` are offsets from there."""
    n, ne, c, e, s, se = above[centre:], above[right:], row[centre:], row[right:], below[centre:], below[right:]
    for i in range(out.size):
        out[i] = _uniform_code(above[i], n[i], ne[i], row[i], c[i], e[i], below[i], s[i], se[i])


@kernel
def lbp_codes(pixels: np.ndarray, rectangles: np.ndarray, codes: np.ndarray) -> None:
    """``codes`` is ``(H, W, 3)``: each channel's code, plus 10 for green and 20 for blue. Borders replicate."""
    height, width, channels = pixels.shape
    lines, targets = pixels.reshape(height, -1), codes.reshape(height, -1)
    plain, offsets = np.empty(width * channels, np.uint8), np.empty(width * 3, np.uint8)
    for i in range(offsets.size):
        offsets[i] = 10 * (i % 3)
    for k in range(len(rectangles)):
        left, right = rectangles[k, 0] + 0, rectangles[k, 2] + 0  # the sums are 64-bit, like the other bounds
        inner_left = min(max(left, 1), right)
        inner_right = max(min(right, width - 1), inner_left)
        for y in range(rectangles[k, 1], rectangles[k, 3]):
            above, row, below = lines[max(y - 1, 0)], lines[y], lines[min(y + 1, height - 1)]
            for first, last in ((left, inner_left), (inner_left, inner_right), (inner_right, right)):
                if first < last:
                    before, after = max(first - 1, 0), min(first + 1, width - 1)
                    at, run = before * channels, plain[first * channels : last * channels]
                    _code_run(above[at:], row[at:], below[at:], first * channels - at, after * channels - at, run)
            run, out = plain[left * channels : right * channels], targets[y, 3 * left :]
            if channels == 3:
                for i in range(run.size):
                    out[i] = run[i] + offsets[i]
            else:
                for i in range(run.size):
                    out[3 * i], out[3 * i + 1], out[3 * i + 2] = run[i], run[i] + 10, run[i] + 20


@loop
def _normalise(counts: np.ndarray, total: int, histogram: np.ndarray) -> None:
    scale = f32(1 / max(total, 1))
    for b in range(histogram.size):
        histogram[b] = f32(counts[b]) * scale


@loop
def _count_each(codes: np.ndarray, rectangles: np.ndarray, tallies: np.ndarray, histograms: np.ndarray) -> None:
    lines, planes = codes.reshape(len(codes), -1), codes.shape[2]
    a, b, c, d = tallies[0], tallies[1], tallies[2], tallies[3]
    for k in range(len(rectangles)):
        left, top, right, bottom = rectangles[k, 0], rectangles[k, 1], rectangles[k, 2], rectangles[k, 3]
        for i in range(a.size):
            a[i] = b[i] = c[i] = d[i] = 0
        for y in range(top, bottom):
            run = lines[y, left * planes : right * planes]
            for i in range(run.size // _TALLIES):
                p, q, r, s = run[4 * i], run[4 * i + 1], run[4 * i + 2], run[4 * i + 3]
                a[p] += 1
                b[q] += 1
                c[r] += 1
                d[s] += 1
            for code in run[run.size // _TALLIES * _TALLIES :]:
                a[code] += 1
        for i in range(a.size):
            a[i] += b[i] + c[i] + d[i]
        _normalise(a, (right - left) * (bottom - top) * planes, histograms[k])


@loop
def _add_columns(columns: np.ndarray, groups: np.ndarray, left: int, right: int, sign: int, counts: np.ndarray) -> None:
    """Add ``sign`` times the tables of columns ``left:right``: whole groups, put right at each end."""
    bins, first, last = columns.shape[1], (left + _GROUP // 2) // _GROUP, (right + _GROUP // 2) // _GROUP
    for b in range(0, bins, LANES):
        total = splat(0)
        for group in range(first, last):
            total += load(groups, group * bins + b)
        for start, stop in ((left, first * _GROUP), (last * _GROUP, right)):
            for x in range(start, stop):
                total += load(columns, x * bins + b)
            for x in range(stop, start):
                total -= load(columns, x * bins + b)
        store(counts, b, load(counts, b) + total * sign)


@kernel
def count(codes: np.ndarray, rectangles: np.ndarray, histograms: np.ndarray) -> None:
    """Overlapping rectangles share one sweep down the rows, which keeps a running histogram of each column.

    A rectangle's counts are its columns' at its bottom less those at its top. Sparse ones are counted one by one.
    """
    height, width, planes = codes.shape
    number, bins = len(rectangles), -(-histograms.shape[1] // LANES) * LANES
    x0, y0, x1, y1, separate_cost, sweep_cost = width, height, 0, 0, 0, 0
    for k in range(number):
        left, top, right, bottom = rectangles[k, 0], rectangles[k, 1], rectangles[k, 2], rectangles[k, 3]
        if left < right:
            x0, y0, x1, y1 = min(x0, left), min(y0, top), max(x1, right), max(y1, bottom)
        separate_cost += (right - left) * (bottom - top) * planes
        sweep_cost += 2 * (_GROUP + (right - left) // _GROUP) * bins // LANES
    sweep_cost += (x1 - x0) * (3 * (y1 - y0) * planes + bins // 4)
    if x0 >= x1 or separate_cost <= sweep_cost or max(width, number) * bins > _MAX_TABLE_ITEMS:
        _count_each(codes, rectangles, np.empty((_TALLIES, bins), np.int32), histograms)
        return

    # Chain the top and bottom sides by row: side 2k is the top of rectangle k.
    first_side, next_side = np.full(height + 1, -1, np.int32), np.empty(2 * number, np.int32)
    for side in range(2 * number):
        y = rectangles[side // 2, 1 + 2 * (side % 2)]
        next_side[side], first_side[y] = first_side[y], side
    groups = np.zeros(((x1 - x0) // _GROUP + 1, bins), np.int32)
    columns, counts = np.zeros((len(groups) * _GROUP, bins), np.int32), np.zeros((number, bins), np.int32)
    last_code = np.uint16(bins - 1)
    for y in range(y0, y1 + 1):
        side = first_side[y]
        while side >= 0:
            left, right = rectangles[side // 2, 0] - x0, rectangles[side // 2, 2] - x0
            if left < right:
                _add_columns(columns, groups, left, right, 2 * (side % 2) - 1, counts[side // 2])
            side = next_side[side]
        if y < y1:
            _tally_row(codes[y, x0:x1], last_code, columns, groups)
    for k in range(number):
        area = (rectangles[k, 2] - rectangles[k, 0]) * (rectangles[k, 3] - rectangles[k, 1])
        _normalise(counts[k], area * planes, histograms[k])


@loop
def _tally_row(codes: np.ndarray, last_code: np.uint16, columns: np.ndarray, groups: np.ndarray) -> None:
    for plane in range(codes.shape[1]):
        for x in range(codes.shape[0]):
            code = min(codes[x, plane], last_code)  # pixels between the rectangles may never have been coded
            columns[x, code] += 1
            groups[x >> 4, code] += 1


@kernel
def bhattacharyya(histograms: np.ndarray, template: np.ndarray, sharpness: float, weights: np.ndarray) -> None:
    bins, roots = template.size, np.sqrt(template)
    for k in range(len(histograms)):
        products = splat(0.0)
        for b in range(0, bins, LANES):
            products += sqrt(load_part(histograms, k * bins + b, bins - b)) * load_part(roots, b, bins - b)
        weights[k] = np.exp(f32(sharpness) * (lane_sum(products) - f32(1)))
