import numpy as np

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("distance")


def to_positive(field: DeviceArray, limit: int, distance: DeviceArray) -> None:
    gaps = field.gpu.empty(field.shape, np.int32)
    KERNELS.each("column_gaps", field.shape[::-1], field, *field.shape, limit, gaps)
    KERNELS.each("best_column", field.shape[::-1], gaps, *field.shape, distance)
