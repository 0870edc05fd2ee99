import numpy as np

from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

_THREADS = 1024
KERNELS = Module("hashing", THREADS=_THREADS, TABLE_BITS=layouts.TABLE_BITS)


def _tables(weights: DeviceArray) -> tuple[DeviceArray, int, int]:
    _, tables, cells = weights.shape
    return weights, tables, cells.bit_length() - 1


def score(samples: DeviceArray, grids: DeviceArray, weights: DeviceArray, scores: DeviceArray) -> None:
    objects, features, count = samples.shape
    inputs = (samples, features, count, grids, *grids.shape[1:3])
    KERNELS.each_of("score", objects, count, *inputs, *_tables(weights), scores)


def learn(
    samples: DeviceArray, labels: DeviceArray, grids: DeviceArray, svm: int, rate: float, weights: DeviceArray
) -> None:
    objects, features, count = samples.shape
    inputs = (samples, features, count, labels, grids, *grids.shape[1:3])
    KERNELS.launch("learn", (1, 1, objects), _THREADS, *inputs, svm, rate, *_tables(weights))


def pick(
    samples: DeviceArray, labels: DeviceArray, phases: DeviceArray, picked: DeviceArray, picked_labels: DeviceArray
) -> None:
    objects, picks = picked_labels.shape
    KERNELS.each_of("pick", objects, picks, samples, *samples.shape[1:], labels, phases, picked, picks, picked_labels)


def average(samples: DeviceArray, grids: DeviceArray, values: DeviceArray, result: DeviceArray) -> None:
    sums = samples.gpu.zeros((len(grids) << layouts.TABLE_BITS, 2), np.int32)
    KERNELS.each("add_to_cells", values.size, samples, values.size, grids, *grids.shape[:2], values, sums)
    KERNELS.each("read_means", values.size, samples, values.size, grids, *grids.shape[:2], sums, result)
