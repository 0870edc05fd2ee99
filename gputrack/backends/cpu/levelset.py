"""The level-set flow in vertical strips. A strip walks down the rows with all its derivatives in registers.

Of a vector's 16 columns the outer two only serve as neighbours, so a strip is 14 columns wide.
"""

from typing import Any

import numpy as np

from gputrack.backends.cpu.drlse import STRIP, dirac, to_left, to_right, well_factor
from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.rows import copy
from gputrack.backends.cpu.simd import LANES, any_lane, lane_numbers, load, sqrt, store, where
from gputrack.backends.cpu.slabs import evolve_on_threads

_PAD = 4  # mirrored rim: the stencil needs 2, and the band looks this far past a cell for the contour
_CELL_ROWS = 4  # the band is made of cells, one strip wide
_CELLS_PER_PASS = 8  # strips cover 32 rows at a time, which keeps a wide field in cache
_STEPS_PER_BAND = 4


@inline
def _normal(phi: np.ndarray, at: int, above: Any, below: Any) -> Any:
    """N = ∇φ/|∇φ|, the factor q that makes qN = (dp(|∇φ|) − 1)∇φ, and the sum of the four neighbours."""
    left, right = load(phi, at - 1), load(phi, at + 1)
    dx, dy = right - left, below - above  # twice the gradient
    length = sqrt(dx * dx + dy * dy)
    inverse = 1 / (length + 2e-10)
    return dx * inverse, dy * inverse, well_factor(0.5 * length), (left + right) + (above + below)


@loop
def _step_strip(
    fields: np.ndarray, source: int, at: int, rows: int, mu: float, timestep: float, epsilon: float
) -> None:
    """One step of ``rows`` rows from flat index ``at``. The fields are φ twice, the edge and the area weight."""
    phi, target, edge, area, stride = fields[source], fields[1 - source], fields[2], fields[3], fields.shape[2]
    is_output = (lane_numbers() > 0) & (lane_numbers() <= STRIP)
    above, centre, below = load(phi, at - stride), load(phi, at), load(phi, at + stride)
    _, ny_above, q_above, _ = _normal(phi, at - stride, load(phi, at - 2 * stride), centre)
    nx, ny, q, around = _normal(phi, at, above, below)
    for _ in range(rows):
        beyond = load(phi, at + 2 * stride)
        nx_below, ny_below, q_below, around_below = _normal(phi, at + stride, centre, beyond)
        qx = q * nx
        divergence = 0.5 * ((to_right(qx) - to_left(qx)) + (q_below * ny_below - q_above * ny_above))
        new = centre + (mu * timestep) * (divergence + (around - 4 * centre))
        if any_lane(abs(centre) < epsilon):
            w = load(edge, at)
            pull = (to_right(w) - to_left(w)) * nx + (load(edge, at + stride) - load(edge, at - stride)) * ny
            bend = (to_right(nx) - to_left(nx)) + (ny_below - ny_above)
            new += (timestep / epsilon) * dirac(centre * (1 / epsilon)) * (0.5 * (pull + w * bend) + load(area, at))
        store(target, at, where(is_output, new, load(target, at)))
        centre, below, ny_above, q_above = below, beyond, ny, q
        nx, ny, q, around = nx_below, ny_below, q_below, around_below
        at += stride


@loop
def _mirror(field: np.ndarray, height: int, width: int, depth: int) -> None:
    bottom, right = _PAD + height - 1, _PAD + width - 1
    for k in range(1, depth + 1):
        # A field thinner than the rim is mirrored again from what the smaller k has just written.
        across, down = k if width > 1 else 0, k if height > 1 else 0
        for y in range(_PAD - k + 1, bottom + k):
            field[y, _PAD - k], field[y, right + k] = field[y, _PAD + across], field[y, right - across]
        for outside, inside in ((_PAD - k, _PAD + down), (bottom + k, bottom - down)):
            copy(field[inside, _PAD - k : right + k + 1], field[outside, _PAD - k :])


@loop
def _near_contour(phi: np.ndarray, corner: int, epsilon: float) -> bool:
    """Whether a cell and its surroundings span values at which δε acts."""
    low = high = load(phi, corner)
    for row in range(_CELL_ROWS + 2 * _PAD):
        at = corner + row * phi.shape[1]
        left, right = load(phi, at), load(phi, at + STRIP + 2 * _PAD - LANES)
        low, high = min(low, min(left, right)), max(high, max(left, right))
    return any_lane(low < epsilon) and any_lane(high > -epsilon)


