import numpy as np

from gputrack.backends.cuda import memory
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module
from gputrack.backends.records import TABLE_BITS

KERNELS = Module("hashing", TABLE_BITS=TABLE_BITS)


def score(samples: DeviceArray, grids: DeviceArray, weights: DeviceArray, scores: DeviceArray) -> None:
    KERNELS.each("score", scores.size, samples, scores.size, grids, *grids.shape[:2], weights, scores)


def learn(samples: DeviceArray, labels: DeviceArray, grids: DeviceArray, rate: float, weights: DeviceArray) -> None:
    counts = weights.gpu.empty(weights.shape, np.int32)
    memory.clear(counts)
    KERNELS.each("vote", labels.size, samples, labels.size, labels, grids, *grids.shape[:2], weights, counts)
    KERNELS.each("apply_votes", counts.size, counts, counts.size, rate, weights)


def pick(
    samples: DeviceArray, labels: DeviceArray, phase: DeviceArray, picked: DeviceArray, picked_labels: DeviceArray
) -> None:
    picks = picked_labels.size
    KERNELS.each("pick", picks, samples, *samples.shape, labels, phase, picked, picks, picked_labels)


def average(samples: DeviceArray, grids: DeviceArray, values: DeviceArray, result: DeviceArray) -> None:
    sums = samples.gpu.empty((len(grids) << TABLE_BITS, 2), np.int32)
    memory.clear(sums)
    KERNELS.each("add_to_cells", values.size, samples, values.size, grids, *grids.shape[:2], values, sums)
    KERNELS.each("read_means", values.size, samples, values.size, grids, *grids.shape[:2], sums, result)
