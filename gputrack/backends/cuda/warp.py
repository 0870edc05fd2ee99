from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks
from gputrack.backends.layouts import CUE_CHANNELS, PATCH_SIDE, POSE_LENGTH

_POSE_THREADS = 16 * CUE_CHANNELS
_PATCHES_PER_BLOCK = 4
KERNELS = Module(
    "warp", CUE_CHANNELS=CUE_CHANNELS, PATCH_SIDE=PATCH_SIDE, POSE_LENGTH=POSE_LENGTH, POSE_THREADS=_POSE_THREADS
)


def warp(image: DeviceArray, affines: DeviceArray, patches: DeviceArray) -> None:
    KERNELS.each("warp", patches.size // image.shape[2], image, affines, patches, *image.shape, *patches.shape[:3])


def patch_errors(maps: DeviceArray, affines: DeviceArray, models: DeviceArray, errors: DeviceArray) -> None:
    cues, count = errors.shape
    grid, block = (blocks(count, _PATCHES_PER_BLOCK), cues), 32 * _PATCHES_PER_BLOCK
    KERNELS.launch("patch_errors", grid, block, maps, affines, models, errors, *maps.shape, count, models.shape[1] - 1)


def describe(
    maps: DeviceArray, stance: DeviceArray, grid: DeviceArray, cues: DeviceArray, poses: DeviceArray, rows: DeviceArray
) -> None:
    sizes = *maps.shape[:2], grid.shape[1]
    KERNELS.launch("describe", len(poses), _POSE_THREADS, maps, stance, grid, cues, poses, rows, *sizes)


def respond(
    maps: DeviceArray,
    stance: DeviceArray,
    grid: DeviceArray,
    cues: DeviceArray,
    weights: DeviceArray,
    poses: DeviceArray,
) -> None:
    sizes = *maps.shape[:2], grid.shape[1]
    KERNELS.launch("respond", len(poses), _POSE_THREADS, maps, stance, grid, cues, weights, poses, *sizes)


def breed(poses: DeviceArray, parents: int, steps: DeviceArray, children: DeviceArray) -> None:
    KERNELS.each("breed", len(poses), poses, steps, children, len(poses), parents, len(children))
