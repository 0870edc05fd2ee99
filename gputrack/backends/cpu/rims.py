"""Round objects that are known by their rims: each pixel looks along rays for a rim at one distance all round.

``steps`` is int32 ``(rays, 2 * reach + 1, 2)``: the ``(x, y)`` offset of each distance from ``-reach`` to ``reach``.
``strengths`` is uint8 ``(rays, H, W)``: how much each pixel is like a rim that is left along that ray.
``rings`` is float32 ``(radii, RingField)``.
"""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.region_layout import RIM_BEYOND_FRAME, RIM_CLUTTER, RIM_CROWDING, RIM_SEARCH, RingField

_RADIUS, _FIRST, _LAST, _CLEAR, _WEIGHT = (int(field) for field in RingField)


@kernel
def respond(grey: np.ndarray, steps: np.ndarray, profile: np.ndarray, strengths: np.ndarray) -> None:
    """Correlate with ``profile``, of odd length, along each ray. Borders replicate, and 1 is full strength."""
    (height, width), half, reach = grey.shape, len(profile) // 2, steps.shape[1] // 2
    padded, line = np.empty((height, width + 2 * half), f32), np.empty(width, f32)
    for y in range(height):
        for x in range(width + 2 * half):
            padded[y, x] = grey[y, min(max(x - half, 0), width - 1)]
    for y in range(height):
        for ray in range(len(steps)):
            line[:] = 0
            for tap in range(len(profile)):
                right, down = steps[ray, reach - half + tap]
                source, weight = padded[min(max(y + down, 0), height - 1), half + right :], profile[tap]
                for x in range(width):
                    line[x] += weight * source[x]
            out = strengths[ray, y]
            for x in range(width):
                out[x] = np.int32(min(max(line[x], f32(0)), f32(1)) * f32(255) + f32(0.5))


@inline
def _raise_to(source: np.ndarray, target: np.ndarray) -> None:
    for x in range(target.size):
        target[x] = max(target[x], source[x])


