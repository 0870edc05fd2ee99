"""The steps of pyramidal Lucas-Kanade flow. Pictures are ``(N, H, W)``, and flows ``(N, 2, H, W)``: x and then y."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    bilinear,
    first_lane,
    lane_bits,
    lane_numbers,
    load,
    load_part,
    splat,
    store,
    store_part,
    to_floats,
    where,
    window,
)
from gputrack.backends.layouts import FLOW_RADIUS, FLOW_ROBUSTNESS
from gputrack.threads import in_parts, parts_worth

_NEARBY_ROWS = 4
_WINDOW = 2 * FLOW_RADIUS + 1
_TERMS = 5  # of the normal equations: xx, xy, yy and the two right-hand sides


@kernel
def _halve(planes: np.ndarray, result: np.ndarray) -> None:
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
def halve(first: np.ndarray, second: np.ndarray, half_first: np.ndarray, half_second: np.ndarray) -> None:
    _halve(first, half_first)
    _halve(second, half_second)


@kernel
def _double(coarse: np.ndarray, flow: np.ndarray) -> None:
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
def _across(picture: np.ndarray, at: int, x: int, width: int) -> Any:
    """Right neighbour less left neighbour, with replicated borders."""
    if 0 < x < width - LANES:
        return load(picture, at + 1) - load(picture, at - 1)
    centre, count = load_part(picture, at, width - x), width - x
    left = load_part(picture, at - 1, count) if x else where(lane_numbers() > 0, window(centre, centre, 15), centre)
    right = load(picture, at + 1) if count > LANES else window(centre, centre, 1)
    return where(lane_numbers() < count - 1, right, centre) - left


@inline
def _terms(first: np.ndarray, second: np.ndarray, flow: np.ndarray, y: int, x: int, smoothness: float) -> Any:
    """16 pixels' shares of the normal equations."""
    height, width = first.shape
    at, count = y * width + x, width - x
    u, v = load_part(flow, at, count), load_part(flow, first.size + at, count)
    to_x, to_y = to_floats(lane_numbers() + x) + u, v + y
    error = bilinear(second, 0, height, width, to_x, to_y) - load_part(first, at, count)
    above, below = at - min(y, 1) * width, at + min(height - 1 - y, 1) * width
    dx = 0.5 * _across(first, at, x, width)
    dy = 0.5 * (load_part(first, below, count) - load_part(first, above, count))
    inside = (to_x >= -0.5) & (to_x <= width - 0.5) & (to_y >= -0.5) & (to_y <= height - 0.5)
    weight = where(inside, 1 / (1 + FLOW_ROBUSTNESS * (dx * dx + dy * dy + error * error)), 0)
    target = weight * (dx * u + dy * v - error)
    # The pull towards the window's mean flow is linear, so it can join the right-hand side here.
    return (
        weight * dx * dx,
        weight * dx * dy,
        weight * dy * dy,
        dx * target + smoothness * u,
        dy * target + smoothness * v,
    )


@inline
def _window_sum(columns: np.ndarray, at: int) -> Any:
    total = load(columns, at)
    for k in range(1, FLOW_RADIUS + 1):
        total += load(columns, at - k) + load(columns, at + k)
    return total


@inline
def _solve_row(columns: np.ndarray, y: int, smoothness: float, flow: np.ndarray) -> None:
    """``columns`` has each term's sums down the window, after a margin."""
    (_, height, width), stride, pull = flow.shape, columns.shape[1], f32(_WINDOW**2) * smoothness
    for x in range(0, width, LANES):
        at = LANES + x
        xx, xy = _window_sum(columns, at) + pull, _window_sum(columns, stride + at)
        yy = _window_sum(columns, 2 * stride + at) + pull
        p, q = _window_sum(columns, 3 * stride + at), _window_sum(columns, 4 * stride + at)
        inverse = 1 / (xx * yy - xy * xy)
        store_part(flow, y * width + x, width - x, (yy * p - xy * q) * inverse)
        store_part(flow, (height + y) * width + x, width - x, (xx * q - xy * p) * inverse)


