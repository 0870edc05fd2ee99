from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("resample")


def resample(source: DeviceArray, view: DeviceArray, planes: DeviceArray) -> None:
    count, height, width = planes.shape
    KERNELS.each("resample", (width, height), source, view, planes, count, height, width)
