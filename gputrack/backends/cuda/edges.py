from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("edges")


def luminance(pixels: DeviceArray, gain: float, offset: float, grey: DeviceArray) -> None:
    KERNELS.each("luminance", grey.size, pixels, grey.size, pixels.shape[2], gain, offset, grey)


def indicator(grey: DeviceArray, taps: DeviceArray, g: DeviceArray) -> None:
    extent, smooth = g.shape[::-1], g.gpu.empty(g.shape)
    KERNELS.each("convolve", extent, grey, *g.shape, taps, taps.size // 2, False, g)
    KERNELS.each("convolve", extent, g, *g.shape, taps, taps.size // 2, True, smooth)
    KERNELS.each("stopping_function", extent, smooth, *g.shape, g)


def paper_weights(
    g: DeviceArray,
    g_classified: DeviceArray,
    classified: DeviceArray,
    opened: DeviceArray,
    alpha: float,
    beta: float,
    balloon: float,
    fields: DeviceArray,
) -> None:
    KERNELS.each("paper_weights", g.size, g, g_classified, classified, opened, g.size, alpha, beta, balloon, fields)
