from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module
from gputrack.backends.records import C_FIELDS

KERNELS = Module("evidence", **C_FIELDS)


def carry(
    settings: DeviceArray,
    last_mask: DeviceArray,
    pair: DeviceArray,
    flow: DeviceArray,
    carried: DeviceArray,
    changes: DeviceArray,
) -> None:
    KERNELS.each("carry", carried.shape[::-1], settings, last_mask, pair, flow, *carried.shape, carried, changes)


def follow_background(
    measures: DeviceArray, pair: DeviceArray, flow: DeviceArray, residual: DeviceArray, error: DeviceArray
) -> None:
    KERNELS.each("follow_background", error.shape[::-1], measures, pair, flow, *error.shape, residual, error)


def weigh_motion(
    weights: DeviceArray,
    settings: DeviceArray,
    measures: DeviceArray,
    residual: DeviceArray,
    errors: DeviceArray,
    motion: DeviceArray,
) -> None:
    KERNELS.each("weigh_motion", residual.size, weights, settings, measures, residual, errors, residual.size, motion)


def fuse(
    weights: DeviceArray,
    settings: DeviceArray,
    measures: DeviceArray,
    carried: DeviceArray,
    distance: DeviceArray,
    error: DeviceArray,
    motion: DeviceArray,
    scores: DeviceArray,
    costs: DeviceArray,
    force: DeviceArray,
) -> None:
    evidence = (carried, distance, error, motion, force.size, scores)
    KERNELS.each("fuse", force.size, weights, settings, measures, *evidence, costs, force)


def label(
    mask: DeviceArray, motion: DeviceArray, distance: DeviceArray, veto: float, reach: float, labels: DeviceArray
) -> None:
    KERNELS.each("label", mask.size, mask, motion, distance, mask.size, veto, reach, labels)
