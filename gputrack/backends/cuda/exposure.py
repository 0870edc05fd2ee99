from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("exposure", MOST_POINTS=layouts.MOST_EXPOSURE_POINTS)


def sort_into_bands(grid: DeviceArray, bands: DeviceArray) -> None:
    KERNELS.launch("sort_into_bands", 1, layouts.MOST_EXPOSURE_POINTS // 2, grid, grid.size, bands, len(bands))
