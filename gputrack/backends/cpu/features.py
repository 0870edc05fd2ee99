"""What the outline tracker knows of each pixel's look. Borders replicate."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import LANES, lane_numbers, load, log, splat, store, to_floats, window
from gputrack.backends.cpu.squares import square_mean
from gputrack.backends.layouts import LUMA as LUMA_SHARES
from gputrack.backends.planes import (
    ACROSS,
    CB,
    CB_GAIN,
    COSINE,
    CR,
    CR_GAIN,
    DOWN,
    GRADIENT,
    LUMA,
    MEAN_CB,
    MEAN_CR,
    MEAN_LUMA,
    MEAN_RADIUS,
    POSITION_X,
    POSITION_Y,
    SINE,
    TENSOR_COSINE,
    TENSOR_ENERGY,
    TENSOR_RADIUS,
    TENSOR_SINE,
    TEXTURE,
    WIDE_LUMA,
    WIDE_LUMA_RADIUS,
    WIDE_TEXTURE,
    WIDE_TEXTURE_RADIUS,
)

_RED, _GREEN, _BLUE = LUMA_SHARES


@inline
def _steps(features: np.ndarray, plane: int, y: int, x: int) -> Any:
    """The change to the right and the change downwards."""
    side = features.shape[1]
    at = (plane * side + y) * side + x
    here = load(features, at)
    right = load(features, at + 1) if x + LANES < side else window(here, splat(features[plane, y, side - 1]), 1)
    return right - here, load(features, at + min(side - 1 - y, 1) * side) - here


@inline
def _convert_row(rgb: np.ndarray, y: int, luma: np.ndarray, features: np.ndarray) -> None:
    side, size = len(luma), luma.size
    for at in range(y * side, (y + 1) * side, LANES):
        red, blue = load(rgb, at), load(rgb, 2 * size + at)
        value = _RED * red + _GREEN * load(rgb, size + at) + _BLUE * blue
        store(luma, at, value)
        store(features, LUMA * size + at, value)
        store(features, CR * size + at, CR_GAIN * (red - value))
        store(features, CB * size + at, CB_GAIN * (blue - value))


@inline
def _differentiate_row(y: int, features: np.ndarray, tensor: np.ndarray, contrast: np.ndarray) -> None:
    side = features.shape[1]
    size = side * side
    for x in range(0, side, LANES):
        at = y * side + x
        luma_x, luma_y = _steps(features, LUMA, y, x)
        cr_x, cr_y = _steps(features, CR, y, x)
        cb_x, cb_y = _steps(features, CB, y, x)
        here = load(features, LUMA * size + at)
        left = load(features, LUMA * size + at - 1) if x else window(splat(features[LUMA, y, 0]), here, 15)
        above = load(features, LUMA * size + at - min(y, 1) * side)
        dx, dy = luma_x + (here - left), luma_y + (here - above)
        store(features, GRADIENT * size + at, abs(dx) + abs(dy))
        store(tensor, TENSOR_COSINE * size + at, dx * dx - dy * dy)
        store(tensor, TENSOR_SINE * size + at, 2 * dx * dy)
        store(tensor, TENSOR_ENERGY * size + at, dx * dx + dy * dy)
        store(contrast, ACROSS * size + at, luma_x * luma_x + cr_x * cr_x + cb_x * cb_x)
        store(contrast, DOWN * size + at, luma_y * luma_y + cr_y * cr_y + cb_y * cb_y)


@loop
def differentiate(
    rgb: np.ndarray, luma: np.ndarray, features: np.ndarray, tensor: np.ndarray, contrast: np.ndarray
) -> None:
    """The features up to ``GRADIENT``, the luma's structure tensor, and squared colour changes to neighbours."""
    side = luma.shape[1]
    for n in range(len(rgb)):
        _convert_row(rgb[n], 0, luma[n], features[n])
        for y in range(side):
            if y + 1 < side:
                _convert_row(rgb[n], y + 1, luma[n], features[n])
            _differentiate_row(y, features[n], tensor[n], contrast[n])


@inline
def _take_logarithm(plane: np.ndarray) -> None:
    for at in range(0, plane.size, LANES):
        store(plane, at, log(2 + load(plane, at)))


@kernel
def describe(settings: np.ndarray, measures: np.ndarray, tensor: np.ndarray, features: np.ndarray) -> None:
    """The other features: local means, log texture, orientation, and the position on the carried mask."""
    side = features.shape[2]
    for n in range(len(features)):
        s, m, planes = settings[n], measures[n], features[n]
        square_mean(planes[LUMA], MEAN_RADIUS, planes[MEAN_LUMA])
        square_mean(planes[GRADIENT], MEAN_RADIUS, planes[TEXTURE])
        _take_logarithm(planes[TEXTURE])
        if s.is_grey:
            square_mean(planes[LUMA], WIDE_LUMA_RADIUS, planes[WIDE_LUMA])
            square_mean(planes[GRADIENT], WIDE_TEXTURE_RADIUS, planes[WIDE_TEXTURE])
            _take_logarithm(planes[WIDE_TEXTURE])
        else:
            square_mean(planes[CR], MEAN_RADIUS, planes[MEAN_CR])
            square_mean(planes[CB], MEAN_RADIUS, planes[MEAN_CB])

        cosine, sine, across, down = planes[COSINE], planes[SINE], planes[POSITION_X], planes[POSITION_Y]
        energy = across  # until the position takes its place
        square_mean(tensor[n, TENSOR_COSINE], TENSOR_RADIUS, cosine)
        square_mean(tensor[n, TENSOR_SINE], TENSOR_RADIUS, sine)
        square_mean(tensor[n, TENSOR_ENERGY], TENSOR_RADIUS, energy)
        centre_x, centre_y, unit_x, unit_y = m.carried_x, m.carried_y, s.position_x, s.position_y
        for y in range(side):
            for x in range(0, side, LANES):
                at = y * side + x
                share = 1 / (load(energy, at) + 20)
                store(cosine, at, load(cosine, at) * share)
                store(sine, at, load(sine, at) * share)
                store(across, at, (to_floats(lane_numbers() + x) - centre_x) * unit_x)
                store(down, at, (f32(y) - centre_y) * unit_y)
