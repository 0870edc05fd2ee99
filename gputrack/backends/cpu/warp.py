"""Bilinear affine patches of interleaved images, alone and fused with their scoring. Borders replicate.

A patch takes two passes: one finds every point's corner and fractions, and the next only loads and blends.
"""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.rows import add_products, copy, dot
from gputrack.backends.cpu.simd import LANES, load, splat, store, to_floats, to_ints
from gputrack.backends.cpu.taps import blend_points
from gputrack.backends.layouts import CUE_CHANNELS, PATCH_SIDE

_MOST_UNROLLED_CHANNELS = 4
_GROUP = 6
"""Patches projected together."""


@loop
def _locate(affine: tuple, grid: np.ndarray, shape: tuple, corners: np.ndarray, fractions: np.ndarray) -> None:
    a, b, c, d, e, f = affine
    height, width, channels = shape
    size = corners.size
    for k in range(0, size, LANES):
        u, v = load(grid, k), load(grid, size + k)
        # In this order of arguments, NaN becomes 0.
        x, y = min(max(a * u + b * v + c, 0), width - 1), min(max(d * u + e * v + f, 0), height - 1)
        column, row = min(to_ints(x), width - 2), min(to_ints(y), height - 2)
        store(fractions, k, x - to_floats(column))
        store(fractions, size + k, y - to_floats(row))
        store(corners, k, (row * width + column) * channels)


@inline
def _six(affines: np.ndarray, n: int) -> tuple:
    return affines[n, 0], affines[n, 1], affines[n, 2], affines[n, 3], affines[n, 4], affines[n, 5]


