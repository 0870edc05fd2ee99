"""Linear SVMs over hashed grid cells, for each object. Samples are the columns of ``(N, features, n)``.

n is a multiple of 16. A grid is rows of (feature, 1 / cell size, offset), padded with zeros, and has a table in
``weights``, which is ``(N, tables, cells)``. Tables beyond the grids are a second SVM's, on the first grids.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    gather,
    lane_numbers,
    load,
    lowest_bit,
    splat,
    store,
    to_floats,
    to_ints,
)
from gputrack.backends.layouts import GRIDS_PER_GROUP, TABLE_BITS

_GOLDEN = np.uint32(0x9E3779B1).view(np.int32)
_FEATURE, _SCALE, _OFFSET = range(3)
_CHUNK = 1024  # samples that one group of tables serves before the next, so that their cells stay in the first cache


@loop
def _find_cells(
    samples: np.ndarray, first: int, count: int, group: np.ndarray, table_size: int, cells: np.ndarray
) -> None:
    """A row of ``cells`` for each of a group's three grids, which share each load of a feature."""
    dimensions, shift, stride = group.shape[1], 32 - lowest_bit(table_size), cells.shape[1]
    while group[0, dimensions - 1, _SCALE] == 0:
        dimensions -= 1
    for at in range(0, count, LANES):
        one = two = three = splat(0)
        for d in range(dimensions):
            values = load(samples, np.int64(group[0, d, _FEATURE]) * samples.shape[1] + first + at)
            scale = group[0, d, _SCALE]
            one = (one + to_ints(values * scale + group[0, d, _OFFSET])) * _GOLDEN
            two = (two + to_ints(values * scale + group[1, d, _OFFSET])) * _GOLDEN
            three = (three + to_ints(values * scale + group[2, d, _OFFSET])) * _GOLDEN
        store(cells, at, one >> shift)
        store(cells, stride + at, two >> shift)
        store(cells, 2 * stride + at, three >> shift)


@loop
def _add_weights(tables: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> None:
    """From the first three ``tables``."""
    one, two, three = cells[0].view(np.uint32), cells[1].view(np.uint32), cells[2].view(np.uint32)
    first, second, third = tables[0], tables[1], tables[2]
    for i in range(scores.size):
        scores[i] += first[one[i]] + second[two[i]] + third[three[i]]


@loop
def _add_both_weights(
    tables: np.ndarray, others: np.ndarray, cells: np.ndarray, scores: np.ndarray, other_scores: np.ndarray
) -> None:
    """As ``_add_weights``, for two SVMs with one load of each cell."""
    one, two, three = cells[0].view(np.uint32), cells[1].view(np.uint32), cells[2].view(np.uint32)
    for i in range(scores.size):
        a, b, c = one[i], two[i], three[i]
        scores[i] += tables[0, a] + tables[1, b] + tables[2, c]
        other_scores[i] += others[0, a] + others[1, b] + others[2, c]


@kernel
def score(samples: np.ndarray, grids: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """``scores`` is ``(N, SVMs, n)``."""
    table_size, grid_count, count = weights.shape[2], grids.shape[1], samples.shape[2]
    cells = aligned(GRIDS_PER_GROUP * _CHUNK).view(np.int32).reshape(GRIDS_PER_GROUP, _CHUNK)
    scores.fill(0)
    for n in range(len(samples)):
        for grid in range(0, grid_count, GRIDS_PER_GROUP):
            for first in range(0, count, _CHUNK):
                stop = min(first + _CHUNK, count)
                _find_cells(samples[n], first, stop - first, grids[n, grid:], table_size, cells)
                own, others = weights[n, grid:], weights[n, grid_count + grid :]
                if len(others):
                    _add_both_weights(own, others, cells, scores[n, 0, first:stop], scores[n, 1, first:stop])
                else:
                    _add_weights(own, cells, scores[n, 0, first:stop])


@kernel
def learn(
    samples: np.ndarray, labels: np.ndarray, grids: np.ndarray, svm: int, rate: float, weights: np.ndarray
) -> None:
    """One hinge step of SVM 0 or 1, from integer counts of the samples inside the margin. A label of 0 is ignored."""
    grid_count, table_size, count = grids.shape[1], weights.shape[2], labels.shape[1]
    used = weights.shape[1] - grid_count if svm else grid_count
    cells, scores = aligned(used * count).view(np.int32).reshape(used, count), np.empty(count, f32)
    voters, votes = np.empty(count, np.uint32), np.empty(count, np.int32)
    tally, touched = np.zeros(table_size, np.int32), np.empty(count + 1, np.uint32)
    for n in range(len(samples)):
        tables, signs, voting = weights[n, svm * grid_count :], labels[n], 0
        scores.fill(0)
        for grid in range(0, used, GRIDS_PER_GROUP):
            _find_cells(samples[n], 0, count, grids[n, grid:], table_size, cells[grid:])
            _add_weights(tables[grid:], cells[grid:], scores)
        for i in range(count):
            voters[voting], votes[voting] = i, 1 if signs[i] > 0 else 1 << 16
            voting += (signs[i] != 0) & (signs[i] * scores[i] < 1)
        for grid in range(used):
            table, own, distinct = tables[grid], cells[grid].view(np.uint32), 0
            for i in range(voting):
                cell = touched[distinct] = own[voters[i]]
                distinct += tally[cell] == 0
                tally[cell] += votes[i]
            for cell in touched[:distinct]:
                up, down = f32(tally[cell] & 0xFFFF), f32(tally[cell] >> 16)
                table[cell] += f32(rate) * (up - down) / (f32(1) + (up + down) / f32(8))
                tally[cell] = 0


@kernel
def pick(
    samples: np.ndarray, labels: np.ndarray, phases: np.ndarray, picked: np.ndarray, picked_labels: np.ndarray
) -> None:
    """One sample from each of as many equal stretches as are wanted. An object's uint32 phase varies the choice."""
    picks = picked_labels.shape[1]
    stretch, indices = f32((labels.shape[1] - 0.5) / picks), np.empty(picks, np.int32)
    for n in range(len(samples)):
        for at in range(0, picks, LANES):
            number = lane_numbers() + at
            spread = to_floats((number * _GOLDEN + np.int32(phases[n])) >> 24) * 2.0**-8
            store(indices, at, to_ints((to_floats(number) + spread) * stretch))
            store(picked_labels[n], at, gather(labels[n], load(indices, at)))
        for feature in range(samples.shape[1]):
            row, out = samples[n, feature], picked[n, feature]
            for i in range(picks):
                out[i] = row[np.uint32(indices[i])]


@kernel
def average(samples: np.ndarray, grids: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    """An edge-preserving blur for one object, with no leading axis: the mean of ``values`` in each sample's cells."""
    cells = np.empty((GRIDS_PER_GROUP, values.size), np.int32)
    result[:] = 0
    for grid in range(0, len(grids), GRIDS_PER_GROUP):
        _find_cells(samples, 0, values.size, grids[grid:], 1 << TABLE_BITS, cells)
        sums = np.zeros((GRIDS_PER_GROUP, 1 << TABLE_BITS), f32)
        counts = np.zeros_like(sums)
        for table in range(GRIDS_PER_GROUP):
            for i in range(values.size):
                sums[table, cells[table, i]] += values[i]
                counts[table, cells[table, i]] += f32(len(grids))
            for cell in range(1 << TABLE_BITS):
                sums[table, cell] /= max(counts[table, cell], f32(1))
        _add_weights(sums, cells, result)
