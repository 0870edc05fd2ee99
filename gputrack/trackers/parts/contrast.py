"""Which pixels of a loose mark stand out as its middle does. Planes and volumes alike.

The object is a hill of brightness, or of darkness. A watershed parts it from its neighbours, and its edge lies part of
the way up from the valley round it.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gputrack.backends.cpu.jit import kernel
from gputrack.ops.edges import gaussian_taps

_SIGMA = 1.0  # of the finest spacing
_CORE_DEPTH = 0.7  # the core lies deeper in the mark than this share of its greatest depth
_VALLEY_QUANTILE = 0.25  # below the median, since neighbours raise parts of the valley
_EDGE_LEVEL = 0.4
_TWO_TONES = 0.6  # a hill of the other sign counts too if it has this share of the height
_SEAM = 5  # pixels
_LEVELS = 1024
_OWN, _OTHER, _BEYOND = 1, 2, 3


class _Hill(NamedTuple):
    height: float
    """Above the median of the valley round it."""
    force: np.ndarray


def object_force(grey: np.ndarray, start: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """From -1 on the object to 1 off it, and 0 on its edge. ``start`` must leave some pixels out."""
    smooth = grey
    for axis, step in enumerate(spacing):
        smooth = ndimage.correlate1d(smooth, gaussian_taps(_SIGMA / step), axis, mode="mirror")
    core = _core(start, spacing)
    lower, higher = sorted((_hill(sign * smooth, core, start) for sign in (1, -1)), key=lambda hill: hill.height)
    force = higher.force
    if lower.height > _TWO_TONES * higher.height:  # the opening closes the seam between the two
        force = ndimage.grey_opening(np.minimum(force, lower.force), _SEAM)
    holes = ndimage.binary_fill_holes(force < 0) & (force >= 0)
    return np.where(holes, -1, force).astype(np.float32)


def _core(start: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """The mark's middle. A mark that the image's border cuts has no slack there, so that side counts for half."""
    inner = (slice(1, -1),) * start.ndim
    depth = ndimage.distance_transform_edt(np.pad(start, 1), spacing)[inner]
    if any(np.moveaxis(start, axis, 0)[[0, -1]].any() for axis in range(start.ndim)):
        depth += ndimage.distance_transform_edt(start, spacing)
    return depth >= _CORE_DEPTH * depth.max()


def _hill(values: np.ndarray, core: np.ndarray, start: np.ndarray) -> _Hill:
    seeds = core & (values >= np.quantile(values[core], (0.1, 0.9)).mean())
    basin = _basin(values, seeds, start)
    top, valley = np.median(values[seeds]), values[ndimage.binary_dilation(basin) & ~basin]
    # What lies below all the surroundings is no valley, but a part of the object in another tone.
    floor = max(np.quantile(valley, _VALLEY_QUANTILE), values[~start].min())
    rise = (values - floor) / max(top - floor, 1e-3)
    force = np.where(basin, (4 * (_EDGE_LEVEL - rise)).clip(-1, 1), 1)
    pieces, _ = ndimage.label(force < 0)
    is_stray = (force < 0) & ~np.isin(pieces, pieces[seeds])
    return _Hill(float(top - np.median(valley)), np.where(is_stray, 1, force))


def _basin(values: np.ndarray, seeds: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The pixels that a flood from the top down reaches from the seeds before it does from outside the mark."""
    depths = (values.max() - values) * ((_LEVELS - 1) / max(np.ptp(values), 1e-3))
    owners = np.pad(np.where(start, seeds * _OWN, _OTHER).astype(np.uint8), 1, constant_values=_BEYOND)
    owners = np.ascontiguousarray(owners)
    _flood(np.pad(depths.astype(np.int32), 1).ravel(), owners.reshape(-1), np.array(owners.strides))
    return owners[(slice(1, -1),) * values.ndim] == _OWN


@kernel
def _flood(depths: np.ndarray, owners: np.ndarray, strides: np.ndarray) -> None:
    """Spread owners to the pixels that have none, shallowest first. Each level has a queue, as a linked list."""
    first, last, following = np.full(_LEVELS, -1), np.full(_LEVELS, -1), np.full(owners.size, -1)

    def enqueue(pixel: int, level: int) -> None:
        if first[level] < 0:
            first[level] = pixel
        else:
            following[last[level]] = pixel
        last[level] = pixel

    for pixel in range(owners.size):
        if owners[pixel] == _OWN or owners[pixel] == _OTHER:
            enqueue(pixel, depths[pixel])
    for level in range(_LEVELS):
        pixel = first[level]
        while pixel >= 0:
            for stride in strides:
                for neighbour in (pixel - stride, pixel + stride):
                    if owners[neighbour] == 0:
                        owners[neighbour] = owners[pixel]
                        enqueue(neighbour, max(depths[neighbour], level))
            pixel = following[pixel]
