"""Bilinear affine patches of interleaved images, alone and fused with their scoring. Borders replicate.

A patch takes two passes: one finds every point's corner and fractions, and the next only loads and blends.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.rows import add_products, dot
from gputrack.backends.cpu.simd import LANES, load, store
from gputrack.backends.cpu.taps import blend_points, locate
from gputrack.backends.layouts import PATCH_SIDE
from gputrack.threads import in_parts, parts_worth

_MOST_UNROLLED_CHANNELS = 4
_GROUP = 6
"""Patches projected together."""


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
        locate(_six(affines, n), grid, image.shape, corners, fractions)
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
        locate(_six(affines, n), grid, image.shape, corners, fractions)
        for k in range(height * width):
            x, y = fractions[0, k], fractions[1, k]
            for channel in range(channels):
                at = np.int64(corners[k]) + channel
                top = (f32(1) - x) * pixels[at] + x * pixels[at + channels]
                bottom = (f32(1) - x) * pixels[at + row] + x * pixels[at + row + channels]
                flat[n, k, channel] = top + y * (bottom - top)


def warp(image: np.ndarray, affines: np.ndarray, patches: np.ndarray) -> None:
    """``image`` is ``(H, W, C)`` and at least 2x2, ``affines`` is ``(N, 6)``, and ``patches`` is ``(N, h, w, C)``."""

    def warp_some(some: slice) -> None:
        if image.shape[2] <= _MOST_UNROLLED_CHANNELS:
            _warp_few(image, (0,) * image.shape[2], affines[some], patches[some])
        else:
            _warp_many(image, affines[some], patches[some])

    in_parts(warp_some, len(patches), parts_worth(nanoseconds=patches.size))


@kernel
def _patch_errors(maps: np.ndarray, cues: tuple, affines: np.ndarray, models: np.ndarray, errors: np.ndarray) -> None:
    grid, corners, fractions = _pixel_grid(PATCH_SIDE, PATCH_SIDE)
    size, rank = corners.size, models.shape[1] - 1
    planes, centred = np.empty((len(cues), size), f32), np.zeros((len(cues), _GROUP, size), f32)
    coefficients = np.empty((_GROUP, rank + 3), f32)
    for first in range(0, len(affines), _GROUP):
        count = min(_GROUP, len(affines) - first)
        for n in range(count):
            locate(_six(affines, first + n), grid, maps.shape, corners, fractions)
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