@kernel
def vote(strengths: np.ndarray, steps: np.ndarray, rings: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> None:
    """Each pixel's best score as a centre, 0..255, and the row of ``rings`` that gives it.

    A ring scores the mean over rays of the strongest rim in its band, less a share of the strongest one inside it.
    """
    (rays, height, width), reach = strengths.shape, steps.shape[1] // 2
    padded = np.full((rays, height + 2 * reach, width + 2 * reach), RIM_BEYOND_FRAME, np.uint8)
    for ray in range(rays):
        for y in range(height):
            padded[ray, reach + y, reach : reach + width] = 0
            _raise_to(strengths[ray, y], padded[ray, reach + y, reach : reach + width])
    band, inner = np.empty(width, np.uint8), np.empty(width, np.uint8)
    totals, best = np.empty((len(rings), 2, width), np.uint16), np.empty(width, f32)
    for y in range(height):
        totals[:] = 0
        for ray in range(rays):
            inner[:], cleared = 0, 0
            for ring in range(len(rings)):
                band[:] = 0
                for distance in range(int(rings[ring, _FIRST]), int(rings[ring, _LAST]) + 1):
                    right, down = steps[ray, reach + distance]
                    _raise_to(padded[ray, reach + y + down, reach + right :], band)
                for distance in range(cleared + 1, int(rings[ring, _CLEAR]) + 1):
                    right, down = steps[ray, reach + distance]
                    _raise_to(padded[ray, reach + y + down, reach + right :], inner)
                    cleared = distance
                on_rim, inside = totals[ring, 0], totals[ring, 1]
                for x in range(width):
                    on_rim[x] += band[x]
                    inside[x] += inner[x]
        best[:], sizes[y] = 0, 0
        for ring in range(len(rings)):
            on_rim, inside, weight, size = totals[ring, 0], totals[ring, 1], rings[ring, _WEIGHT] / f32(rays), sizes[y]
            for x in range(width):
                score = weight * (f32(on_rim[x]) - f32(RIM_CLUTTER) * f32(inside[x]))
                size[x] = ring if score > best[x] else size[x]
                best[x] = max(best[x], score)
        for x in range(width):
            scores[y, x] = np.int32(best[x] + f32(0.5))


@inline
def _outranks(scores: np.ndarray, y: int, x: int, other_y: int, other_x: int) -> bool:
    return (scores[y, x], y, x) > (scores[other_y, other_x], other_y, other_x)


@inline
def _is_peak(scores: np.ndarray, floor: int, y: int, x: int) -> bool:
    if scores[y, x] <= floor:
        return False
    for row in range(max(y - 1, 0), min(y + 2, scores.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
            if _outranks(scores, row, column, y, x):
                return False
    return True


@inline
def _is_crowded_out(
    scores: np.ndarray, sizes: np.ndarray, peaks: np.ndarray, rings: np.ndarray, y: int, x: int
) -> bool:
    own, reach = rings[sizes[y, x], _RADIUS], int(1.2 * rings[-1, _RADIUS]) + 1
    for row in range(max(y - reach, 0), min(y + reach + 1, scores.shape[0])):
        for column in range(max(x - reach, 0), min(x + reach + 1, scores.shape[1])):
            if peaks[row, column] and _outranks(scores, row, column, y, x):
                other = rings[sizes[row, column], _RADIUS]
                room = f32(RIM_CROWDING[0]) * max(own, other) + f32(RIM_CROWDING[1]) * min(own, other)
                if (row - y) ** 2 + (column - x) ** 2 < room * room:
                    return True
    return False


@inline
def _trace(strengths: np.ndarray, steps: np.ndarray, radius: float, y: int, x: int, distances: np.ndarray) -> None:
    """Where each ray meets the rim: at the strongest place, by preference near the ring."""
    (rays, height, width), reach = strengths.shape, steps.shape[1] // 2
    for ray in range(rays):
        best, distances[ray] = f32(0), radius
        for distance in range(
            max(int(radius * (1 - RIM_SEARCH)), 1), min(int(radius * (1 + RIM_SEARCH)) + 1, reach) + 1
        ):
            column, row = x + steps[ray, reach + distance, 0], y + steps[ray, reach + distance, 1]
            if 0 <= row < height and 0 <= column < width:
                score = f32(strengths[ray, row, column]) * (f32(1) - f32(abs(distance - radius)) / f32(radius))
                if score > best:
                    best, distances[ray] = score, distance


@kernel
def paint(
    scores: np.ndarray,
    sizes: np.ndarray,
    strengths: np.ndarray,
    steps: np.ndarray,
    rings: np.ndarray,
    floor: int,
    keys: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Fill the rim of each peak above ``floor`` that no better one crowds out, with a uint16 key and its score.

    A pixel within two rims goes to the one that it is deeper in.
    """
    (height, width), rays = scores.shape, len(steps)
    peaks, depths = np.zeros((height, width), np.bool_), np.ones((height, width), f32)
    found, rim = np.empty(rays, f32), np.empty(rays + 1, f32)
    keys[:], evidence[:] = 0, 0
    for y in range(height):
        for x in range(width):
            peaks[y, x] = _is_peak(scores, floor, y, x)
    for y, x in np.argwhere(peaks):
        if _is_crowded_out(scores, sizes, peaks, rings, y, x):
            continue
        _trace(strengths, steps, rings[sizes[y, x], _RADIUS], y, x, found)
        for ray in range(rays + 1):
            rim[ray] = (found[ray - 1] + 2 * found[ray % rays] + found[(ray + 1) % rays]) / 4
        reach = int(rim.max())
        for row in range(max(y - reach, 0), min(y + reach + 1, height)):
            for column in range(max(x - reach, 0), min(x + reach + 1, width)):
                right, down = f32(column - x), f32(row - y)
                turn = math.atan2(down, right) * f32(rays / (2 * math.pi))
                turn += rays * (turn < 0)
                ray = min(int(turn), rays - 1)
                depth = math.sqrt(right * right + down * down) / (rim[ray] + (turn - ray) * (rim[ray + 1] - rim[ray]))
                if depth < depths[row, column]:
                    depths[row, column], evidence[row, column] = depth, scores[y, x]
                    keys[row, column] = 1 + y % 255 * 256 + x % 256
