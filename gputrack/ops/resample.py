"""Resampling a window of an image."""

from typing import Any

import numpy as np

from gputrack.arrays import as_array
from gputrack.backends import Device
from gputrack.backends.records import VIEW
from gputrack.frame import as_size, pixel_type
from gputrack.geometry import Box, Shape
from gputrack.ops.placement import Placement


def describe_view(
    source_shape: tuple[int, ...], box: Box, shape: Shape, gain: float = 1.0, offset: float = 0.0
) -> np.ndarray:
    """The one ``VIEW`` that maps ``box`` of an ``(H, W, C)`` source onto ``shape`` pixels."""
    views = np.zeros(1, VIEW)
    view, (x, y, w, h) = views[0], box
    view["height"], view["width"], view["channels"] = source_shape
    view["stride"] = source_shape[1] * source_shape[2]
    view["left"], view["top"] = x, y
    view["rows"], view["columns"] = shape
    view["step_x"], view["step_y"] = w / shape[1], h / shape[0]
    view["gain"], view["offset"] = gain, offset
    return views


def resample_window(image: Any, box: Box, size: Shape, *, device: Device = "auto") -> Any:
    """Resample ``box`` of an image to ``size`` = (height, width): by area when shrinking, bilinear when enlarging.

    Returns float32 planes ``(1|3, height, width)`` with unscaled values. Borders replicate.
    """
    with Placement(device, image) as place:
        pixels, window = place.pixels(image), as_array(box, "box").astype(float)
        if window.shape != (4,) or window[2:].min() <= 0 or np.abs(window).max() > 4 * max(pixels.shape):
            raise ValueError(
                f"box must be (x, y, w, h) with w, h > 0, within four image sizes of the origin, got {box!r}"
            )
        shape = as_size(size)
        backend = place.backend
        source = backend.upload(pixels, pixel_type(pixels)).reshape(-1)
        planes = backend.empty((1, pixels.shape[2], *shape))
        backend.resample.resample(source, backend.upload(describe_view(pixels.shape, window, shape), VIEW), planes)
        return place.result(planes[0], "image has values so large that their sums overflow float32")
