import numpy as np

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module
from gputrack.backends.region_layout import MERGING_ROUNDS

KERNELS = Module("basins")


def split(
    evidence: DeviceArray,
    floor: int,
    heights: DeviceArray,
    zero: int,
    dip: float,
    scratch: DeviceArray,
    keys: DeviceArray,
) -> None:
    shape, extent, count = evidence.shape, evidence.shape[::-1], evidence.size
    parents, tops, passes = scratch[0], scratch[1], evidence.gpu.empty(shape, np.uint64)
    KERNELS.each("climb", extent, evidence, floor, heights, *shape, parents, passes)
    for _ in range(MERGING_ROUNDS):
        KERNELS.each("find_tops", count, parents, count, tops)
        KERNELS.each("find_passes", extent, tops, heights, *shape, zero, dip, passes)
        KERNELS.each("cross_passes", count, tops, passes, count, parents)
    KERNELS.each("write_keys", count, parents, count, shape[1], keys)
