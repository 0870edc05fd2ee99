"""Reductions over the pixels where ``low <= selector < high``."""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel
from gputrack.backends.cpu.simd import LANES, any_lane, lane_numbers, load, load_part, store, to_floats, where

_LOWEST_KEY, _KEYS = (127 - 6) * 16, 256  # 16 bins to the octave, from 2⁻⁶ to 2¹⁰


@kernel
def summarise(selector: np.ndarray, low: float, high: float, planes: np.ndarray, result: np.ndarray) -> None:
    """Their count, mean x and y, and bounds (left, top, right, bottom), and then the mean of each plane."""
    height, width = selector.shape
    sums, columns = np.zeros((2 + len(planes), LANES), f32), np.zeros(width + LANES, f32)
    top, bottom = height, 0
    for y in range(height):
        for x in range(0, width, LANES):
            values, n = load_part(selector, y * width + x, width - x), width - x
            chosen = (values >= low) & (values < high) & (lane_numbers() < n)
            if any_lane(chosen):
                top, bottom = min(top, y), y + 1
                store(columns, x, load(columns, x) + where(chosen, 1, 0))
                store(sums, 0, load(sums, 0) + where(chosen, to_floats(lane_numbers() + x), 0))
                store(sums, LANES, load(sums, LANES) + where(chosen, y, 0))
                for k in range(len(planes)):
                    plane = where(chosen, load_part(planes, k * selector.size + y * width + x, n), 0)
                    store(sums, (2 + k) * LANES, load(sums, (2 + k) * LANES) + plane)
    count, left, right = f32(0), width, 0
    for x in range(width):
        if columns[x]:
            count, left, right = count + columns[x], min(left, x), x + 1
    result[0], result[3], result[4], result[5], result[6] = count, left, top, right, bottom
    for k in range(len(sums)):
        total = f32(0)
        for value in sums[k]:
            total += value
        result[k + 1 if k < 2 else k + 5] = total / max(count, f32(1))


@kernel
def median(selector: np.ndarray, low: float, high: float, plane: np.ndarray, result: np.ndarray) -> None:
    """The median of positive values, to within 3%, from every other row and column."""
    counts, bits, total = np.zeros(_KEYS, np.int32), plane.view(np.int32), 0
    for y in range(0, plane.shape[0], 2):
        for x in range(0, plane.shape[1], 2):
            if f32(low) <= selector[y, x] < f32(high):
                counts[np.uint32(min(max((bits[y, x] >> 19) - _LOWEST_KEY, 0), _KEYS - 1))] += 1
                total += 1
    key, seen = 0, counts[0]
    while 2 * seen < total:
        key += 1
        seen += counts[key]
    result.view(np.int32)[0] = (key + _LOWEST_KEY << 19) + (1 << 18)


@kernel
def fit_affine(
    selector: np.ndarray, low: float, flow: np.ndarray, stride: int, rounds: int, result: np.ndarray
) -> None:
    """The affine flow (u0, ux, uy, v0, vx, vy) about the centre that most of a grid of those pixels follow."""
    height, width = selector.shape
    points, count = np.empty((4, (height // stride + 1) * (width // stride + 1)), f32), 0
    for y in range(stride // 2, height, stride):
        for x in range(stride // 2, width, stride):
            if selector[y, x] >= low:
                points[0, count], points[1, count] = x - width / 2, y - height / 2
                points[2, count], points[3, count] = flow[0, y, x], flow[1, y, x]
                count += 1
    u0 = ux = uy = v0 = vx = vy = f32(0)
    for round_ in range(rounds):
        s = sx = sy = sxx = sxy = syy = su = sux = suy = sv = svx = svy = f32(0)
        doubt = f32(min(round_, 1))
        for i in range(count):
            x, y, u, v = points[0, i], points[1, i], points[2, i], points[3, i]
            w = f32(1) / (f32(0.25) + doubt * ((u0 + ux * x + uy * y - u) ** 2 + (v0 + vx * x + vy * y - v) ** 2))
            s, sx, sy, sxx, sxy, syy = s + w, sx + w * x, sy + w * y, sxx + w * x * x, sxy + w * x * y, syy + w * y * y
            su, sux, suy = su + w * u, sux + w * u * x, suy + w * u * y
            sv, svx, svy = sv + w * v, svx + w * v * x, svy + w * v * y
        # Centred moments part the offset from the slopes, which leaves a 2x2 system.
        scale = f32(1) / (s + f32(1e-6))
        mx, my, mu, mv = sx * scale, sy * scale, su * scale, sv * scale
        a, b, c = sxx * scale - mx * mx + f32(1), sxy * scale - mx * my, syy * scale - my * my + f32(1)
        inverse = f32(1) / (a * c - b * b)
        p, q, r, t = sux * scale - mu * mx, suy * scale - mu * my, svx * scale - mv * mx, svy * scale - mv * my
        ux, uy = (c * p - b * q) * inverse, (a * q - b * p) * inverse
        vx, vy = (c * r - b * t) * inverse, (a * t - b * r) * inverse
        u0, v0 = mu - ux * mx - uy * my, mv - vx * mx - vy * my
    result[0], result[1], result[2], result[3], result[4], result[5] = u0, ux, uy, v0, vx, vy
