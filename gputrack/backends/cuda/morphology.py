from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("morphology")


def morph(image: DeviceArray, radius: int, dilate: bool, result: DeviceArray) -> None:
    KERNELS.each("morph", image.shape[::-1], image, *image.shape, radius, dilate, result)
