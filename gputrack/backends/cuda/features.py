from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module
from gputrack.backends.records import C_FIELDS

KERNELS = Module("features", **C_FIELDS)


def luma_chroma(rgb: DeviceArray, result: DeviceArray) -> None:
    KERNELS.each("luma_chroma", rgb.size // 3, rgb, rgb.size // 3, result, len(result))


def differentiate(colour: DeviceArray, strength: DeviceArray, tensor: DeviceArray, contrast: DeviceArray) -> None:
    KERNELS.each("differentiate", strength.shape[::-1], colour, *strength.shape, strength, tensor, contrast)


def finish(settings: DeviceArray, measures: DeviceArray, features: DeviceArray) -> None:
    KERNELS.each("finish", features.shape[:0:-1], settings, measures, features, *features.shape[1:])
