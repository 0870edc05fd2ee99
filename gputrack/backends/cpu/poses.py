"""Describing and scoring boxes' patches of each object's cue maps. ``layouts`` explains the maps and the grid."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.rows import copy
from gputrack.backends.cpu.simd import LANES, load, splat, store
from gputrack.backends.cpu.taps import locate
from gputrack.backends.layouts import CUE_CHANNELS

_WINDOW = 2  # the grid's row


@loop
def _aim(
    search: Any, grid: np.ndarray, pose: Any, corners: np.ndarray, fractions: np.ndarray, taps: np.ndarray
) -> None:
    """Find the corner of each of a pose's points, and the weights of its four cells times the window."""
    angle, window, size = pose.angle + search.angle, grid[_WINDOW], corners.size
    width = search.width * math.exp(pose.scale + pose.aspect)
    height = search.height * math.exp(pose.scale - pose.aspect)
    cos, sin, unit_x, unit_y = math.cos(angle), math.sin(angle), search.unit_x, search.unit_y
    x = f32(0.5) * f32(search.columns - 1) + unit_x * pose.x
    y = f32(0.5) * f32(search.rows - 1) + unit_y * pose.y
    affine = unit_x * cos * width, -unit_x * sin * height, x, unit_y * sin * width, unit_y * cos * height, y
    locate(affine, grid, (search.rows - 1, np.int64(search.columns), CUE_CHANNELS), corners, fractions)
    for k in range(0, size, LANES):
        across, lower = load(fractions, k), load(window, k) * load(fractions, size + k)
        upper = load(window, k) - lower
        store(taps, k, upper - upper * across)
        store(taps, size + k, upper * across)
        store(taps, 2 * size + k, lower - lower * across)
        store(taps, 3 * size + k, lower * across)


@inline
def _windowed(maps: np.ndarray, columns: int, corners: np.ndarray, taps: np.ndarray, k: int) -> Any:
    """A cell's channels fill the first lanes. The other lanes run on into the next cell, and are never used."""
    top = corners[k]
    bottom = top + columns * CUE_CHANNELS
    upper = taps[0, k] * load(maps, top) + taps[1, k] * load(maps, top + CUE_CHANNELS)
    left, right = load(maps, bottom), load(maps, bottom + CUE_CHANNELS)
    return upper + taps[2, k] * left + taps[3, k] * right


@inline
def _standardise(cues: np.ndarray, totals: Any, squares: Any, means: np.ndarray, gains: np.ndarray) -> None:
    """From each channel's weighted sum and sum of squares, its cue's mean and gain."""
    store(means, 0, totals)
    store(gains, 0, squares)
    for index in range(len(cues)):
        cue, total, square = cues[index], f32(0), f32(0)
        for channel in range(cue.start, cue.stop):
            total, square = total + means[channel], square + gains[channel]
        mean = f32(cue.is_centred) * total / f32(cue.stop - cue.start)
        gain = cue.gain / math.sqrt(max(square - mean * total, f32(0)) + cue.floor)
        for channel in range(cue.start, cue.stop):
            means[channel], gains[channel] = mean, gain


@kernel
def _scratch(points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(points, np.int32), np.empty((2, points), f32), np.empty((4, points), f32)


@kernel
def describe(
    searches: np.ndarray,
    maps: np.ndarray,
    grids: np.ndarray,
    cues: np.ndarray,
    poses: np.ndarray,
    destinations: np.ndarray,
    rows: np.ndarray,
) -> None:
    """The windowed patch at each pose, with every cue centred and scaled, into its destination among ``rows``."""
    points = grids.shape[2]
    corners, fractions, taps = _scratch(points)
    patch, means, gains = np.empty(points * LANES, f32), np.empty(LANES, f32), np.empty(LANES, f32)
    for n in range(len(poses)):
        window, own_maps, columns = grids[n, _WINDOW], maps[n], searches[n].columns
        for index in range(poses.shape[1]):
            _aim(searches[n], grids[n], poses[n, index], corners, fractions, taps)
            totals = squares = splat(f32(0))
            for k in range(points):
                value = _windowed(own_maps, columns, corners, taps, k)
                totals, squares = totals + window[k] * value, squares + value * value
                store(patch, k * LANES, value)
            _standardise(cues, totals, squares, means, gains)
            mean, gain = load(means, 0), load(gains, 0)
            for k in range(points):
                store(patch, k * CUE_CHANNELS, gain * (load(patch, k * LANES) - window[k] * mean))
            copy(patch[: rows.shape[2]], rows[n, destinations[n, index]])


@kernel
def respond(
    searches: np.ndarray,
    maps: np.ndarray,
    grids: np.ndarray,
    cues: np.ndarray,
    filters: np.ndarray,
    prior: float,
    poses: np.ndarray,
) -> None:
    """Set each pose's merit: the search's filter times its description, less ``prior`` times its squared distance.

    A filter is a sum of descriptions. It is orthogonal to the window in each centred cue, so the means drop out.
    """
    points = grids.shape[2]
    corners, fractions, taps = _scratch(points)
    padded = np.zeros(filters.shape[2] + LANES, f32)
    means, gains, sums = np.empty(LANES, f32), np.empty(LANES, f32), np.empty(LANES, f32)
    for n in range(len(poses)):
        window, own_maps, columns = grids[n, _WINDOW], maps[n], searches[n].columns
        copy(filters[n, searches[n].filter], padded)
        for index in range(poses.shape[1]):
            pose = poses[n, index]
            _aim(searches[n], grids[n], pose, corners, fractions, taps)
            totals = squares = products = splat(f32(0))
            for k in range(points):
                value = _windowed(own_maps, columns, corners, taps, k)
                totals, squares = totals + window[k] * value, squares + value * value
                products = products + value * load(padded, k * CUE_CHANNELS)
            _standardise(cues, totals, squares, means, gains)
            store(sums, 0, products)
            merit = f32(0)
            for channel in range(CUE_CHANNELS):
                merit += gains[channel] * sums[channel]
            pose.merit = merit - prior * (pose.x * pose.x + pose.y * pose.y)


@kernel
def breed(poses: np.ndarray, parents: int, steps: np.ndarray, children: np.ndarray) -> None:
    """Child k is ``steps[k]`` from the pose of rank ``k % parents`` by merit. Of equals, the earlier ranks first."""
    for n in range(len(poses)):
        own, taken = poses[n], np.zeros(poses.shape[1], np.bool_)
        for rank in range(parents):
            best = -1
            for index in range(len(own)):
                if not taken[index] and (best < 0 or own[index].merit > own[best].merit):
                    best = index
            taken[best], parent = True, own[best]
            for k in range(rank, children.shape[1], parents):
                child, step = children[n, k], steps[n, k]
                child.x, child.y, child.angle = parent.x + step.x, parent.y + step.y, parent.angle + step.angle
                child.scale, child.aspect, child.merit = parent.scale + step.scale, parent.aspect + step.aspect, 0
