from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks
from gputrack.backends.records import C_FIELDS

KERNELS = Module("refine", **C_FIELDS)


def refine(
    settings: DeviceArray,
    measures: DeviceArray,
    source: DeviceArray,
    rgb: DeviceArray,
    mask: DeviceArray,
    pull: float,
    noise: float,
    coverage: DeviceArray,
) -> None:
    arguments = (settings, measures, source, rgb, mask, *mask.shape, pull, noise, coverage)
    KERNELS.launch("refine", min(blocks(coverage.size, 256), 1024), 256, *arguments)
