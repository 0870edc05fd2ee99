from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

_TILE, _STEPS, _THREADS = 32, 8, 576
KERNELS = Module("contour", TILE=_TILE, STEPS=_STEPS, THREADS=_THREADS)


def solve(force: DeviceArray, costs: DeviceArray, iterations: int, sigma: float, tau: float, u: DeviceArray) -> None:
    height, width = force.shape[-2:]
    objects = force.size // (height * width)
    states = force.gpu.empty((2, objects, 4, height, width))
    grid = (blocks(width, _TILE), blocks(height, _TILE), objects)
    for launch in range(max(1, blocks(iterations, _STEPS))):
        before, after = states[launch % 2], states[1 - launch % 2]
        steps = min(_STEPS, iterations - launch * _STEPS)
        arguments = (force, costs, height, width, launch == 0, before, steps, sigma, tau, after, u)
        KERNELS.launch("solve", grid, _THREADS, *arguments)
