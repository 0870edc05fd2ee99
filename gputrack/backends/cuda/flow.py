from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("flow")


def halve(planes: DeviceArray, result: DeviceArray) -> None:
    KERNELS.each("halve", result.shape[::-1], planes, *planes.shape[1:], result, *result.shape[1:])


def double(coarse: DeviceArray, flow: DeviceArray) -> None:
    KERNELS.each("double_flow", flow.shape[::-1], coarse, *coarse.shape[1:], flow, *flow.shape[1:])


def linearise(pair: DeviceArray, flow: DeviceArray, robustness: float, terms: DeviceArray) -> None:
    KERNELS.each("linearise", pair.shape[:0:-1], pair, flow, *pair.shape[1:], robustness, terms)


def solve(means: DeviceArray, smoothness: float, flow: DeviceArray) -> None:
    KERNELS.each("solve", flow.size // 2, means, flow.size // 2, smoothness, flow)


def warp(planes: DeviceArray, flow: DeviceArray, result: DeviceArray) -> None:
    KERNELS.each("warp", planes.shape[::-1], planes, flow, *planes.shape[1:], result)
