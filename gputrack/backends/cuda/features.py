from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

KERNELS = Module("features", **constants_of(planes))


def differentiate(
    rgb: DeviceArray, luma: DeviceArray, features: DeviceArray, tensor: DeviceArray, contrast: DeviceArray
) -> None:
    KERNELS.each("differentiate", luma.shape[::-1], rgb, luma.shape[-1], luma, features, tensor, contrast)


def describe(settings: DeviceArray, measures: DeviceArray, tensor: DeviceArray, features: DeviceArray) -> None:
    side = features.shape[-1]
    KERNELS.each("describe", (side, side, len(features)), settings, measures, tensor, side, features)
