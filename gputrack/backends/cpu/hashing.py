"""A linear SVM over hashed grid cells. Samples are the columns of ``(features, n)``, with n a multiple of 16.

A grid is rows of (feature, 1 / cell size, offset), padded with zeros, and owns one row of ``weights``.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel, loop
from gputrack.backends.cpu.simd import LANES, aligned, gather, lane_numbers, load, store, to_floats, to_ints
from gputrack.backends.records import TABLE_BITS

_GOLDEN = np.uint32(0x9E3779B1).view(np.int32)
_CHUNK = 4096  # samples that one table serves before the next: their cells stay in cache, and so does the table


@loop
def _find_cells(samples: np.ndarray, first: int, grid: np.ndarray, cells: np.ndarray) -> None:
    last = len(grid) - 1
    while grid[last, 1] == 0:
        last -= 1
    for d in range(last + 1):
        start, scale, offset = np.int64(grid[d, 0]) * samples.shape[1] + first, grid[d, 1], grid[d, 2]
        shift = 32 - TABLE_BITS if d == last else 0
        for at in range(0, cells.size, LANES):
            code = to_ints(load(samples, start + at) * scale + offset)
            store(cells, at, ((load(cells, at) + code if d else code) * _GOLDEN) >> shift)


@loop
def _add_weights(weights: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> None:
    indices = cells.view(np.uint32)
    for i in range(indices.size):
        scores[i] += weights[indices[i]]


@kernel
def score(samples: np.ndarray, grids: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    cells = aligned(_CHUNK).view(np.int32)
    scores[:] = 0
    for first in range(0, scores.size, _CHUNK):
        for table in range(len(grids)):
            _find_cells(samples, first, grids[table], cells[: scores.size - first])
            _add_weights(weights[table], cells[: scores.size - first], scores[first:])


@kernel
def learn(samples: np.ndarray, labels: np.ndarray, grids: np.ndarray, rate: float, weights: np.ndarray) -> None:
    """One hinge step from integer counts of the samples inside the margin. A label of 0 is ignored."""
    cells, scores = aligned(len(grids) * labels.size).view(np.int32).reshape(len(grids), -1), np.zeros(labels.size, f32)
    for table in range(len(grids)):
        _find_cells(samples, 0, grids[table], cells[table])
        _add_weights(weights[table], cells[table], scores)
    voters, votes, count = np.empty(labels.size, np.uint32), np.empty(labels.size, np.int32), 0
    for i in range(labels.size):
        voters[count], votes[count] = i, 1 if labels[i] > 0 else 1 << 16
        count += (labels[i] != 0) & (labels[i] * scores[i] < 1)
    counts, touched = np.zeros(1 << TABLE_BITS, np.int32), np.empty(count + 1, np.uint32)
    for table in range(len(grids)):
        row, own, used = weights[table], cells[table].view(np.uint32), 0
        for i in range(count):
            cell = touched[used] = own[voters[i]]
            used += counts[cell] == 0
            counts[cell] += votes[i]
        for cell in touched[:used]:
            up, down = f32(counts[cell] & 0xFFFF), f32(counts[cell] >> 16)
            row[cell] += f32(rate) * (up - down) / (f32(1) + (up + down) / f32(8))
            counts[cell] = 0


@kernel
def pick(
    samples: np.ndarray, labels: np.ndarray, phase: np.ndarray, picked: np.ndarray, picked_labels: np.ndarray
) -> None:
    """One sample from each of as many equal stretches as are wanted. ``phase[0]``, 0..1, varies the choice."""
    start, stretch = np.int64(phase[0] * 2.0**24) << 8, f32((labels.size - 0.5) / picked_labels.size)
    indices = np.empty(picked_labels.size, np.int32)
    for at in range(0, indices.size, LANES):
        number = lane_numbers() + at
        store(
            indices, at, to_ints((to_floats(number) + to_floats((number * _GOLDEN + start) >> 24) * 2.0**-8) * stretch)
        )
        store(picked_labels, at, gather(labels, load(indices, at)))
    for feature in range(len(samples)):
        row, out = samples[feature], picked[feature]
        for i in range(indices.size):
            out[i] = row[np.uint32(indices[i])]


@kernel
def average(samples: np.ndarray, grids: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    """The mean of ``values`` in each sample's cell, averaged over the grids: an edge-preserving blur."""
    cells = np.empty(values.size, np.int32)
    result[:] = 0
    for table in range(len(grids)):
        sums, counts = np.zeros(1 << TABLE_BITS, f32), np.zeros(1 << TABLE_BITS, f32)
        _find_cells(samples, 0, grids[table], cells)
        for i in range(values.size):
            sums[cells[i]] += values[i]
            counts[cells[i]] += f32(len(grids))
        for cell in range(sums.size):
            sums[cell] /= max(counts[cell], f32(1))
        _add_weights(sums, cells, result)
