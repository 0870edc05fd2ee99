import numpy as np

from gputrack.backends import region_layout as layout
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import KERNEL_FOLDER, Module

_MOST_RINGS, _MOST_RAYS, _WARP = 12, 32, 32
KERNELS = Module(
    "rims",
    KERNEL_FOLDER,
    FIELDS=len(layout.RingField),
    MOST_RINGS=_MOST_RINGS,
    BEYOND_FRAME=layout.RIM_BEYOND_FRAME,
    CLUTTER=layout.RIM_CLUTTER,
    SEARCH=layout.RIM_SEARCH,
    ROOM_OF_LARGER=layout.RIM_CROWDING[0],
    ROOM_OF_SMALLER=layout.RIM_CROWDING[1],
    **layout.macros(layout.RingField),
)
_PAINTING_WARPS = 1024


def respond(grey: DeviceArray, steps: DeviceArray, profile: DeviceArray, strengths: DeviceArray) -> None:
    reach = steps.shape[1] // 2
    KERNELS.each("respond", strengths.shape[::-1], grey, *grey.shape, steps, reach, profile, len(profile), strengths)


def vote(
    strengths: DeviceArray, steps: DeviceArray, rings: DeviceArray, scores: DeviceArray, sizes: DeviceArray
) -> None:
    if len(rings) > _MOST_RINGS:
        raise ValueError(f"there may be at most {_MOST_RINGS} rings, got {len(rings)}")
    rays = strengths, *strengths.shape, steps, steps.shape[1] // 2
    KERNELS.each("vote", scores.shape[::-1], *rays, rings, len(rings), scores, sizes)


def paint(
    scores: DeviceArray,
    sizes: DeviceArray,
    strengths: DeviceArray,
    steps: DeviceArray,
    rings: DeviceArray,
    floor: int,
    keys: DeviceArray,
    evidence: DeviceArray,
) -> None:
    if len(steps) > _MOST_RAYS:
        raise ValueError(f"there may be at most {_MOST_RAYS} rays, got {len(steps)}")
    gpu, shape = scores.gpu, scores.shape
    peaks, claims, count = gpu.empty(scores.size, np.int32), gpu.empty(shape, np.uint64), gpu.empty(1, np.int32)
    rays = strengths, *strengths.shape, steps, steps.shape[1] // 2
    KERNELS.each("clear_claims", scores.size, claims, scores.size, count)
    KERNELS.each("list_peaks", shape[::-1], scores, *shape, floor, peaks, count)
    warps = min(_PAINTING_WARPS, scores.size // 64 + 1)
    KERNELS.launch("claim", warps, _WARP, scores, sizes, peaks, count, *rays, rings, len(rings), claims)
    KERNELS.each("write_claims", scores.size, claims, scores, scores.size, shape[1], keys, evidence)
