import math

import numpy as np

from gputrack.backends.cuda import memory
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

_TILE_DEPTH, _TILE_HEIGHT, _TILE_WIDTH = _TILE = 16, 14, 30
KERNELS = Module("volume", TILE_DEPTH=_TILE_DEPTH, TILE_HEIGHT=_TILE_HEIGHT, TILE_WIDTH=_TILE_WIDTH)


def evolve(
    phi: DeviceArray,
    edge_weight: DeviceArray,
    area_weight: DeviceArray,
    result: DeviceArray,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float,
    narrow_band: bool,
    spacing: tuple[float, ...],
) -> None:
    if iterations == 0:
        memory.copy(phi, result)
        return
    batch, *shape = phi.shape
    grid, block = (math.prod(map(blocks, shape, _TILE)), batch), (_TILE_WIDTH + 2, _TILE_HEIGHT + 2)
    weights = [part for w in (edge_weight, area_weight) for part in (w, math.prod(shape) if len(w) > 1 else 0)]
    flow = (*(1 / step for step in spacing), mu, timestep, epsilon, narrow_band)
    targets = (result, phi.gpu.empty(phi.shape) if iterations > 1 else result)
    stepped = phi.gpu.empty((2, math.prod(grid)), np.int32)
    for step in range(iterations):
        target = targets[(iterations - 1 - step) % 2]
        band = (step < 2, stepped[step % 2], stepped[1 - step % 2])  # the first two steps fill both targets
        KERNELS.launch("step", grid, block, phi, *weights, target, *shape, *flow, *band)
        phi = target


def indicator(
    grey: DeviceArray,
    taps_z: DeviceArray,
    taps_y: DeviceArray,
    taps_x: DeviceArray,
    spacing: tuple[float, ...],
    g: DeviceArray,
) -> None:
    (depth, height, width), smooth = g.shape, g.gpu.empty(g.shape)
    KERNELS.each("convolve", g.size, grey, g.size, depth, height * width, taps_z, taps_z.size // 2, smooth)
    KERNELS.each("convolve", g.size, smooth, g.size, height, width, taps_y, taps_y.size // 2, g)
    KERNELS.each("convolve", g.size, g, g.size, width, 1, taps_x, taps_x.size // 2, smooth)
    KERNELS.each("stopping_function", g.size, smooth, *g.shape, *(1 / step for step in spacing), g)
