"""Colour histograms of small overlapping blocks: the DGACM paper's features."""

from typing import Any

from gputrack.arrays import as_count
from gputrack.backends import Device
from gputrack.frame import pixel_type
from gputrack.geometry import Shape
from gputrack.ops.histograms import binned_pixels, whole
from gputrack.ops.placement import Placement


def block_grid(shape: tuple[int, ...], size: int, stride: int) -> Shape:
    """How many blocks fit down and across an image."""
    return (shape[0] - size) // stride + 1, (shape[1] - size) // stride + 1


def block_histograms(
    image: Any,
    size: int = 5,
    stride: int = 2,
    bins: tuple[int, int, int] = (8, 4, 4),
    *,
    value_range: tuple[float, float] | None = None,
    device: Device = "auto",
) -> Any:
    """``(rows, columns, prod(bins))``: the ``color_histograms`` of the block at each ``(column, row) * stride``."""
    with Placement(device, image) as place:
        backend, (pixels, colours) = place.backend, binned_pixels(place, image, bins, value_range)
        size, stride = as_count(size, "size", 1), as_count(stride, "stride", 1)
        if size > min(pixels.shape[:2]):
            raise ValueError(f"size={size} does not fit in the {pixels.shape[1]}x{pixels.shape[0]} image")
        codes = colours.codes(backend, backend.upload(pixels, pixel_type(pixels)), whole(backend, pixels.shape))
        histograms = backend.empty((*block_grid(pixels.shape, size, stride), colours.total))
        backend.blocks.describe(codes, size, stride, histograms)
        return place.result(histograms)
