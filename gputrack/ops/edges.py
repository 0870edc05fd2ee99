"""The edge indicator of geodesic active contours."""

from typing import Any

import numpy as np

from gputrack.arrays import as_number
from gputrack.backends import Buffer, Device
from gputrack.frame import pixel_type
from gputrack.ops.grids import as_spacing, check_volume_shape, with_depth
from gputrack.ops.placement import Placement

MAX_SIGMA = 100
"""In pixels."""
_LARGEST = 1e37  # sums of a few values stay finite


def gaussian_taps(sigma: float) -> np.ndarray:
    """A unit-sum Gaussian, cut at 4σ."""
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 0.1)) ** 2)
    return taps / taps.sum()


def edge_indicator(
    image: Any, sigma: float = 1.5, *, ndim: int = 2, spacing: Any = None, device: Device = "auto"
) -> Any:
    """g = 1 / (1 + |∇(G_σ ∗ I)|²), float32 ``(H, W)``: near 0 on edges and 1 where the image is flat.

    I is the image's luminance, unscaled. The usual contour weights assume values of 0..255. With ``ndim=3``, the image
    and g are ``(D, H, W)``. ``spacing`` is ``(dy, dx)`` or ``(dz, dy, dx)``; σ and the gradient are in its unit.
    """
    spacing = as_spacing(spacing, ndim)
    sigma = as_number(sigma, "sigma", 0, MAX_SIGMA * min(spacing))
    with Placement(device, image, _LARGEST) as place:
        backend, grey = place.backend, _grey_volume(place, image) if ndim == 3 else _luminance(place, image)
        g = backend.empty(grey.shape)
        if spacing == (1.0, 1.0):
            backend.edges.indicator(grey, backend.upload(gaussian_taps(sigma)), g)
        else:
            sigmas = (0.0, *(sigma / step for step in spacing))[-3:]
            taps_z, taps_y, taps_x = (backend.upload(gaussian_taps(each)) for each in sigmas)
            shape = (1, *g.shape)[-3:]
            backend.volume.indicator(grey.reshape(shape), taps_z, taps_y, taps_x, with_depth(spacing), g.reshape(shape))
        return place.result(g)


def _luminance(place: Placement, image: Any) -> Buffer:
    backend, pixels = place.backend, place.pixels(image)
    grey = backend.empty(pixels.shape[:2])
    backend.edges.luminance(backend.upload(pixels, pixel_type(pixels)), 1.0, 0.0, grey)
    return grey


def _grey_volume(place: Placement, image: Any) -> Buffer:
    if hasattr(image, "shape"):  # refuse before anything reads the values
        check_volume_shape(tuple(image.shape), "image")
    voxels = place.array(image, "image")
    check_volume_shape(voxels.shape, "image")
    return place.backend.upload(voxels)
