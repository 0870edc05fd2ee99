"""Colour and texture histograms of many boxes, and their likeness to a template."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gputrack.arrays import Array, as_array, as_count, as_number, gpu_index
from gputrack.backends import Backend, Buffer, Device
from gputrack.frame import as_intensity_range, pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

LBP_BINS = 30
MAX_BINS = 65536


@dataclass(frozen=True)
class ColourBins:
    """Even bins over ``low..high`` in red, green and blue. Values beyond fall in the end bins."""

    counts: tuple[int, int, int]
    low: float
    high: float

    @classmethod
    def checked(cls, pixels: Array, bins: Any, value_range: Any) -> Self:
        if np.shape(bins) != (3,):
            raise ValueError(f"bins must be three counts, for red, green and blue, got {bins!r}")
        red, green, blue = (as_count(count, "bins", 1) for count in bins)
        if red * green * blue > MAX_BINS:
            raise ValueError(f"bins={bins!r} makes {red * green * blue:,} bins; the most is {MAX_BINS:,}")
        return cls((red, green, blue), *(as_intensity_range(value_range, "value_range") or _usual_range(pixels)))

    @property
    def total(self) -> int:
        return math.prod(self.counts)

    def codes(self, backend: Backend, pixels: Buffer, wanted: Buffer) -> Buffer:
        """Each pixel's bin, within the rectangles ``wanted``."""
        codes = backend.empty((*pixels.shape[:2], 1), np.uint16)
        backend.histograms.colour_codes(pixels, wanted, self.low, self.high - self.low, self.counts, codes)
        return codes


def binned_pixels(place: Placement, image: Any, bins: Any, value_range: Any) -> tuple[Array, ColourBins]:
    """An image and its bins. One on a GPU is brought to 0..256 there, since asking for its range would wait."""
    pixels = place.pixels(image)
    if value_range is None and gpu_index(pixels) is not None and pixels.dtype not in (np.uint8, np.uint16):
        value_range = 0, 256
        if pixels.dtype.kind in "fb":
            pixels = pixels * ((pixels.max() <= 1) * np.float32(255) + np.float32(1))
    return pixels, ColourBins.checked(pixels, bins, value_range)


def _usual_range(pixels: Array) -> tuple[float, float]:
    if pixels.dtype in (np.uint8, np.uint16):
        return 0.0, 256.0**pixels.itemsize
    low, high = float(pixels.min()), float(pixels.max())
    if low < 0 or high > 256:
        raise ValueError(f"image is {pixels.dtype} with values {low:g}..{high:g}; give value_range=(low, high)")
    return 0.0, 1.0 if high <= 1 and pixels.dtype.kind in "fb" else 256.0


def lbp_codes(backend: Backend, pixels: Buffer, wanted: Buffer) -> Buffer:
    codes = backend.empty((*pixels.shape[:2], 3), np.uint16)
    backend.histograms.lbp_codes(pixels, wanted, codes)
    return codes


def count_codes(backend: Backend, codes: Buffer, rectangles: Buffer, bins: int) -> Buffer:
    histograms = backend.empty((len(rectangles), bins))
    backend.histograms.count(codes, rectangles, histograms)
    return histograms


def whole(backend: Backend, shape: tuple[int, ...]) -> Buffer:
    """The one rectangle that covers an image."""
    return backend.upload([(0, 0, shape[1], shape[0])], np.int32)


def to_rectangles(boxes: np.ndarray, shape: Shape) -> np.ndarray:
    """Boxes as int32 (left, top, right, bottom), rounded and clipped. Empty ones become all zero."""
    sides = np.rint(boxes.T, order="C", dtype=float)
    sides[2:] += sides[:2]
    np.minimum(np.maximum(sides, 0, out=sides), np.array(shape[::-1] * 2)[:, None], out=sides)
    sides *= (sides[0] < sides[2]) & (sides[1] < sides[3])
    return sides.T.astype(np.int32, order="C")


def _rectangles_on_gpu(boxes: Array, shape: Shape) -> Array:
    """As ``to_rectangles``, with nothing from the host. NaN gives an empty one."""
    x, y, w, h = (np.rint(boxes[:, column].astype(np.float64)) for column in range(4))
    sides = zip((x, y, x + w, y + h), shape[::-1] * 2, strict=True)
    left, top, right, bottom = (np.fmin(np.fmax(side, 0), limit) for side, limit in sides)
    return np.stack([left, top, right, bottom], 1) * ((left < right) & (top < bottom))[:, None]


