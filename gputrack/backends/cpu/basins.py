"""A watershed: each pixel climbs to its peak, and a peak that hardly stands out joins its higher neighbour."""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.region_layout import MERGING_ROUNDS

_PLACE_BITS = 32
_PLACE = (1 << _PLACE_BITS) - 1


@inline
def _rank(heights: np.ndarray, at: int) -> np.int64:
    """Equal heights are ordered by place, so that a plateau has one top."""
    return np.int64(heights[np.uint32(at)]) << _PLACE_BITS | at


@inline
def _top(parents: np.ndarray, at: int) -> int:
    top = at
    while parents[np.uint32(top)] != top:
        top = parents[np.uint32(top)]
    parents[np.uint32(at)] = top
    return top


@kernel
def _climb(evidence: np.ndarray, floor: int, heights: np.ndarray, parents: np.ndarray, inside: np.ndarray) -> int:
    """Point each pixel above ``floor`` to its highest such neighbour, and list it in ``inside``."""
    (height, width), count = evidence.shape, 0
    flat = evidence.reshape(-1)
    for y in range(height):
        first = count
        for at in range(y * width, (y + 1) * width):
            inside[np.uint32(count)] = at
            count += flat[np.uint32(at)] > floor
        up, down = -width * (y > 0), width * (y < height - 1)
        for at in inside[first:count]:
            left, right, best = -int(at > y * width), int(at < (y + 1) * width - 1), np.int64(0)
            for row in (up, 0, down):
                for column in (left, 0, right):
                    other = at + row + column
                    best = max(best, _rank(heights, other) * (flat[np.uint32(other)] > floor))
            parents[np.uint32(at)] = best & _PLACE
    return count


@kernel
def _merge(borders: np.ndarray, heights: np.ndarray, zero: int, dip: float, parents: np.ndarray) -> None:
    """Each basin joins the higher one behind its highest pass, if that pass is high enough."""
    lower, passes = np.empty(len(borders), np.int64), np.empty(len(borders), np.int64)
    for _ in range(MERGING_ROUNDS):
        count = 0
        for border in range(len(borders)):
            a, b = borders[border]
            saddle = np.int64(min(heights[a], heights[b]))
            top_a, top_b = _rank(heights, _top(parents, a)), _rank(heights, _top(parents, b))
            low, high = min(top_a, top_b) & _PLACE, max(top_a, top_b) & _PLACE
            if low != high and f32(saddle - zero) >= f32(dip) * f32(np.int64(heights[low]) - zero):
                lower[count], passes[count] = low, saddle << _PLACE_BITS | high
                count += 1
        for border in np.argsort(passes[:count]):  # the highest pass is written last
            parents[lower[border]] = passes[border] & _PLACE


@kernel
def split(
    evidence: np.ndarray, floor: int, heights: np.ndarray, zero: int, dip: float, scratch: np.ndarray, keys: np.ndarray
) -> None:
    """Give the pixels whose ``evidence`` is above ``floor`` a uint16 key that differs between touching basins.

    Two basins stay apart if the pass between them is below ``dip`` times the lower peak, counting from ``zero``.
    ``scratch`` is int32 ``(2, H, W)``.
    """
    width, flat, levels, flat_keys = evidence.shape[1], evidence.reshape(-1), heights.reshape(-1), keys.reshape(-1)
    parents, inside = scratch[0].reshape(-1), scratch[1].reshape(-1)
    inside = inside[: _climb(evidence, floor, levels, parents, inside)]
    for at in inside:
        _top(parents, at)
    borders, count = np.empty((2 * len(inside), 2), np.int32), 0
    for at in inside:
        for other in (at + 1, at + width):
            is_border = other < flat.size and flat[other] > floor and parents[other] != parents[at]
            if is_border and (other % width > 0 or other == at + width):
                borders[count, 0], borders[count, 1] = at, other
                count += 1
    _merge(borders[:count], levels, zero, dip, parents)
    flat_keys[:] = 0
    last_top, key = -1, 0
    for at in inside:
        top = _top(parents, at)
        if top != last_top:
            last_top, key = top, 1 + top // width % 255 * 256 + top % width % 256
        flat_keys[np.uint32(at)] = key