@loop
def _move_band(fields: np.ndarray, source: int, active: np.ndarray, before: np.ndarray, epsilon: float) -> None:
    """Only cells beside the old band can join the new one. ``before`` is scratch with a rim of one cell."""
    phi, other = fields[source], fields[1 - source]
    for row in range(active.shape[0]):
        copy(active[row], before[row + 1, 1:])
    for row in range(active.shape[0]):
        above, here, below = before[row], before[row + 1], before[row + 2]
        previous, current = False, above[1] | here[1] | below[1]
        for strip in range(active.shape[1]):
            following = above[strip + 2] | here[strip + 2] | below[strip + 2]
            if previous | current | following:
                top, left = row * _CELL_ROWS, strip * STRIP
                active[row, strip] = _near_contour(phi, top * phi.shape[1] + left, epsilon)
                if here[strip + 1] and not active[row, strip]:  # a frozen cell is the same in both copies
                    for y in range(top + _PAD, top + _PAD + _CELL_ROWS):
                        copy(phi[y, left + _PAD : left + _PAD + STRIP], other[y, left + _PAD :])
            previous, current = current, following


@loop
def _list_runs(active: np.ndarray, stride: int, runs: np.ndarray) -> int:
    """Merge active cells into vertical runs of (flat index, rows), and count them."""
    count = 0
    for first in range(0, active.shape[0], _CELLS_PER_PASS):
        for strip in range(active.shape[1]):
            in_run = False
            for row in range(first, min(first + _CELLS_PER_PASS, active.shape[0])):
                if active[row, strip] and not in_run:
                    runs[count, 0], runs[count, 1] = (row * _CELL_ROWS + _PAD) * stride + strip * STRIP + _PAD - 1, 0
                    count += 1
                in_run = active[row, strip]
                if in_run:
                    runs[count - 1, 1] += _CELL_ROWS
    return count


@kernel
def _evolve(
    phi: np.ndarray,
    edge_weight: np.ndarray,
    area_weight: np.ndarray,
    result: np.ndarray,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float,
    narrow_band: bool,
) -> None:
    batch, height, width = phi.shape
    rows, strips = -(-height // _CELL_ROWS), -(-width // STRIP)
    fields = np.empty((4, rows * _CELL_ROWS + 2 * _PAD, strips * STRIP + 2 * _PAD), f32)
    active, before = np.empty((rows, strips), np.bool_), np.zeros((rows + 2, strips + 2), np.bool_)
    runs = np.empty((rows * strips, 2), np.int64)
    for item in range(batch):
        inputs = (phi[item], phi[item], edge_weight[item % len(edge_weight)], area_weight[item % len(area_weight)])
        for index in range(4):
            field, values = fields[index], inputs[index]
            for y in range(field.shape[0]):
                line, given = field[y], values[min(max(y - _PAD, 0), height - 1)]
                line[:_PAD], line[_PAD + width :] = given[0], given[width - 1]
                copy(given, line[_PAD:])
        _mirror(fields[2], height, width, 1)
        active[:] = True
        count = _list_runs(active, fields.shape[2], runs)
        for step in range(iterations):
            _mirror(fields[step % 2], height, width, 2)
            if narrow_band and step % _STEPS_PER_BAND == 0:
                _move_band(fields, step % 2, active, before, epsilon)
                count = _list_runs(active, fields.shape[2], runs)
            for run in range(count):
                _step_strip(fields, step % 2, runs[run, 0], runs[run, 1], f32(mu), f32(timestep), f32(epsilon))
        for y in range(height):
            copy(fields[iterations % 2, y + _PAD, _PAD : _PAD + width], result[item, y])


def evolve(
    phi: np.ndarray,
    edge_weight: np.ndarray,
    area_weight: np.ndarray,
    result: np.ndarray,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float,
    narrow_band: bool,
) -> None:
    """All arrays are ``(B, H, W)``; a weight may have one field for the whole batch."""

    def step(*fields_and_steps: Any) -> None:
        _evolve(*fields_and_steps, mu, timestep, epsilon, narrow_band)

    evolve_on_threads(step, phi, (edge_weight, area_weight), result, iterations, narrow_band)


@loop
def largest_change(before: np.ndarray, after: np.ndarray, epsilon: float, result: np.ndarray) -> None:
    """The largest difference between two flat fields, both clipped to ±ε."""
    largest, limit = f32(0), f32(epsilon)
    for i in range(before.size):
        largest = max(largest, abs(min(max(after[i], -limit), limit) - min(max(before[i], -limit), limit)))
    result[0] = largest
