from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

_THREADS = 1024
KERNELS = Module("outlines", THREADS=_THREADS, **constants_of(planes))


def claim(
    settings: DeviceArray, extents: DeviceArray, coverage: DeviceArray, force: DeviceArray, claims: DeviceArray
) -> None:
    objects, side, _ = force.shape
    KERNELS.each_of("claim", objects, side * side, settings, extents, coverage, force, side, claims, claims.shape[1])


def encode(
    settings: DeviceArray,
    extents: DeviceArray,
    coverage: DeviceArray,
    claims: DeviceArray,
    run_total: DeviceArray,
    outlines: DeviceArray,
    runs: DeviceArray,
) -> None:
    inputs = (settings, extents, coverage, claims, claims.shape[1])
    KERNELS.launch("encode", (1, 1, len(extents)), _THREADS, *inputs, run_total, outlines, runs, len(runs))


def accept(
    settings: DeviceArray,
    mask: DeviceArray,
    features: DeviceArray,
    distance: DeviceArray,
    motion: DeviceArray,
    moved_plate: DeviceArray,
    veto: float,
    claims: DeviceArray,
    last_mask: DeviceArray,
    labels: DeviceArray,
    plate: DeviceArray,
) -> None:
    inputs = (settings, mask, features, distance, motion, moved_plate, veto, mask.shape[-1], claims, claims.shape[1])
    KERNELS.each("accept", mask.shape[::-1], *inputs, last_mask, labels, plate)