def _upload_covered_rows(place: Placement, pixels: Array, boxes: Any) -> tuple[Buffer, Buffer, Buffer]:
    """The rows that the boxes and their neighbours lie in, the boxes there, and the least work that codes them."""
    backend = place.backend
    boxes = as_array(boxes, "boxes") if gpu_index(boxes) is None else place.array(boxes, "boxes")
    if boxes.size and (boxes.ndim not in (1, 2) or boxes.shape[-1] != 4):
        raise ValueError(f"boxes must have shape (N, 4), rows of (x, y, w, h), got {boxes.shape}")
    if gpu_index(boxes) is not None:
        on_device = backend.upload(_rectangles_on_gpu(boxes.reshape(-1, 4), pixels.shape[:2]), np.int32)
        return backend.upload(pixels, pixel_type(pixels)), on_device, whole(backend, pixels.shape)
    rectangles = to_rectangles(boxes.reshape(-1, 4), pixels.shape[:2])
    sides = rectangles.T.copy()
    (left, top), (right, bottom) = sides[:2].min(1, initial=2**30).tolist(), sides[2:].max(1, initial=0).tolist()
    first = max(min(top, bottom) - 1, 0)
    rectangles[:, 1::2] -= first
    on_device = backend.upload(rectangles, np.int32)
    overlapping = np.dot(sides[2] - sides[0], (sides[3] - sides[1]).astype(float)) > (right - left) * (bottom - top)
    wanted = backend.upload([(left, top - first, right, bottom - first)], np.int32) if overlapping else on_device
    return backend.upload(pixels[first : bottom + 1], pixel_type(pixels)), on_device, wanted


def color_histograms(
    image: Any,
    boxes: Any,
    bins: tuple[int, int, int] = (8, 4, 4),
    *,
    value_range: tuple[float, float] | None = None,
    device: Device = "auto",
) -> Any:
    """The joint RGB histogram of each box, ``(N, prod(bins))``, red slowest and blue fastest. Rows sum to 1.

    Boxes are ``(x, y, w, h)``, rounded and clipped; an empty one gives zeros. Bins divide ``value_range`` evenly.
    That is by default the whole range of uint8 or uint16, and for other types 0..1 or 0..256, whichever holds them.
    """
    with Placement(device, image) as place:
        pixels, colours = binned_pixels(place, image, bins, value_range)
        rows, rectangles, wanted = _upload_covered_rows(place, pixels, boxes)
        return place.result(
            count_codes(place.backend, colours.codes(place.backend, rows, wanted), rectangles, colours.total)
        )


def lbp_histograms(image: Any, boxes: Any, *, device: Device = "auto") -> Any:
    """Each box's histogram of 10 rotation-invariant uniform LBP codes in each of R, G and B, ``(N, 30)``.

    The 8 neighbours lie on the unit circle, as in scikit-image, and borders replicate. Rows sum to 1.
    """
    with Placement(device, image) as place:
        rows, rectangles, wanted = _upload_covered_rows(place, place.pixels(image), boxes)
        return place.result(count_codes(place.backend, lbp_codes(place.backend, rows, wanted), rectangles, LBP_BINS))


def bhattacharyya_weights(histograms: Any, template: Any, sharpness: float = 20.0, *, device: Device = "auto") -> Any:
    """exp(−sharpness B²) for each row, where B² = 1 − Σ√(histogram · template). It is 1 for a perfect match."""
    with Placement(device, histograms) as place:
        rows, reference = (
            place.array(histograms, "histograms", scan=False),
            place.array(template, "template", scan=False),
        )
        if rows.ndim != 2 or reference.shape != rows.shape[1:]:
            raise ValueError(
                f"histograms must be (N, bins) and template (bins,), got {rows.shape} and {reference.shape}"
            )
        backend, weights = place.backend, place.backend.empty(len(rows))
        sharpness = as_number(sharpness, "sharpness", 0)
        backend.histograms.bhattacharyya(backend.upload(rows), backend.upload(reference), sharpness, weights)
        return place.result(weights, "histograms and template must hold no NaN, infinity or negative number")
