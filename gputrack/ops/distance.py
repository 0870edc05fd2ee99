"""Distance to a mask."""

from typing import Any

from gputrack.arrays import as_count, as_number
from gputrack.backends import Device
from gputrack.ops.placement import Placement

MAX_LIMIT = 2048  # squared distances stay exact in float32


def distance_to_mask(mask: Any, limit: int = 16, *, device: Device = "auto") -> Any:
    """The exact Euclidean distance from each pixel to the nearest positive one, capped at ``limit``.

    Time grows with ``limit``, so it suits a band round an object.
    """
    with Placement(device, mask) as place:
        backend, plane = place.backend, place.plane(mask, "mask")
        as_number(as_count(limit, "limit"), "limit", 1, MAX_LIMIT)
        distance = backend.empty(plane.shape)
        backend.distance.to_positive(backend.upload(plane), int(limit), distance)
        return place.result(distance)
