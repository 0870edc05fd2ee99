"""Many affine patches of one image."""

import math
from typing import Any

import numpy as np

from gputrack.backends import Device
from gputrack.frame import as_pixels, as_size, pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

MAX_VALUES = 2**31 - 1
"""In the image, and in all the patches together."""
MAX_SIDE = 2**24
"""Of the image: float32 cannot tell pixels apart beyond it."""


def warp_patches(image: Any, affines: Any, size: Shape = (32, 32), *, device: Device = "auto") -> Any:
    """Sample an ``(H, W)`` or ``(H, W, C)`` image bilinearly, as ``cv2.warpAffine`` with ``WARP_INVERSE_MAP`` does.

    Each of the ``(N, 2, 3)`` ``affines`` maps a patch's ``(x, y, 1)`` to the image. ``size`` is (height, width).
    Returns float32 ``(N, height, width)`` or ``(N, height, width, C)`` with unscaled values. Borders replicate.
    """
    with Placement(device, image) as place:
        if hasattr(image, "getbands"):
            image = as_pixels(image, "image")
            image = image[:, :, 0] if image.shape[2] == 1 else image
        shape = tuple(np.shape(image))
        if len(shape) not in (2, 3) or not 0 < math.prod(shape) <= MAX_VALUES or max(shape) > MAX_SIDE:
            limits = f"1 to {MAX_VALUES:,} values and no side above {MAX_SIDE:,}"
            raise ValueError(f"image must have shape (H, W) or (H, W, C), with {limits}, got {shape}")
        pixels, maps = place.array(image, "image", scan=False).reshape(*shape[:2], -1), place.array(affines, "affines")
        if maps.shape[1:] != (2, 3):
            raise ValueError(f"affines must have shape (N, 2, 3), got {maps.shape}")
        patch = as_size(size)
        wanted = len(maps), *patch, pixels.shape[2]
        if math.prod(wanted) > MAX_VALUES:
            raise ValueError(
                f"patches of shape {wanted} exceed {MAX_VALUES:,} values; pass the affines in several calls"
            )
        for axis in (0, 1):
            if shape[axis] == 1:
                pixels = pixels.repeat(2, axis)
        backend = place.backend
        patches = backend.empty(wanted)
        if len(maps):
            backend.warp.warp(backend.upload(pixels, pixel_type(pixels)), backend.upload(maps.reshape(-1, 6)), patches)
        if pixels.size <= patches.size:  # look for NaN in whichever is smaller
            place.array(pixels, "image")
        fault = "image holds NaN or infinity" if pixels.size > patches.size and pixels.dtype.kind == "f" else None
        return place.result(patches.reshape(wanted[: len(shape) + 1]), fault)