@kernel
def _pixel_grid(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A patch's points, padded to whole vectors, and room for their corners and fractions."""
    size = -(-height * width // LANES) * LANES
    grid = np.zeros((2, size), f32)
    for y in range(height):
        for x in range(width):
            grid[0, y * width + x], grid[1, y * width + x] = x, y
    return grid, np.empty(size, np.int32), np.empty((2, size), f32)


@inline
def _blend(image: np.ndarray, channels: tuple, corners: np.ndarray, fractions: np.ndarray, out: np.ndarray) -> None:
    """Fill the start of each ``out[channel]``."""
    size, row, plane = corners.size, image.shape[1] * len(channels), out.shape[1]
    for k in range(0, size, LANES):
        across, down = load(fractions, k), load(fractions, size + k)
        values = blend_points(image, row, corners, k, across, down, channels)
        for channel in range(len(channels)):
            store(out, channel * plane + k, values[channel])


@kernel
def _warp_few(image: np.ndarray, channels: tuple, affines: np.ndarray, patches: np.ndarray) -> None:
    _, height, width, _ = patches.shape
    grid, corners, fractions = _pixel_grid(height, width)
    planes, flat = np.empty((len(channels), corners.size), f32), patches.reshape(len(patches), -1)
    for n in range(len(patches)):
        _locate(_six(affines, n), grid, image.shape, corners, fractions)
        _blend(image, channels, corners, fractions, planes)
        for k in range(height * width):
            for channel in range(len(channels)):
                flat[n, np.uint64(k * len(channels) + channel)] = planes[channel, k]


@kernel
def _warp_many(image: np.ndarray, affines: np.ndarray, patches: np.ndarray) -> None:
    _, height, width, channels = patches.shape
    grid, corners, fractions = _pixel_grid(height, width)
    pixels, flat, row = image.ravel(), patches.reshape(len(patches), height * width, -1), image.shape[1] * channels
    for n in range(len(patches)):
        _locate(_six(affines, n), grid, image.shape, corners, fractions)
        for k in range(height * width):
            x, y = fractions[0, k], fractions[1, k]
            for channel in range(channels):
                at = np.int64(corners[k]) + channel
                top = (f32(1) - x) * pixels[at] + x * pixels[at + channels]
                bottom = (f32(1) - x) * pixels[at + row] + x * pixels[at + row + channels]
                flat[n, k, channel] = top + y * (bottom - top)


def warp(image: np.ndarray, affines: np.ndarray, patches: np.ndarray) -> None:
    """``image`` is ``(H, W, C)`` and at least 2x2, ``affines`` is ``(N, 6)``, and ``patches`` is ``(N, h, w, C)``."""
    if image.shape[2] <= _MOST_UNROLLED_CHANNELS:
        _warp_few(image, (0,) * image.shape[2], affines, patches)
    else:
        _warp_many(image, affines, patches)


@kernel
def _patch_errors(maps: np.ndarray, cues: tuple, affines: np.ndarray, models: np.ndarray, errors: np.ndarray) -> None:
    grid, corners, fractions = _pixel_grid(PATCH_SIDE, PATCH_SIDE)
    size, rank = corners.size, models.shape[1] - 1
    planes, centred = np.empty((len(cues), size), f32), np.zeros((len(cues), _GROUP, size), f32)
    coefficients = np.empty((_GROUP, rank + 3), f32)
    for first in range(0, len(affines), _GROUP):
        count = min(_GROUP, len(affines) - first)
        for n in range(count):
            _locate(_six(affines, first + n), grid, maps.shape, corners, fractions)
            _blend(maps, cues, corners, fractions, planes)
            for cue in range(len(cues)):
                total = f32(0)
                for k in range(size):
                    centred[cue, n, k] = value = planes[cue, k] - models[cue, 0, k]
                    total += value * value
                errors[cue, first + n] = total
        for cue in range(len(cues)):
            coefficients.fill(0)
            add_products(centred[cue], models[cue][1:], 0, size, False, coefficients)
            for n in range(count):
                along = coefficients[n, :rank]
                errors[cue, first + n] = max(errors[cue, first + n] - dot(along, along), f32(0))


def patch_errors(maps: np.ndarray, affines: np.ndarray, models: np.ndarray, errors: np.ndarray) -> None:
    """``errors[cue, n]`` is the squared residual of patch n under ``models[cue]``: a mean, then a basis."""
    _patch_errors(maps, (0,) * maps.shape[2], affines, models, errors)


@loop
def _aim(
    maps: np.ndarray,
    stance: np.ndarray,
    grid: np.ndarray,
    pose: np.ndarray,
    corners: np.ndarray,
    fractions: np.ndarray,
    taps: np.ndarray,
) -> None:
    """Find the corner of each of a pose's points, and the weights of its four cells times the window."""
    (rows, columns, channels), angle, window, size = maps.shape, pose[3] + stance[4], grid[2], corners.size
    width, height = stance[2] * math.exp(pose[2] + pose[4]), stance[3] * math.exp(pose[2] - pose[4])
    cos, sin, unit_x, unit_y = math.cos(angle), math.sin(angle), stance[0], stance[1]
    x, y = f32(0.5) * f32(columns - 1) + unit_x * pose[0], f32(0.5) * f32(rows - 1) + unit_y * pose[1]
    affine = unit_x * cos * width, -unit_x * sin * height, x, unit_y * sin * width, unit_y * cos * height, y
    _locate(affine, grid, (rows - 1, columns, channels), corners, fractions)
    for k in range(0, size, LANES):
        across, lower = load(fractions, k), load(window, k) * load(fractions, size + k)
        upper = load(window, k) - lower
        store(taps, k, upper - upper * across)
        store(taps, size + k, upper * across)
        store(taps, 2 * size + k, lower - lower * across)
        store(taps, 3 * size + k, lower * across)


@inline
def _windowed(maps: np.ndarray, corners: np.ndarray, taps: np.ndarray, k: int) -> object:
    """A cell's channels fill the first lanes. The other lanes run on into the next cell, and are never used."""
    top = corners[k]
    bottom = top + maps.shape[1] * CUE_CHANNELS
    upper = taps[0, k] * load(maps, top) + taps[1, k] * load(maps, top + CUE_CHANNELS)
    left, right = load(maps, bottom), load(maps, bottom + CUE_CHANNELS)
    return upper + taps[2, k] * left + taps[3, k] * right


@inline
def _standardise(cues: np.ndarray, moments: np.ndarray) -> None:
    """Turn each channel's weighted sum and sum of squares into its cue's mean and gain."""
    for cue in range(len(cues)):
        first, last, total, squares = int(cues[cue, 0]), int(cues[cue, 1]), f32(0), f32(0)
        for channel in range(first, last):
            total, squares = total + moments[0, channel], squares + moments[1, channel]
        mean = cues[cue, 2] * total / f32(last - first)
        gain = cues[cue, 4] / math.sqrt(max(squares - mean * total, f32(0)) + cues[cue, 3])
        for channel in range(first, last):
            moments[0, channel], moments[1, channel] = mean, gain


@kernel
def _scratch(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    corners, moments = np.empty(size, np.int32), np.empty((3, LANES), f32)
    return corners, np.empty((2, size), f32), np.empty((4, size), f32), moments


@kernel
def describe(
    maps: np.ndarray, stance: np.ndarray, grid: np.ndarray, cues: np.ndarray, poses: np.ndarray, rows: np.ndarray
) -> None:
    """The windowed patch at each pose, with every cue centred and scaled. ``layouts`` explains the arguments."""
    window, patch = grid[2], np.empty(grid.shape[1] * LANES, f32)
    corners, fractions, taps, moments = _scratch(window.size)
    for n in range(len(poses)):
        _aim(maps, stance, grid, poses[n], corners, fractions, taps)
        total = squares = splat(f32(0))
        for k in range(window.size):
            value = _windowed(maps, corners, taps, k)
            total, squares = total + window[k] * value, squares + value * value
            store(patch, k * LANES, value)
        store(moments, 0, total)
        store(moments, LANES, squares)
        _standardise(cues, moments)
        mean, gain = load(moments, 0), load(moments, LANES)
        for k in range(window.size):
            store(patch, k * CUE_CHANNELS, gain * (load(patch, k * LANES) - window[k] * mean))
        copy(patch[: rows.shape[1]], rows[n])


@kernel
def respond(
    maps: np.ndarray, stance: np.ndarray, grid: np.ndarray, cues: np.ndarray, weights: np.ndarray, poses: np.ndarray
) -> None:
    """Set each pose's merit: ``weights`` times its description, less the prior. ``weights`` is a sum of descriptions.

    Such a sum is orthogonal to the window in each centred cue, so the patch's means drop out of the product.
    """
    window, padded = grid[2], np.zeros(weights.size + LANES, f32)
    copy(weights, padded)
    corners, fractions, taps, moments = _scratch(window.size)
    for n in range(len(poses)):
        _aim(maps, stance, grid, poses[n], corners, fractions, taps)
        total = squares = product = splat(f32(0))
        for k in range(window.size):
            value = _windowed(maps, corners, taps, k)
            total, squares = total + window[k] * value, squares + value * value
            product = product + value * load(padded, k * CUE_CHANNELS)
        store(moments, 0, total)
        store(moments, LANES, squares)
        store(moments, 2 * LANES, product)
        _standardise(cues, moments)
        merit = f32(0)
        for channel in range(CUE_CHANNELS):
            merit += moments[1, channel] * moments[2, channel]
        for k in range(5):
            merit -= stance[5 + k] * poses[n, k] * poses[n, k]
        poses[n, 5] = merit


@kernel
def breed(poses: np.ndarray, parents: int, steps: np.ndarray, children: np.ndarray) -> None:
    """Child n is ``steps[n]`` from the pose of rank ``n % parents`` by merit. Of equals, the earlier ranks first."""
    taken = np.zeros(len(poses), np.bool_)
    for rank in range(parents):
        best = -1
        for n in range(len(poses)):
            if not taken[n] and (best < 0 or poses[n, 5] > poses[best, 5]):
                best = n
        taken[best] = True
        for n in range(rank, len(children), parents):
            for k in range(5):
                children[n, k] = poses[best, k] + steps[n, k]
