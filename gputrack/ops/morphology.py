"""Erosion and dilation by a disc."""

from typing import Any

import numpy as np

from gputrack.arrays import as_count, as_number
from gputrack.backends import Device
from gputrack.frame import pixel_type
from gputrack.ops.placement import Placement

MAX_RADIUS = 255


def erode(image: Any, radius: int, *, device: Device = "auto") -> Any:
    """The smallest value within ``radius`` of each pixel of an ``(H, W)`` mask or grey image.

    Pixels outside the image do not count. bool, uint8 and uint16 keep their type, and others become float32.
    """
    return _morph(image, radius, False, device)


def dilate(image: Any, radius: int, *, device: Device = "auto") -> Any:
    """The largest value within ``radius`` of each pixel; otherwise as ``erode``."""
    return _morph(image, radius, True, device)


def _morph(image: Any, radius: int, largest: bool, device: Device) -> Any:
    with Placement(device, image) as place:
        backend, plane = place.backend, place.plane(image, "image")
        as_number(as_count(radius, "radius"), "radius", 0, MAX_RADIUS)
        is_mask = plane.dtype == bool
        plane = plane.view(np.uint8) if is_mask else plane
        result = backend.empty(plane.shape, pixel_type(plane))
        backend.morphology.morph(backend.upload(plane, result.dtype), radius, largest, result)
        return place.result(result.view(bool) if is_mask else result)
