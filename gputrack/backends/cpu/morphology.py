"""Erosion and dilation by a disc, in 2r passes where a plain filter takes πr² values for each pixel.

A disc is built from its outer columns inwards: each pass moves what there is both ways, and adds a taller column in the
middle. A band of rows is worked on as one flat, padded array, which stays in the cache. Erosion dilates the negative.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel, loop
from gputrack.backends.cpu.rows import copy
from gputrack.threads import in_parts, parts_worth

_BAND_BYTES = 8192
_ROWS_AT_ONCE = 64  # that are padded together


@inline
def _largest(one: np.ndarray, two: np.ndarray, three: np.ndarray, out: np.ndarray) -> None:
    for k in range(out.size):
        out[k] = max(one[k], two[k], three[k])


@inline
def _heighten(above: np.ndarray, below: np.ndarray, columns: np.ndarray) -> None:
    for k in range(columns.size):
        columns[k] = max(above[k], below[k], columns[k])


@inline
def _transfer(source: np.ndarray, top: Any, is_negated: bool, target: np.ndarray) -> None:
    if is_negated:
        for k in range(target.size):
            target[k] = top - source[k]
    else:
        for k in range(target.size):
            target[k] = source[k]


@inline
def _dilate_band(padded: np.ndarray, start: int, size: int, stride: int, radius: int, work: np.ndarray) -> None:
    """Of ``size`` items from ``start``. Row ``radius % 2`` of ``work`` gets the result, less its first margin."""
    columns, height = work[2 if radius else 0, :size], 0
    shape = padded[start : start + size]
    copy(shape, columns)
    for passes in range(1, radius + 1):
        while height < int(math.sqrt(radius**2 - (radius - passes) ** 2)):
            height += 1
            _heighten(padded[start - height * stride :], padded[start + height * stride :], columns)
        wider = work[passes % 2, : size - 2 * passes]
        _largest(shape, shape[2:], columns[passes:], wider)
        shape = wider


@kernel
def _morph(
    image: np.ndarray, first: int, stop: int, radius: int, dilate: bool, limits: np.ndarray, result: np.ndarray
) -> None:
    (height, width), (lowest, top) = image.shape, limits
    stride, rows = width + 2 * radius, max(_ROWS_AT_ONCE, 2 * radius)
    band = max(_BAND_BYTES // (stride * image.itemsize), 1)
    padded, work = np.full((rows + 2 * radius) * stride, lowest), np.empty((3, band * stride), image.dtype)
    for block in range(first, stop, rows):
        end = min(block + rows, stop)
        for y in range(block - radius, end + radius):
            line = padded[(y - block + radius) * stride + radius :][:width]
            if 0 <= y < height:
                _transfer(image[y], top, not dilate, line)
            else:
                line[:] = lowest
        for y in range(block, end, band):
            count = min(band, end - y)
            _dilate_band(padded, (y - block + radius) * stride, count * stride, stride, radius, work)
            for row in range(count):
                _transfer(work[radius % 2, row * stride :], top, not dilate, result[y + row])


@inline
def _is_all(row: np.ndarray, value: Any) -> bool:
    differs = False
    for k in range(row.size):
        differs |= row[k] != value
    return not differs


@loop
def _fill_plain_ends(image: np.ndarray, radius: int, result: np.ndarray) -> tuple[int, int]:
    """A mask is mostly empty above and below its objects, and stays so. Gives the rows that are left to do."""
    first, stop, plain = 0, len(image), image[0, 0]
    while first < stop and _is_all(image[first], plain):
        first += 1
    while first < stop and _is_all(image[stop - 1], plain):
        stop -= 1
    first, stop = max(first - radius, 0), min(stop + radius, len(image))
    for y in range(len(image)):
        if not first <= y < stop:
            copy(image[y], result[y])
    return first, stop


@cache
def _limits(dtype: np.dtype) -> np.ndarray:
    """What lies outside the image, and what a value is taken from to negate it."""
    return np.array((-np.inf, 0) if dtype.kind == "f" else (0, np.iinfo(dtype).max), dtype)


def morph(image: np.ndarray, radius: int, dilate: bool, result: np.ndarray) -> None:
    first, stop = _fill_plain_ends(image, radius, result)

    def morph_rows(rows: slice) -> None:
        _morph(image, first + rows.start, first + rows.stop, radius, dilate, _limits(image.dtype), result)

    in_parts(morph_rows, stop - first, parts_worth(nanoseconds=0.07 * (stop - first) * image.strides[0] * (radius + 1)))
