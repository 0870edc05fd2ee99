from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("blur")


def box(planes: DeviceArray, radius: int, result: DeviceArray) -> None:
    KERNELS.each("box", planes.shape[::-1], planes, *planes.shape[1:], radius, result)
