from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

_SHARED = ("CUE_CHANNELS", "ORIENTED_CHANNELS", "CELL_BLUR", "CONTRAST_RADIUS", "CONTRAST_FLOOR", "GREY", "EDGE")
_CONSTANTS = {name: getattr(layouts, name) for name in _SHARED}
KERNELS = Module("cues", RED=layouts.LUMA[0], GREEN=layouts.LUMA[1], BLUE=layouts.LUMA[2], **_CONSTANTS)


def plain_cues(planes: DeviceArray, kinds: DeviceArray, maps: DeviceArray) -> None:
    KERNELS.each("plain_cues", maps.shape[1::-1], planes, kinds, maps, *maps.shape)


def oriented_cues(planes: DeviceArray, axes: DeviceArray, cells: DeviceArray, maps: DeviceArray) -> None:
    KERNELS.each("pool_cells", cells.shape[:0:-1], planes, axes, cells, *cells.shape[1:])
    KERNELS.each("finish_cells", maps.shape[1::-1], cells, maps, *maps.shape[:2])
