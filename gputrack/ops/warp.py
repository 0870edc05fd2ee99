"""Many affine patches of one image."""

import math
from typing import Any

import numpy as np

from gputrack.arrays import as_array, gpu_index, is_cupy, on_device_of
from gputrack.backends import Backend, Device
from gputrack.frame import as_pixels, as_size, pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

MAX_VALUES = 2**31 - 1
"""In the image, and in all the patches together."""
MAX_SIDE = 2**24
"""Of the image: float32 cannot tell pixels apart beyond it."""


def warp_patches(image: Any, affines: Any, size: Shape = (32, 32), *, out: Any = None, device: Device = "auto") -> Any:
    """Sample an ``(H, W)`` or ``(H, W, C)`` image bilinearly, as ``cv2.warpAffine`` with ``WARP_INVERSE_MAP`` does.

    Each of the ``(N, 2, 3)`` ``affines`` maps a patch's ``(x, y, 1)`` to the image. ``size`` is (height, width).
    Returns float32 ``(N, height, width)`` or ``(N, height, width, C)`` with unscaled values. Borders replicate.

    ``out`` takes the result and is returned, which saves mapping new memory in every call. It is a contiguous float32
    NumPy or CuPy array of the result's shape, on the image's device, that shares no memory with the inputs.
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
        if out is not None:
            _check_out(out, wanted[: len(shape) + 1], image, (pixels, maps))
        home = "cpu" if gpu_index(out) is None else f"cuda:{gpu_index(out)}"
        has_own_stream = backend.on_gpu and isinstance(device, Backend)  # which would work on a copy of ``out``
        is_in_place = out is not None and backend.name == home and not has_own_stream
        patches = backend.upload(out).reshape(wanted) if is_in_place else backend.empty(wanted)
        if len(maps):
            backend.warp.warp(backend.upload(pixels, pixel_type(pixels)), backend.upload(maps.reshape(-1, 6)), patches)
        if pixels.size <= patches.size:  # look for NaN in whichever is smaller
            place.array(pixels, "image")
        fault = "image holds NaN or infinity" if pixels.size > patches.size and pixels.dtype.kind == "f" else None
        result = place.result(patches.reshape(wanted[: len(shape) + 1]), fault)
    if out is None:
        return result
    if not is_in_place:
        with on_device_of(out):
            out[...] = as_array(result, "patches", keep_on_gpu=True, scan=False)
    return out


def _check_out(out: Any, shape: tuple[int, ...], image: Any, inputs: tuple[Any, ...]) -> None:
    is_host = isinstance(out, np.ndarray)
    if not (is_host or is_cupy(out)) or gpu_index(out) != gpu_index(image):
        raise TypeError(f"out must be a NumPy or CuPy array on the image's device, got {type(out).__name__}")
    if out.shape != shape or out.dtype != np.float32 or not out.flags.c_contiguous:
        raise ValueError(f"out must be contiguous float32 of shape {shape}, got {out.dtype} of shape {out.shape}")
    on_host = [array for array in inputs if isinstance(array, np.ndarray)]
    if is_host and (not out.flags.writeable or any(np.may_share_memory(out, array) for array in on_host)):
        raise ValueError("out must be writeable, and share no memory with the image or the affines")
