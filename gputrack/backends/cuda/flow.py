from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

_TILE, _THREADS = 32, 512
KERNELS = Module(
    "flow", TILE=_TILE, THREADS=_THREADS, WINDOW_RADIUS=layouts.FLOW_RADIUS, ROBUSTNESS=layouts.FLOW_ROBUSTNESS
)


def halve(first: DeviceArray, second: DeviceArray, half_first: DeviceArray, half_second: DeviceArray) -> None:
    halves = (half_first, half_second, *half_first.shape[1:])
    KERNELS.each("halve", half_first.shape[::-1], first, second, *first.shape[1:], *halves)


def solve_level(
    first: DeviceArray, second: DeviceArray, coarse: DeviceArray, iterations: int, smoothness: float, flow: DeviceArray
) -> None:
    objects, height, width = first.shape
    if iterations == 0:
        KERNELS.each("enlarge", (width, height, objects), coarse, height, width, flow)
        return
    grid = (blocks(width, _TILE), blocks(height, _TILE), objects)
    launches = 1 if max(height, width) <= _TILE else iterations
    targets = (flow, flow.gpu.empty(flow.shape) if launches > 1 else flow)
    start = coarse
    for launch in range(launches):
        target = targets[(launches - 1 - launch) % 2]
        settings = (launch == 0, iterations // launches, smoothness)
        KERNELS.launch("iterate", grid, _THREADS, first, second, height, width, start, *settings, target)
        start = target


def warp(planes: DeviceArray, flow: DeviceArray, result: DeviceArray) -> None:
    KERNELS.each("warp", planes.shape[::-1], planes, flow, *planes.shape[1:], result)
