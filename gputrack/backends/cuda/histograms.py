from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

KERNELS = Module("histograms")
_THREADS = 256


def _coding_grid(rectangles: DeviceArray, codes: DeviceArray) -> tuple[int, int]:
    """Enough blocks to fill a GPU, however the pixels are split among rectangles."""
    return len(rectangles), max(1, min(blocks(codes.size, _THREADS), 2048) // max(len(rectangles), 1))


def colour_codes(
    pixels: DeviceArray,
    rectangles: DeviceArray,
    low: float,
    span: float,
    bins: tuple[int, int, int],
    codes: DeviceArray,
) -> None:
    arguments = (pixels, *pixels.shape[1:], rectangles, low, *(count / span for count in bins), *bins, codes)
    KERNELS.launch("colour_codes", _coding_grid(rectangles, codes), _THREADS, *arguments)


def lbp_codes(pixels: DeviceArray, rectangles: DeviceArray, codes: DeviceArray) -> None:
    KERNELS.launch("lbp_codes", _coding_grid(rectangles, codes), _THREADS, pixels, *pixels.shape, rectangles, codes)


def count(codes: DeviceArray, rectangles: DeviceArray, histograms: DeviceArray) -> None:
    number, bins = histograms.shape
    KERNELS.launch("count", number, _THREADS, codes, *codes.shape[1:], rectangles, histograms, bins)


def bhattacharyya(histograms: DeviceArray, template: DeviceArray, sharpness: float, weights: DeviceArray) -> None:
    KERNELS.launch("bhattacharyya", len(histograms), 32, histograms, template, template.size, sharpness, weights)
