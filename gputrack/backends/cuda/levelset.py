from gputrack.backends.cuda import memory
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks


def _tiled(tile_width: int, tile_height: int, steps: int) -> Module:
    """A tile and its halo of ``2 * steps`` take 16 bytes a cell, of the 48 KiB of static shared memory."""
    return Module("levelset", TILE_WIDTH=tile_width, TILE_HEIGHT=tile_height, STEPS=steps, THREADS=576)


KERNELS = _tiled(32, 32, 4)


def evolve(
    phi: DeviceArray,
    edge_weight: DeviceArray,
    area_weight: DeviceArray,
    result: DeviceArray,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float,
    narrow_band: bool,
) -> None:
    tile_width, tile_height, steps, threads = map(int, KERNELS.constants.values())
    batch, height, width = phi.shape
    grid = (blocks(width, tile_width), blocks(height, tile_height), batch)
    weights = [part for w in (edge_weight, area_weight) for part in (w, height * width if len(w) > 1 else 0)]
    launches = max(1, blocks(iterations, steps))
    targets = (result, phi.gpu.empty(phi.shape) if launches > 1 else result)
    for launch in range(launches):
        target = targets[(launches - 1 - launch) % 2]
        settings = (min(steps, iterations - launch * steps), mu, timestep, epsilon, narrow_band)
        KERNELS.launch("evolve", grid, threads, phi, *weights, target, height, width, *settings)
        phi = target


def largest_change(before: DeviceArray, after: DeviceArray, epsilon: float, result: DeviceArray) -> None:
    memory.clear(result)
    KERNELS.each("largest_change", before.size, before, after, before.size, epsilon, result)
