"""Chambolle-Pock steps on Σ g|∇u| − force·u over 0 ≤ u ≤ 1, with the dual and primal updates in one sweep.

All the steps go down the picture together, each a row behind the last, so that the rows in work stay in the cache.
A cell of 16 pixels is skipped while it and its neighbours are at rest, which changes no value.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    any_lane,
    clip,
    lane_numbers,
    load,
    load_part,
    store,
    store_part,
    where,
    window,
)

_U, _AHEAD, _DUAL_X, _DUAL_Y, _COST_X, _COST_Y, _FORCE = (LANES * k for k in range(7))
_CELL = 7 * LANES  # everything about 16 pixels lies together


@inline
def _start_row(force: np.ndarray, costs: np.ndarray, y: int, row: np.ndarray) -> None:
    height, width = force.shape
    for x in range(0, width, LANES):
        at, cell, n = y * width + x, (x // LANES + 1) * _CELL, width - x
        pull = load_part(force, at, n)
        store(row, cell + _U, where(pull > 0, 1, 0))
        store(row, cell + _AHEAD, where(pull > 0, 1, 0))
        store(row, cell + _DUAL_X, 0)
        store(row, cell + _DUAL_Y, 0)
        store(row, cell + _COST_X, where(lane_numbers() < n - 1, load_part(costs, at, n), 0))
        store(row, cell + _COST_Y, load_part(costs, force.size + at, n if y < height - 1 else 0))
        store(row, cell + _FORCE, pull)


@inline
def _step(state: np.ndarray, above: int, cell: int, below: int, sigma: float, tau: float) -> bool:
    """Update one cell, given where it and the two beside it in its column start. Says whether it changed."""
    ahead, cost_x, cost_y = load(state, cell + _AHEAD), load(state, cell + _COST_X), load(state, cell + _COST_Y)
    old, old_x, old_y = load(state, cell + _U), load(state, cell + _DUAL_X), load(state, cell + _DUAL_Y)
    right = window(ahead, load(state, cell + _CELL + _AHEAD), 1)
    dual_x = clip(old_x + sigma * (right - ahead), 0 - cost_x, cost_x)
    dual_y = clip(old_y + sigma * (load(state, below + _AHEAD) - ahead), 0 - cost_y, cost_y)
    from_left = window(load(state, cell - _CELL + _DUAL_X), dual_x, 15)
    divergence = (dual_x - from_left) + (dual_y - load(state, above + _DUAL_Y))
    new = clip(old + tau * (divergence + load(state, cell + _FORCE)), 0, 1)
    store(state, cell + _U, new)
    store(state, cell + _AHEAD, 2 * new - old)
    store(state, cell + _DUAL_X, dual_x)
    store(state, cell + _DUAL_Y, dual_y)
    return any_lane((new != old) | (ahead != old) | (dual_x != old_x) | (dual_y != old_y))


@kernel
def _solve(force: np.ndarray, costs: np.ndarray, iterations: int, sigma: float, tau: float, u: np.ndarray) -> None:
    height, width = force.shape
    cells, ring = -(-width // LANES) + 2, min(iterations, height) + 2  # with a border of cells that stay 0
    stride = cells * _CELL
    state = aligned(ring * stride)
    state[:] = 0
    wanted = np.zeros((height + 2, cells), np.int32)  # by cell, the last step that it is known to need
    slots, chosen = np.arange(-1, height + 1) % ring * stride, np.empty(cells, np.int64)
    for turn in range(height + iterations):
        if turn < height:
            _start_row(force, costs, turn, state[slots[turn + 1] :])
        for step in range(max(turn - height, 0), min(iterations, turn)):
            row, count = turn - step, 0  # counting the border
            above, here, below = slots[row - 1], slots[row], slots[row + 1]
            for k in range(1, cells - 1):
                chosen[count] = k
                count += wanted[row, k] >= step
            for index in range(count):
                k = chosen[index]
                until = (step + 1) * _step(state, above + k * _CELL, here + k * _CELL, below + k * _CELL, sigma, tau)
                for y, x in ((row, k), (row, k - 1), (row, k + 1), (row - 1, k), (row + 1, k)):
                    wanted[y, x] = max(wanted[y, x], until)
        for x in range(0, width if turn >= iterations else 0, LANES):
            y = turn - iterations
            store_part(u, y * width + x, width - x, load(state, slots[y + 1] + (x // LANES + 1) * _CELL + _U))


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
