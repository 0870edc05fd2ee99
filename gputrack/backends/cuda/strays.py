import numpy as np

from gputrack.backends import planes
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

_MOST_ROWS = 256
_INTS_PER_SPAN = 11
KERNELS = Module("strays", MOST_ROWS=_MOST_ROWS, **constants_of(planes))


def drop(
    settings: DeviceArray, measures: DeviceArray, carried: DeviceArray, flow: DeviceArray, mask: DeviceArray
) -> None:
    objects, side, _ = mask.shape
    spans = mask.gpu.empty((objects, side, side // 2, _INTS_PER_SPAN), np.int32)
    KERNELS.launch("drop", (1, 1, objects), _MOST_ROWS, settings, measures, carried, flow, side, spans, mask)
