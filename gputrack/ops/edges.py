"""The edge indicator of geodesic active contours."""

from typing import Any

import numpy as np

from gputrack.arrays import as_number
from gputrack.backends import Device
from gputrack.frame import pixel_type
from gputrack.ops.placement import Placement

MAX_SIGMA = 100


def gaussian_taps(sigma: float) -> np.ndarray:
    """A unit-sum Gaussian, cut at 4σ."""
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 0.1)) ** 2)
    return taps / taps.sum()


def edge_indicator(image: Any, sigma: float = 1.5, *, device: Device = "auto") -> Any:
    """g = 1 / (1 + |∇(G_σ ∗ I)|²), float32 ``(H, W)``: near 0 on edges and 1 where the image is flat.

    I is the image's luminance, unscaled. The usual contour weights assume values of 0..255.
    """
    with Placement(device, image) as place:
        backend, pixels = place.backend, place.pixels(image)
        taps = backend.upload(gaussian_taps(as_number(sigma, "sigma", 0, MAX_SIGMA)))
        g = backend.empty(pixels.shape[:2])
        grey = backend.empty(g.shape)
        backend.edges.luminance(backend.upload(pixels, pixel_type(pixels)), 1.0, 0.0, grey)
        backend.edges.indicator(grey, taps, g)
        return place.result(g)
