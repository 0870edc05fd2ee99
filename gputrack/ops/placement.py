"""Where an operation runs, and how its arrays get there and back."""

import sys
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from gputrack.arrays import FLOAT32_MAX, Array, as_array, broadcast, gpu_index
from gputrack.backends import Buffer, Device, select
from gputrack.frame import as_pixels, check_frame_size


class Placement:
    """One call's back end. Results are of the kind, and on the device, of ``like``: the call's main array.

    Within ``with``, the back end's GPU is current, and so can compute with all the arrays that this gives.
    Host arrays are refused if they hold NaN or go beyond ``±largest``. Those on a GPU are not read, which would wait.
    """

    def __init__(self, device: Device, like: Any, largest: float = FLOAT32_MAX) -> None:
        self._like, self._largest = like, largest
        self._home = gpu_index(like)
        self.backend = select(self._home if device == "auto" and self._home is not None else device)

    def __enter__(self) -> Self:
        self._current = self.backend.current()
        self._current.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._current.__exit__(*error)
        del self._current

    def array(self, data: Any, name: str, *, scan: bool = True) -> Array:
        """An array, left on its GPU if the call runs on one.

        Scanning for NaN can cost more than a kernel. If NaN would reach the result, ``result`` can find it there.
        """
        return self._brought(as_array(data, name, keep_on_gpu=self.backend.on_gpu, scan=scan, largest=self._largest))

    def pixels(self, image: Any, name: str = "image") -> Array:
        """An image as ``(H, W, 1|3)``, left on its GPU if the call runs on one."""
        return self._brought(as_pixels(image, name, keep_on_gpu=self.backend.on_gpu, largest=self._largest))

    def plane(self, data: Any, name: str, *, scan: bool = True) -> Array:
        """An ``(H, W)`` array, left on its GPU if the call runs on one."""
        plane = self.array(data, name, scan=scan)
        if plane.ndim != 2:
            raise ValueError(f"{name} must have shape (H, W), got {plane.shape}")
        check_frame_size(plane.shape, name)
        return plane

    def spread(self, array: Array, shape: tuple[int, ...]) -> Buffer:
        """The array broadcast to ``shape``. A small host array is sent first, and grows on the device."""
        if self.backend.on_gpu and isinstance(array, np.ndarray) and array.shape != shape:
            array = self.backend.export(self.backend.upload(array))
        return self.backend.upload(broadcast(array, shape))

    def result(self, buffer: Buffer, fault: str | None = None) -> Any:
        """The buffer in the caller's kind of array. ``fault`` is the error if it reaches the host and is not finite."""
        like, stays = self._like, self.backend.name == f"cuda:{self._home}"
        array: Array = self.backend.export(buffer) if stays else self.backend.download(buffer)
        if fault and not stays and not np.isfinite(array).all():
            raise ValueError(fault)
        if isinstance(like, np.ndarray) or not hasattr(like, "__dlpack__"):
            return array
        library = sys.modules[type(like).__module__.partition(".")[0]]
        if library.__name__ != "cupy":
            with array.device if stays else nullcontext():  # CuPy orders an export on the current device's stream
                return library.asarray(library.from_dlpack(array), device=like.device)
        with like.device:
            return library.asarray(array)

    def _brought(self, array: Array) -> Array:
        """An array from another GPU is copied to this one."""
        if isinstance(array, np.ndarray) or self.backend.name == f"cuda:{gpu_index(array)}":
            return array
        return self.backend.export(self.backend.upload(array, array.dtype))
