from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

_THREADS, _FIT_THREADS = 1024, 128
KERNELS = Module("summary", THREADS=_THREADS, FIT_THREADS=_FIT_THREADS)


def summarise(selector: DeviceArray, low: float, high: float, planes: DeviceArray, result: DeviceArray) -> None:
    KERNELS.launch("summarise", 1 + len(planes), _THREADS, selector, *selector.shape, low, high, planes, result)


def median(selector: DeviceArray, low: float, high: float, plane: DeviceArray, result: DeviceArray) -> None:
    KERNELS.launch("median", 1, _THREADS, selector, *selector.shape, low, high, plane, result)


def fit_affine(
    selector: DeviceArray, low: float, flow: DeviceArray, stride: int, rounds: int, result: DeviceArray
) -> None:
    KERNELS.launch("fit_affine", 1, _FIT_THREADS, selector, *selector.shape, low, flow, stride, rounds, result)
