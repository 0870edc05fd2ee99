"""The steps of pyramidal Lucas-Kanade flow. Arrays are planes ``(P, H, W)``; a flow is its x and y planes."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import LANES, bilinear, lane_numbers, load_part, store_part, to_floats, where, window


@kernel
def halve(planes: np.ndarray, result: np.ndarray) -> None:
    """Binomial weights 1, 3, 3, 1 on each axis."""
    count, height, width = planes.shape
    line = np.empty(width + 3, f32)
    for plane in range(count):
        for y in range(result.shape[1]):
            a, b = planes[plane, max(2 * y - 1, 0)], planes[plane, 2 * y]
            c, d = planes[plane, min(2 * y + 1, height - 1)], planes[plane, min(2 * y + 2, height - 1)]
            for x in range(width):
                line[x + 1] = (a[x] + d[x]) + f32(3) * (b[x] + c[x])
            line[0], line[width + 1], line[width + 2] = line[1], line[width], line[width]
            out = result[plane, y]
            for x in range(out.size):
                out[x] = ((line[2 * x] + line[2 * x + 3]) + f32(3) * (line[2 * x + 1] + line[2 * x + 2])) * f32(1 / 64)


@kernel
def double(coarse: np.ndarray, flow: np.ndarray) -> None:
    """A flow at twice the resolution, and so twice the length."""
    _, height, width = coarse.shape
    line = np.empty(width + 2, f32)
    for plane in range(2):
        for y in range(flow.shape[1]):
            near, far = coarse[plane, y // 2], coarse[plane, min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)]
            for x in range(width):
                line[x + 1] = f32(3 / 8) * near[x] + f32(1 / 8) * far[x]
            line[0], line[width + 1] = line[1], line[width]
            out = flow[plane, y]
            for x in range(out.size // 2):
                out[2 * x], out[2 * x + 1] = f32(3) * line[x + 1] + line[x], f32(3) * line[x + 1] + line[x + 2]
            if out.size % 2:
                out[-1] = f32(3) * line[width] + line[width - 1]


@inline
def _across(planes: np.ndarray, at: int, x: int, width: int) -> Any:
    """Right neighbour less left neighbour, with replicated borders."""
    centre = load_part(planes, at, width - x)
    left = load_part(planes, at - 1, width - x) if x else where(lane_numbers() > 0, window(centre, centre, 15), centre)
    return where(lane_numbers() < width - x - 1, load_part(planes, at + 1, width - x - 1), centre) - left


@loop
def linearise(pair: np.ndarray, flow: np.ndarray, robustness: float, terms: np.ndarray) -> None:
    """Each pixel's share of the normal equations (5 planes), and then the flow itself."""
    _, height, width = pair.shape
    size = height * width
    for y in range(height):
        up, down = min(y, 1) * width, min(height - 1 - y, 1) * width
        for x in range(0, width, LANES):
            at, n = y * width + x, width - x
            u, v = load_part(flow, at, n), load_part(flow, size + at, n)
            to_x, to_y = to_floats(lane_numbers() + x) + u, v + y
            error = bilinear(pair, size, height, width, to_x, to_y) - load_part(pair, at, n)
            dx = 0.5 * _across(pair, at, x, width)
            dy = 0.5 * (load_part(pair, at + down, n) - load_part(pair, at - up, n))
            inside = (to_x >= -0.5) & (to_x <= width - 0.5) & (to_y >= -0.5) & (to_y <= height - 0.5)
            weight = where(inside, 1 / (1 + robustness * (dx * dx + dy * dy + error * error)), 0)
            target = weight * (dx * u + dy * v - error)
            for k, term in enumerate(
                (weight * dx * dx, weight * dx * dy, weight * dy * dy, dx * target, dy * target, u, v)
            ):
                store_part(terms, k * size + at, n, term)


@loop
def solve(means: np.ndarray, smoothness: float, flow: np.ndarray) -> None:
    """Solve each window's equations, with a pull towards the window's mean flow."""
    size = flow.size // 2
    for at in range(0, size, LANES):
        n = size - at
        xx, xy = load_part(means, at, n) + smoothness, load_part(means, size + at, n)
        yy = load_part(means, 2 * size + at, n) + smoothness
        p = load_part(means, 3 * size + at, n) + smoothness * load_part(means, 5 * size + at, n)
        q = load_part(means, 4 * size + at, n) + smoothness * load_part(means, 6 * size + at, n)
        inverse = 1 / (xx * yy - xy * xy)
        store_part(flow, at, n, (yy * p - xy * q) * inverse)
        store_part(flow, size + at, n, (xx * q - xy * p) * inverse)


@loop
def warp(planes: np.ndarray, flow: np.ndarray, result: np.ndarray) -> None:
    count, height, width = planes.shape
    size = height * width
    for y in range(height):
        for x in range(0, width, LANES):
            at, n = y * width + x, width - x
            to_x, to_y = to_floats(lane_numbers() + x) + load_part(flow, at, n), load_part(flow, size + at, n) + y
            poison = 0 * to_x + 0 * to_y  # NaN where the flow is not finite, for the caller to notice
            for plane in range(count):
                value = bilinear(planes, plane * size, height, width, to_x, to_y)
                store_part(result, plane * size + at, n, value + poison)
