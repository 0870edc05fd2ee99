import numpy as np

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("distance")


def to_positive(field: DeviceArray, limit: int, distance: DeviceArray) -> None:
    height, width = field.shape[-2:]
    gaps, extent = field.gpu.empty(field.shape, np.int32), (width, height, field.size // (height * width))
    KERNELS.each("column_gaps", extent, field, height, width, limit, gaps)
    KERNELS.each("best_column", extent, gaps, height, width, distance)
