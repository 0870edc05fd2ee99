"""What the mask tracker knows of each pixel's look. Widths are multiples of 16."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, loop
from gputrack.backends.cpu.simd import LANES, lane_numbers, load, log, splat, store, to_floats, window
from gputrack.backends.records import MEASURES, SETTINGS


@loop
def luma_chroma(rgb: np.ndarray, result: np.ndarray) -> None:
    """Y and, if ``result`` has three planes, Cr and Cb. Chroma is tripled, since shading changes it less."""
    size = rgb.size // 3
    for at in range(0, size, LANES):
        red, blue = load(rgb, at), load(rgb, 2 * size + at)
        luma = 0.299 * red + 0.587 * load(rgb, size + at) + 0.114 * blue
        store(result, at, luma)
        if len(result) == 3:
            store(result, size + at, (3 * 0.713) * (red - luma))
            store(result, 2 * size + at, (3 * 0.564) * (blue - luma))


@inline
def _steps(colour: np.ndarray, plane: int, y: int, x: int) -> Any:
    """The change to the right and the change downwards."""
    _, height, width = colour.shape
    at = (plane * height + y) * width + x
    here = load(colour, at)
    right = load(colour, at + 1) if x + LANES < width else window(here, splat(colour[plane, y, width - 1]), 1)
    return right - here, load(colour, at + min(height - 1 - y, 1) * width) - here


@loop
def differentiate(colour: np.ndarray, strength: np.ndarray, tensor: np.ndarray, contrast: np.ndarray) -> None:
    """The luma gradient's size and structure tensor, and the squared colour change to the right and downwards."""
    _, height, width = colour.shape
    size = height * width
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * width + x
            (x0, y0), (x1, y1), (x2, y2) = _steps(colour, 0, y, x), _steps(colour, 1, y, x), _steps(colour, 2, y, x)
            luma = load(colour, at)
            left = load(colour, at - 1) if x else window(splat(colour[0, y, 0]), luma, 15)
            dx, dy = x0 + (luma - left), y0 + (luma - load(colour, at - min(y, 1) * width))
            store(strength, at, abs(dx) + abs(dy))
            store(tensor, at, dx * dx - dy * dy)
            store(tensor, size + at, 2 * dx * dy)
            store(tensor, 2 * size + at, dx * dx + dy * dy)
            store(contrast, at, x0 * x0 + x1 * x1 + x2 * x2)
            store(contrast, size + at, y0 * y0 + y1 * y1 + y2 * y2)


@loop
def finish(settings: np.ndarray, measures: np.ndarray, features: np.ndarray) -> None:
    """Turn the blurred planes from 6 on into log texture, orientation and the position on the carried mask."""
    s, m = settings.view(SETTINGS)[0], measures.view(MEASURES)[0]
    _, height, width = features.shape
    size = height * width
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * width + x
            for plane in range(6 if s.is_grey else 7, 8):
                store(features, plane * size + at, log(2 + load(features, plane * size + at)))
            share = 1 / (load(features, 10 * size + at) + 20)
            store(features, 8 * size + at, load(features, 8 * size + at) * share)
            store(features, 9 * size + at, load(features, 9 * size + at) * share)
            store(features, 10 * size + at, (to_floats(lane_numbers() + x) - m.carried_x) * s.position_x)
            store(features, 11 * size + at, (y - m.carried_y) * s.position_y)
