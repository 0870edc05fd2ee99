import numpy as np

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import KERNEL_FOLDER, Module, blocks
from gputrack.backends.region_layout import RegionSum, RunField, macros

_WARP, _ROWS_PER_BLOCK, _SCAN_THREADS = 32, 4, 512
KERNELS = Module(
    "regions",
    KERNEL_FOLDER,
    FIELDS=len(RunField),
    COLUMNS=len(RegionSum),
    SCAN_THREADS=_SCAN_THREADS,
    **macros(RunField),
    **macros(RegionSum),
)


def label(keys: DeviceArray, floor: int, by_value: bool, runs: DeviceArray, counts: DeviceArray) -> None:
    (height, width), capacity = keys.shape, len(runs)
    row_starts, parents, numbers = (keys.gpu.empty(size, np.int32) for size in (height, capacity, capacity))
    by_row = blocks(height, _ROWS_PER_BLOCK), (_WARP, _ROWS_PER_BLOCK)
    KERNELS.launch("count_runs", *by_row, keys, height, width, floor, by_value, row_starts)
    KERNELS.launch("scan_rows", 1, _SCAN_THREADS, row_starts, height, counts)
    KERNELS.launch("write_runs", *by_row, keys, height, width, floor, by_value, row_starts, capacity, runs, parents)
    KERNELS.each("connect_runs", capacity, keys, width, by_value, row_starts, runs, counts, capacity, parents)
    KERNELS.launch("number_roots", 1, _SCAN_THREADS, parents, capacity, numbers, counts)
    KERNELS.each("number_runs", capacity, parents, numbers, counts, capacity, runs)


def measure(
    runs: DeviceArray,
    counts: DeviceArray,
    keys: DeviceArray,
    evidence: DeviceArray,
    pixels: DeviceArray,
    gain: float,
    offset: float,
    sums: DeviceArray,
) -> None:
    capacity, width = len(runs), keys.shape[1]
    listed = runs, counts, capacity, len(sums), width
    KERNELS.each("clear_sums", sums.size, sums, sums.size)
    KERNELS.each("add_shapes", capacity, *listed, keys, sums)
    KERNELS.each("add_looks", capacity, *listed, evidence, pixels, pixels.shape[2], gain, offset, sums)
