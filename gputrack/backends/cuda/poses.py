from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module
from gputrack.backends.layouts import CUE_CHANNELS

_THREADS = 16 * CUE_CHANNELS
KERNELS = Module("poses", CUE_CHANNELS=CUE_CHANNELS, POSE_THREADS=_THREADS)


def describe(
    searches: DeviceArray,
    maps: DeviceArray,
    grids: DeviceArray,
    cues: DeviceArray,
    poses: DeviceArray,
    destinations: DeviceArray,
    rows: DeviceArray,
) -> None:
    patches = (searches, maps, maps.shape[1], grids, grids.shape[2], cues)
    KERNELS.launch(
        "describe", (poses.shape[1], 1, len(poses)), _THREADS, *patches, poses, destinations, rows, rows.shape[1]
    )


def respond(
    searches: DeviceArray,
    maps: DeviceArray,
    grids: DeviceArray,
    cues: DeviceArray,
    filters: DeviceArray,
    prior: float,
    poses: DeviceArray,
) -> None:
    patches = (searches, maps, maps.shape[1], grids, grids.shape[2], cues)
    KERNELS.launch(
        "respond", (poses.shape[1], 1, len(poses)), _THREADS, *patches, filters, filters.shape[1], prior, poses
    )


def breed(poses: DeviceArray, parents: int, steps: DeviceArray, children: DeviceArray) -> None:
    KERNELS.each_of("breed", *poses.shape, poses, poses.shape[1], parents, steps, children, children.shape[1])
