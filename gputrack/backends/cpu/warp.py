"""Bilinear affine patches of interleaved images, alone and fused with their scoring. Borders replicate.

A patch takes two passes: one finds every point's corner and fractions, and the next only loads and blends.
"""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.lanes import POINTS, blend_points, load, store, zeros
from gputrack.backends.cpu.subspace import _add_products, _dot
from gputrack.backends.layouts import CUE_CHANNELS, PATCH_SIDE

_MOST_UNROLLED_CHANNELS = 4
_GROUP = 6
"""Patches projected together."""


@loop
def _locate(affine: tuple, grid: np.ndarray, shape: tuple, corners: np.ndarray, fractions: np.ndarray) -> None:
    a, b, c, d, e, f = affine
    height, width, channels = shape
    right, bottom, last_column, last_row = f32(width - 1), f32(height - 1), f32(width - 2), f32(height - 2)
    row_step, column_step = np.int32(width * channels), np.int32(channels)
    us, vs, across, down = grid[0], grid[1], fractions[0], fractions[1]
    for k in range(corners.size):
        # In this order of arguments, NaN becomes 0.
        x = min(max(f32(0), a * us[k] + b * vs[k] + c), right)
        y = min(max(f32(0), d * us[k] + e * vs[k] + f), bottom)
        column, row = np.int32(min(x, last_column)), np.int32(min(y, last_row))
        across[k], down[k] = x - f32(column), y - f32(row)
        corners[k] = row * row_step + column * column_step


@inline
def _six(affines: np.ndarray, n: int) -> tuple:
    return affines[n, 0], affines[n, 1], affines[n, 2], affines[n, 3], affines[n, 4], affines[n, 5]


@kernel
def _pixel_grid(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A patch's points, padded to whole vectors, and room for their corners and fractions."""
    size = -(-height * width // POINTS) * POINTS
    grid = np.zeros((2, size), f32)
    for y in range(height):
        for x in range(width):
            grid[0, y * width + x], grid[1, y * width + x] = x, y
    return grid, np.empty(size, np.uint32), np.empty((2, size), f32)


@inline
def _blend(image: np.ndarray, channels: tuple, corners: np.ndarray, fractions: np.ndarray, out: np.ndarray) -> None:
    """Fill the start of each ``out[channel]``."""
    size, row, plane = corners.size, image.shape[1] * len(channels), out.shape[1]
    for k in range(0, size, POINTS):
        across, down = load(fractions, k, POINTS), load(fractions, size + k, POINTS)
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
                at = corners[k] + channel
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
            _add_products(centred[cue], models[cue][1:], 0, size, False, coefficients)
            for n in range(count):
                along = coefficients[n, :rank]
                errors[cue, first + n] = max(errors[cue, first + n] - _dot(along, along), f32(0))


def patch_errors(maps: np.ndarray, affines: np.ndarray, models: np.ndarray, errors: np.ndarray) -> None:
    """``errors[cue, n]`` is the squared residual of patch n under ``models[cue]``: a mean, then a basis."""
    _patch_errors(maps, (0,) * maps.shape[2], affines, models, errors)


@inline
def _pose_affine(poses: np.ndarray, n: int, stance: np.ndarray, shape: tuple) -> tuple:
    scale, angle, aspect = poses[n, 2], poses[n, 3] + stance[4], poses[n, 4]
    width, height = stance[2] * math.exp(scale + aspect), stance[3] * math.exp(scale - aspect)
    cos, sin, unit_x, unit_y = math.cos(angle), math.sin(angle), stance[0], stance[1]
    x, y = f32(0.5) * f32(shape[1] - 1) + unit_x * poses[n, 0], f32(0.5) * f32(shape[0] - 1) + unit_y * poses[n, 1]
    return unit_x * cos * width, -unit_x * sin * height, x, unit_y * sin * width, unit_y * cos * height, y


@loop
def _tap_weights(fractions: np.ndarray, window: np.ndarray, taps: np.ndarray) -> None:
    across, down, a, b, c, d = fractions[0], fractions[1], taps[0], taps[1], taps[2], taps[3]
    for k in range(window.size):
        lower = window[k] * down[k]
        upper, x = window[k] - lower, across[k]
        a[k], b[k], c[k], d[k] = upper - upper * x, upper * x, lower - lower * x, lower * x


@inline
def _windowed(maps: np.ndarray, corners: np.ndarray, taps: np.ndarray, k: int) -> object:
    top = corners[k]
    bottom = top + maps.shape[1] * CUE_CHANNELS
    upper = taps[0, k] * load(maps, top, CUE_CHANNELS) + taps[1, k] * load(maps, top + CUE_CHANNELS, CUE_CHANNELS)
    left, right = load(maps, bottom, CUE_CHANNELS), load(maps, bottom + CUE_CHANNELS, CUE_CHANNELS)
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
    corners, moments = np.empty(size, np.uint32), np.empty((3, CUE_CHANNELS), f32)
    return corners, np.empty((2, size), f32), np.empty((4, size), f32), moments


@kernel
def describe(
    maps: np.ndarray, stance: np.ndarray, grid: np.ndarray, cues: np.ndarray, poses: np.ndarray, rows: np.ndarray
) -> None:
    """The windowed patch at each pose, with every cue centred and scaled. ``layouts`` explains the arguments."""
    window = grid[2]
    corners, fractions, taps, moments = _scratch(window.size)
    for n in range(len(poses)):
        _locate(_pose_affine(poses, n, stance, maps.shape), grid, maps.shape, corners, fractions)
        _tap_weights(fractions, window, taps)
        total = squares = zeros(CUE_CHANNELS)
        start = n * rows.shape[1]
        for k in range(window.size):
            value = _windowed(maps, corners, taps, k)
            total, squares = total + window[k] * value, squares + value * value
            store(rows, start + k * CUE_CHANNELS, value)
        store(moments, 0, total)
        store(moments, CUE_CHANNELS, squares)
        _standardise(cues, moments)
        mean, gain = load(moments, 0, CUE_CHANNELS), load(moments, CUE_CHANNELS, CUE_CHANNELS)
        for k in range(window.size):
            at = start + k * CUE_CHANNELS
            store(rows, at, gain * (load(rows, at, CUE_CHANNELS) - window[k] * mean))


@kernel
def respond(
    maps: np.ndarray, stance: np.ndarray, grid: np.ndarray, cues: np.ndarray, weights: np.ndarray, poses: np.ndarray
) -> None:
    """Set each pose's merit: ``weights`` times its description, less the prior. ``weights`` is a sum of descriptions.

    Such a sum is orthogonal to the window in each centred cue, so the patch's means drop out of the product.
    """
    window = grid[2]
    corners, fractions, taps, moments = _scratch(window.size)
    for n in range(len(poses)):
        _locate(_pose_affine(poses, n, stance, maps.shape), grid, maps.shape, corners, fractions)
        _tap_weights(fractions, window, taps)
        total = squares = product = zeros(CUE_CHANNELS)
        for k in range(window.size):
            value = _windowed(maps, corners, taps, k)
            total, squares = total + window[k] * value, squares + value * value
            product = product + value * load(weights, k * CUE_CHANNELS, CUE_CHANNELS)
        store(moments, 0, total)
        store(moments, CUE_CHANNELS, squares)
        store(moments, 2 * CUE_CHANNELS, product)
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
