from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

KERNELS = Module("evidence", **constants_of(planes))


def carry(
    settings: DeviceArray,
    last_mask: DeviceArray,
    luma: DeviceArray,
    before: DeviceArray,
    flow: DeviceArray,
    carried: DeviceArray,
    error: DeviceArray,
) -> None:
    KERNELS.each("carry", luma.shape[::-1], settings, last_mask, luma, before, flow, luma.shape[-1], carried, error)


def fuse(
    weights: DeviceArray,
    settings: DeviceArray,
    measures: DeviceArray,
    luma: DeviceArray,
    before: DeviceArray,
    flow: DeviceArray,
    carried: DeviceArray,
    distance: DeviceArray,
    error: DeviceArray,
    scores: DeviceArray,
    costs: DeviceArray,
    motion: DeviceArray,
    objection: DeviceArray,
    force: DeviceArray,
) -> None:
    inputs = (weights, settings, measures, luma, before, flow, carried, distance, error)
    KERNELS.each("fuse", luma.shape[::-1], *inputs, luma.shape[-1], scores, costs, motion, objection, force)
