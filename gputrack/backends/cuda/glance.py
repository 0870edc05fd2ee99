from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

KERNELS = Module("glance", **constants_of(layouts))


def summarise(grid: DeviceArray, bands: DeviceArray, cells: DeviceArray) -> None:
    KERNELS.launch("summarise", 1, layouts.GLANCE_POINTS // 2, grid, *grid.shape, bands, cells)
