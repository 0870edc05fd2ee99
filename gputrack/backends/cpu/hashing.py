"""A linear SVM over hashed grid cells. Samples are the columns of ``(features, n)``, with n a multiple of 16.

A grid is ``(dimensions, 3)`` rows of (feature, 1 / cell size, offset), and owns one row of ``weights``.
"""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import LANES, gather, lane_numbers, load, splat, store, to_floats, to_ints
from gputrack.backends.records import TABLE_BITS

_GOLDEN = np.uint32(0x9E3779B1).view(np.int32)


@inline
def _cells(samples: np.ndarray, at: int, grids: np.ndarray, table: int) -> Any:
    code = splat(0)
    for d in range(grids.shape[1]):
        value = load(samples, np.int64(grids[table, d, 0]) * samples.shape[1] + at)
        code = (code + to_ints(value * grids[table, d, 1] + grids[table, d, 2])) * _GOLDEN
    return (code >> (32 - TABLE_BITS)) + (table << TABLE_BITS)


@loop
def score(samples: np.ndarray, grids: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for at in range(0, scores.size, LANES):
        total = splat(0.0)
        for table in range(len(grids)):
            total += gather(weights, _cells(samples, at, grids, table))
        store(scores, at, total)


@kernel
def learn(
    samples: np.ndarray, labels: np.ndarray, grids: np.ndarray, rate: float, counts: np.ndarray, weights: np.ndarray
) -> None:
    """One hinge step from integer counts of the samples inside the margin. ``counts`` starts and ends at zero."""
    tables = len(grids)
    cells, totals = np.empty((tables, LANES), np.int32), np.empty(LANES, f32)
    touched, used = np.empty(labels.size * tables, np.int32), 0
    flat_counts, flat_weights = counts.reshape(-1), weights.reshape(-1)
    for at in range(0, labels.size, LANES):
        total = splat(0.0)
        for table in range(tables):
            cell = _cells(samples, at, grids, table)
            store(cells, table * LANES, cell)
            total += gather(weights, cell)
        store(totals, 0, total)
        for lane in range(LANES):
            label = labels[at + lane]
            if label != 0 and label * totals[lane] < 1:
                vote = 1 if label > 0 else 1 << 16
                for table in range(tables):
                    index = np.uint32(cells[table, lane])
                    touched[used] = index
                    used += flat_counts[index] == 0
                    flat_counts[index] += vote
    for index in touched[:used]:
        up, down = f32(flat_counts[index] & 0xFFFF), f32(flat_counts[index] >> 16)
        flat_weights[index] += f32(rate) * (up - down) / (f32(1) + (up + down) / f32(8))
        flat_counts[index] = 0


@loop
def pick(
    samples: np.ndarray, labels: np.ndarray, phase: np.ndarray, picked: np.ndarray, picked_labels: np.ndarray
) -> None:
    """An even spread of the samples, which starts a share ``phase[0]`` of the way through them."""
    start = np.int64(phase[0] * 2.0**24) << 8
    for at in range(0, picked_labels.size, LANES):
        spread = ((lane_numbers() + at) * _GOLDEN + start) >> 8
        index = to_ints(to_floats(spread) * f32((labels.size - 0.5) * 2.0**-24))
        store(picked_labels, at, gather(labels, index))
        for feature in range(len(samples)):
            store(picked, feature * picked_labels.size + at, gather(samples, index + feature * labels.size))


@kernel
def average(samples: np.ndarray, grids: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    """The mean of ``values`` in each sample's cell, averaged over the grids: an edge-preserving blur."""
    cells, sums = np.empty(values.size, np.int32), np.zeros(2 << TABLE_BITS, f32)
    for table in range(len(grids)):
        for at in range(0, values.size, LANES):
            store(cells, at, 2 * _cells(samples, at, grids[table:], 0))
        for i in range(values.size):
            cell = np.uint32(cells[i])
            sums[cell] += values[i]
            sums[cell + np.uint32(1)] += f32(len(grids))
        for at in range(0, values.size, LANES):
            mean = gather(sums, load(cells, at)) / gather(sums, load(cells, at) + 1)
            store(result, at, load(result, at) + mean if table else mean)
        sums[:] = 0
