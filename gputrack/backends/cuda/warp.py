from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks
from gputrack.backends.layouts import PATCH_SIDE

_PATCHES_PER_BLOCK = 4
KERNELS = Module("warp", PATCH_SIDE=PATCH_SIDE)


def warp(image: DeviceArray, affines: DeviceArray, patches: DeviceArray) -> None:
    KERNELS.each("warp", patches.size // image.shape[2], image, affines, patches, *image.shape, *patches.shape[:3])


def patch_errors(maps: DeviceArray, affines: DeviceArray, models: DeviceArray, errors: DeviceArray) -> None:
    cues, count = errors.shape
    grid, block = (blocks(count, _PATCHES_PER_BLOCK), cues), 32 * _PATCHES_PER_BLOCK
    KERNELS.launch("patch_errors", grid, block, maps, affines, models, errors, *maps.shape, count, models.shape[1] - 1)
