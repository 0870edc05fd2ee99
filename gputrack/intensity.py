"""Which pixel values are black and white, and how far beyond them a value may lie."""

import math

import numpy as np

from gputrack.arrays import Array, as_array, gpu_index

_FULL_SCALES = (1.0, 255.0, 4095.0, 65535.0)
_LEAST_8_BIT_SPAN = 32
_SAMPLE_SIDE = 200
_LARGEST = 1e300  # sums and differences of such values stay finite
_HEADROOM = 16  # spans beyond black and white, which leaves room for a change of exposure
_HOT_GAP, _NO_DATA_GAP, _HUGE_GAP = 2, 4, 256  # spans away from the bulk of the picture


def guess_intensity_range(pixels: Array) -> tuple[float, float]:
    """The usual full scale that holds the picture or, if the picture fills little of it, the picture's own span.

    The rule reads values, not types, so a picture maps alike as uint8, as 12 bits in uint16 and as floats.
    """
    values = np.sort(_picture_values(pixels))
    low, high = float(values[values.size // 10_000]), float(values[-1 - values.size // 10_000])
    full = next((scale for scale in _FULL_SCALES if high <= 1.1 * scale), None)
    if pixels.dtype == np.uint8 or (full == 1.0 and pixels.dtype.kind in "ui"):
        full = 255.0
    if full is not None and low >= -0.1 * full and (high - low >= full / 4 or high == low):
        return 0.0, full
    room = (high - low) / 8 or max(abs(high) / 8, 1.0)
    if pixels.dtype == np.uint8:  # a near-black first frame, as in a fade-in, must not blow up the rest
        room = max(room, (_LEAST_8_BIT_SPAN - (high - low)) / 2)
    return low - room, high + room


def _picture_values(pixels: Array) -> np.ndarray:
    """The values of a grid of the ``(H, W, C)`` pixels, less no-data areas and hot or dead pixels."""
    row_step, column_step = (max(1, side // _SAMPLE_SIDE) for side in pixels.shape[:2])
    sample = _on_host(pixels[::row_step, ::column_step])
    is_picture = ~(_no_data(sample, sample.min()) | _no_data(sample, sample.max()))
    if not is_picture.any():
        return sample.ravel()

    # A hot pixel is unlike its neighbours. A small bright object, which may be the target, is not.
    low, high = _bulk(sample[is_picture])
    reach = _HOT_GAP * (high - low)
    rows, columns, channels = np.nonzero(is_picture & ((sample < low - reach) | (sample > high + reach)))
    down, across = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
    near_rows = np.clip(rows * row_step + down, 0, pixels.shape[0] - 1)
    near_columns = np.clip(columns * column_step + across, 0, pixels.shape[1] - 1)
    if rows.size:
        sample[rows, columns, channels] = np.median(_on_host(pixels[near_rows, near_columns, channels]), axis=0)
    return sample[is_picture]


def _on_host(values: Array) -> np.ndarray:
    return np.clip(as_array(values, "frame", scan=False), np.float64(-_LARGEST), np.float64(_LARGEST)).astype(float)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """The range that holds all but the darkest and the brightest hundredth."""
    low, high = np.quantile(values, (0.01, 0.99), method="nearest").tolist()
    return low, high


def _no_data(sample: np.ndarray, extreme: float) -> np.ndarray:
    """Where the sample holds ``extreme``, if that is a filler such as -9999 or a registered stack's black margin."""
    filled = sample == extreme
    rest = sample[(sample > sample.min()) & (sample < sample.max())]  # the other extreme may be a filler too
    if not rest.size or rest.min() == rest.max():
        rest = sample[~filled]
    if not rest.size or rest.min() == rest.max():
        return np.zeros_like(filled)
    low, high = _bulk(rest)
    span = high - low or float(np.ptp(rest))
    gap = max(low - extreme, extreme - high)
    border = np.concatenate([filled[0], filled[-1], filled[:, 0], filled[:, -1]])
    is_margin = border.mean() > 0.1 and filled.mean() < 0.5
    is_code = extreme < min(low, 0) or gap > _HUGE_GAP * span
    return filled & (gap > _NO_DATA_GAP * span and (is_margin or is_code))


def suits_float32(low: float, high: float) -> bool:
    """Whether kernels can map raw values in this range, and square them, with no overflow or loss of detail."""
    largest = max(abs(low), abs(high))
    return 1e-9 < largest < 1e9 and high - low > largest / 4096


def rescaled(pixels: Array, low: float, high: float) -> Array:
    """The pixels as float32 intensities, for a range that does not suit float32."""
    shrink = 1 / 64 if max(abs(low), abs(high)) > _LARGEST else 1.0  # so that differences stay finite
    values, low, high = pixels.astype(np.float64) * shrink, low * shrink, high * shrink
    span = high - low
    near = _clipped(values, low - span, high + _HEADROOM * span)
    return ((near - low) / span * 255).astype(np.float32)


def held_near(pixels: Array, low: float, high: float) -> Array:
    """The pixels, with any that lie far outside the range brought closer, so that no kernel overflows."""
    if high == 255 and low == 0 and pixels.dtype == np.uint8:  # the usual frame, whose every microsecond counts
        return pixels
    span = high - low
    floor = max(min(low - span, 0.0), low - _HEADROOM * span)  # less light takes values towards 0, never past it
    ceiling = high + _HEADROOM * span
    if pixels.dtype in (np.uint8, np.uint16):
        top = np.iinfo(pixels.dtype).max
        floor, ceiling = (min(max(bound, 0), top) for bound in (math.floor(floor), math.ceil(ceiling)))
        if (floor, ceiling) == (0, top):
            return pixels
    # On a GPU, looking first would cost a wait.
    if gpu_index(pixels) is None and floor <= float(pixels.min()) and float(pixels.max()) <= ceiling:
        return pixels
    if pixels.dtype == np.float16:  # it may not hold the bounds
        pixels = pixels.astype(np.float32)
    return _clipped(pixels, floor, ceiling)


def _clipped(values: Array, floor: float, ceiling: float) -> Array:
    """NaN, which only a frame on a GPU can hold, becomes the floor."""
    if values.dtype.kind == "f" and gpu_index(values) is not None:
        return np.fmin(np.fmax(values, floor), ceiling)
    return np.clip(values, floor, ceiling)
