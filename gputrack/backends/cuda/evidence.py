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
    features: DeviceArray,
    before: DeviceArray,
    flow: DeviceArray,
    carried: DeviceArray,
    distance: DeviceArray,
    error: DeviceArray,
    plate: DeviceArray,
    scores: DeviceArray,
    costs: DeviceArray,
    motion: DeviceArray,
    moved_plate: DeviceArray,
    force: DeviceArray,
) -> None:
    inputs = (weights, settings, measures, features, before, flow, carried, distance, error, plate)
    KERNELS.each("fuse", before.shape[::-1], *inputs, before.shape[-1], scores, costs, motion, moved_plate, force)