@loop
def _iterate(
    first: np.ndarray, second: np.ndarray, smoothness: float, recent: np.ndarray, columns: np.ndarray, flow: np.ndarray
) -> None:
    """One sweep down the picture, in place. A row is solved a turn late, so that its loads wait on no fresh store."""
    height, width = first.shape
    stride, kept_rows = columns.shape[2], _WINDOW - 1
    for turn in range(height + _WINDOW - 1):
        y, sums = min(max(turn - FLOW_RADIUS, 0), height - 1), columns[turn % 2]
        for x in range(0, width, LANES):
            terms = _terms(first, second, flow, y, x, smoothness)
            for term in range(_TERMS):
                total, at = terms[term], (x * _TERMS + term * LANES) * kept_rows
                for row in range(kept_rows):
                    total += load(recent, at + row * LANES)
                store(recent, at + turn % kept_rows * LANES, terms[term])
                store(sums, term * stride + LANES + x, total)
        for term in range(_TERMS):
            for k in range(FLOW_RADIUS):
                sums[term, LANES - 1 - k] = sums[term, LANES]
                sums[term, LANES + width + k] = sums[term, LANES + width - 1]
        if turn >= _WINDOW:
            _solve_row(columns[1 - turn % 2], turn - _WINDOW, smoothness, flow)
    _solve_row(sums, height - 1, smoothness, flow)


@kernel
def solve_level(
    first: np.ndarray, second: np.ndarray, coarse: np.ndarray, iterations: int, smoothness: float, flow: np.ndarray
) -> None:
    """Start from the ``coarse`` flow, which has half the resolution, and improve on it."""
    padded = -(-first.shape[2] // LANES) * LANES
    recent, columns = aligned((_WINDOW - 1) * _TERMS * padded), aligned(2 * _TERMS * (padded + 2 * LANES))
    recent[:] = columns[:] = 0
    for n in range(len(first)):
        _double(coarse[n], flow[n])
        for _ in range(iterations):
            _iterate(first[n], second[n], f32(smoothness), recent, columns.reshape(2, _TERMS, -1), flow[n])


@inline
def _blend_nearby(planes: np.ndarray, corner: int, width: int, across: Any, down: Any) -> Any:
    """Sample 16 points that lie ``across``, up to 2, and ``down`` from 16 neighbours, with whole vectors' loads."""
    left, right = max(1 - across, 0), max(across - 1, 0)
    middle, total = 1 - left - right, splat(f32(0))
    for row in range(_NEARBY_ROWS):
        at = corner + row * width
        line = left * load(planes, at) + middle * load(planes, at + 1) + right * load(planes, at + 2)
        total += max(1 - abs(down - row), 0) * line
    return total


@inline
def _sample(plane: np.ndarray, flow: np.ndarray, y: int, x: int) -> Any:
    """A smooth flow moves neighbours nearly alike, which saves gathering them one by one."""
    height, width = plane.shape
    at, count = y * width + x, width - x
    u, v = load_part(flow, at, count), load_part(flow, plane.size + at, count)
    last = at + min(count, LANES) - 1
    least_x = f32(x) + min(first_lane(u), flow.flat[np.uint64(last)])
    least_y = f32(y) + min(first_lane(v), flow.flat[np.uint64(plane.size + last)])
    if (least_x >= 0) & (least_x < width - LANES - 2) & (least_y >= 0) & (least_y < height - _NEARBY_ROWS):
        column, row = int(least_x), int(least_y)
        across, down = u + (x - column), v + (y - row)
        is_nearby = (min(across, down) >= 0) & (across <= 2) & (down <= _NEARBY_ROWS - 1)
        if lane_bits(is_nearby) == 2**LANES - 1:
            return _blend_nearby(plane, row * width + column, width, across, down)
    poison = 0 * u + 0 * v  # NaN where the flow is not finite, for the caller to notice
    return bilinear(plane, 0, height, width, to_floats(lane_numbers() + x) + u, v + y) + poison


@loop
def _warp_rows(plane: np.ndarray, flow: np.ndarray, first: int, stop: int, result: np.ndarray) -> None:
    width = plane.shape[1]
    for y in range(first, stop):
        for x in range(0, width, LANES):
            store_part(result, y * width + x, width - x, _sample(plane, flow, y, x))


def warp(planes: np.ndarray, flow: np.ndarray, result: np.ndarray) -> None:
    def warp_rows(rows: slice) -> None:
        for plane, warped in zip(planes, result, strict=True):
            _warp_rows(plane, flow, rows.start, rows.stop, warped)

    in_parts(warp_rows, planes.shape[1], parts_worth(nanoseconds=1.5 * planes.size))
