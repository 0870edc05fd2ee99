from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

KERNELS = Module("refine", **constants_of(planes))


def refine(
    settings: DeviceArray,
    measures: DeviceArray,
    views: DeviceArray,
    source: DeviceArray,
    rgb: DeviceArray,
    mask: DeviceArray,
    extents: DeviceArray,
    coverage: DeviceArray,
) -> None:
    objects, side, _ = mask.shape
    inputs = (settings, measures, views, source, rgb, mask)
    KERNELS.each_of("refine", objects, side * side, *inputs, side, extents, coverage)
