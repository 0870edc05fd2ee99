"""Chambolle-Pock steps on Σ g|∇u| − force·u over 0 ≤ u ≤ 1, with the dual and primal updates in one sweep."""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    clip,
    lane_numbers,
    load,
    load_part,
    splat,
    store,
    store_part,
    where,
    window,
)

_U, _AHEAD, _DUAL_X, _DUAL_Y, _COST_X, _COST_Y, _FORCE = (LANES * k for k in range(7))
_CELL = 7 * LANES  # everything about 16 pixels lies together


@kernel
def _solve(force: np.ndarray, costs: np.ndarray, iterations: int, sigma: float, tau: float, u: np.ndarray) -> None:
    height, width = force.shape
    stride = -(-width // LANES) * _CELL
    state = aligned((height + 2) * stride)
    state[:] = 0  # the duals, and a row above and below
    for y in range(height):
        for x in range(0, width, LANES):
            at, cell, n = y * width + x, (y + 1) * stride + x // LANES * _CELL, width - x
            pull = load_part(force, at, n)
            store(state, cell + _U, where(pull > 0, 1, 0))
            store(state, cell + _AHEAD, where(pull > 0, 1, 0))
            store(state, cell + _COST_X, where(lane_numbers() < n - 1, load_part(costs, at, n), 0))
            store(state, cell + _COST_Y, load_part(costs, force.size + at, n if y < height - 1 else 0))
            store(state, cell + _FORCE, pull)

    for _ in range(iterations):
        previous = splat(0.0)
        for cell in range(stride, (height + 1) * stride, _CELL):
            ahead, cost_x, cost_y = load(state, cell + _AHEAD), load(state, cell + _COST_X), load(state, cell + _COST_Y)
            right, below = window(ahead, load(state, cell + _CELL + _AHEAD), 1), load(state, cell + stride + _AHEAD)
            dual_x = clip(load(state, cell + _DUAL_X) + sigma * (right - ahead), 0 - cost_x, cost_x)
            dual_y = clip(load(state, cell + _DUAL_Y) + sigma * (below - ahead), 0 - cost_y, cost_y)
            divergence = (dual_x - window(previous, dual_x, 15)) + (dual_y - load(state, cell - stride + _DUAL_Y))
            old = load(state, cell + _U)
            new = clip(old + tau * (divergence + load(state, cell + _FORCE)), 0, 1)
            store(state, cell + _U, new)
            store(state, cell + _AHEAD, 2 * new - old)
            store(state, cell + _DUAL_X, dual_x)
            store(state, cell + _DUAL_Y, dual_y)
            previous = dual_x

    for y in range(height):
        for x in range(0, width, LANES):
            store_part(u, y * width + x, width - x, load(state, (y + 1) * stride + x // LANES * _CELL + _U))


@kernel
def solve(force: np.ndarray, costs: np.ndarray, iterations: int, sigma: float, tau: float, u: np.ndarray) -> None:
    """``force`` is ``([N,] H, W)``, and ``costs`` ``([N,] 2, H, W)``: the price of a cut to the right, and below."""
    height, width = force.shape[-2:]
    forces, all_costs, us = (
        force.reshape(-1, height, width),
        costs.reshape(-1, 2, height, width),
        u.reshape(-1, height, width),
    )
    for n in range(len(forces)):
        _solve(forces[n], all_costs[n], iterations, f32(sigma), f32(tau), us[n])
