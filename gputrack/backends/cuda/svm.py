from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

_TILE = 16
KERNELS = Module("svm", TILE=_TILE)


def score(samples: DeviceArray, weights: DeviceArray, scores: DeviceArray) -> None:
    KERNELS.each("score", 32 * len(samples), samples, *samples.shape, weights, scores)


def gram(samples: DeviceArray, rows: DeviceArray, residuals: DeviceArray, products: DeviceArray) -> None:
    tiles = blocks(len(products), _TILE)
    arguments = (samples, samples.shape[1], rows, residuals, len(rows), products)
    KERNELS.launch("gram", (tiles, tiles), (_TILE, _TILE), *arguments)
