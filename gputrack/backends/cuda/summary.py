from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

_THREADS = 512
KERNELS = Module("summary", THREADS=_THREADS, **constants_of(planes))


def measure_motion(
    settings: DeviceArray,
    features: DeviceArray,
    before: DeviceArray,
    flow: DeviceArray,
    distance: DeviceArray,
    error: DeviceArray,
    contrast: DeviceArray,
    plate: DeviceArray,
    measures: DeviceArray,
) -> None:
    inputs = (settings, features, before, flow, distance, error, contrast, plate)
    KERNELS.launch("measure_motion", (1, 1, len(before)), _THREADS, *inputs, before.shape[-1], measures)


def measure_mask(
    mask: DeviceArray, carried: DeviceArray, scores: DeviceArray, features: DeviceArray, measures: DeviceArray
) -> None:
    inputs = (mask, carried, scores, features)
    KERNELS.launch("measure_mask", (1, 1, len(mask)), _THREADS, *inputs, mask.shape[-1], measures)
