from gputrack.backends.cuda import memory
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("blocks")


def describe(codes: DeviceArray, size: int, stride: int, histograms: DeviceArray) -> None:
    memory.clear(histograms)
    KERNELS.each(
        "describe", histograms.shape[1::-1], codes, codes.shape[1], size, stride, histograms, *histograms.shape
    )


def score(codes: DeviceArray, size: int, stride: int, weights: DeviceArray, scores: DeviceArray) -> None:
    model = (weights, weights.size - 1)
    KERNELS.each("score", scores.shape[::-1], codes, codes.shape[1], size, stride, *model, scores, *scores.shape)


def paint(scores: DeviceArray, size: int, stride: int, mask: DeviceArray) -> None:
    KERNELS.each("paint", mask.shape[::-1], scores, *scores.shape, size, stride, mask, *mask.shape)
