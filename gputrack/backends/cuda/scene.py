import math

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import KERNEL_FOLDER, Module
from gputrack.backends.region_layout import SceneTerm, macros

KERNELS = Module("scene", KERNEL_FOLDER, **macros(SceneTerm))


def compare(pixels: DeviceArray, scene: DeviceArray, terms: DeviceArray, evidence: DeviceArray) -> None:
    count = evidence.size
    KERNELS.each("compare", count, pixels, pixels.shape[2], scene, scene.shape[2], terms, count, evidence)


def learn(pixels: DeviceArray, terms: DeviceArray, evidence: DeviceArray, quiet: int, scene: DeviceArray) -> None:
    count = evidence.size
    KERNELS.each("learn", count, pixels, pixels.shape[2], terms, evidence, quiet, count, scene, scene.shape[2])


def smooth(evidence: DeviceArray, sigma: float, result: DeviceArray) -> None:
    across, extent, radius = evidence.gpu.empty(evidence.shape), evidence.shape[::-1], math.ceil(2 * sigma)
    KERNELS.each("smooth_across", extent, evidence, *evidence.shape, radius, sigma, across)
    KERNELS.each("smooth_down", extent, across, *evidence.shape, radius, sigma, result)


def confine(evidence: DeviceArray, ceiling: DeviceArray) -> None:
    KERNELS.each("confine", evidence.size, evidence, ceiling, evidence.size)
