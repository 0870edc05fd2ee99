from typing import Any

from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

_CONSTANTS: dict[str, Any] = {name: value for name, value in vars(layouts).items() if isinstance(value, int | float)}
KERNELS = Module("cues", RED=layouts.LUMA[0], GREEN=layouts.LUMA[1], BLUE=layouts.LUMA[2], **_CONSTANTS)


def plain_cues(planes: DeviceArray, kinds: DeviceArray, maps: DeviceArray) -> None:
    KERNELS.each("plain_cues", maps.shape[1::-1], planes, kinds, maps, *maps.shape)


def oriented_cues(
    planes: DeviceArray, axes: DeviceArray, odds: DeviceArray, cells: DeviceArray, maps: DeviceArray
) -> None:
    KERNELS.each("pool_cells", cells.shape[:0:-1], planes, axes, cells, *cells.shape[1:])
    KERNELS.each("finish_cells", maps.shape[1::-1], cells, odds, maps, *maps.shape[:2])


def learn_colours(
    maps: DeviceArray, stance: DeviceArray, pose: DeviceArray, context: float, rate: float, colours: DeviceArray
) -> None:
    KERNELS.launch("learn_colours", 1, 512, maps, stance, pose, colours, *maps.shape[:2], context, rate)
