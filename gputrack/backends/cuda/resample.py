from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("resample")


def resample(source: DeviceArray, views: DeviceArray, planes: DeviceArray) -> None:
    objects, plane_count = planes.shape[:2]
    plane_size = planes.size // (objects * plane_count)
    KERNELS.each_of("resample", objects, plane_size, source, views, planes, plane_count, plane_size)
