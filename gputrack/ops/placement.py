"""Where an operation runs, and how its arrays get there and back."""

import sys
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from gputrack.arrays import Array, as_array, gpu_index
from gputrack.backends import Buffer, Device, select
from gputrack.frame import as_pixels, check_frame_size


class Placement:
    """One call's back end. Results are of the kind, and on the device, of ``like``: the call's main array.

    Within ``with``, the back end's GPU is current, and so can compute with all the arrays that this gives.
    """

    def __init__(self, device: Device, like: Any) -> None:
        self._like = like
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
        """A finite array, left on its GPU if the call runs on one.

        Scanning for NaN can cost more than a kernel. If NaN would reach the result, ``result`` can find it there.
        """
        return self._brought(as_array(data, name, keep_on_gpu=self.backend.on_gpu, scan=scan))

    def pixels(self, image: Any, name: str = "image") -> Array:
        """An image as ``(H, W, 1|3)``, left on its GPU if the call runs on one."""
        return self._brought(as_pixels(image, name, keep_on_gpu=self.backend.on_gpu))

    def plane(self, data: Any, name: str, *, scan: bool = True) -> Array:
        """An ``(H, W)`` array, left on its GPU if the call runs on one."""
        plane = self.array(data, name, scan=scan)
        if plane.ndim != 2:
            raise ValueError(f"{name} must have shape (H, W), got {plane.shape}")
        check_frame_size(plane.shape, name)
        return plane

    def result(self, buffer: Buffer, fault: str | None = None) -> Any:
        """The buffer in the caller's kind of array. ``fault`` is the error to raise if it is not all finite."""
        if fault and not np.isfinite(self.backend.export(buffer)).all():
            raise ValueError(fault)
        like = self._like
        if isinstance(like, np.ndarray) or not hasattr(like, "__dlpack__"):
            return self.backend.download(buffer)
        stays = self.backend.name == f"cuda:{self._home}"
        array: Array = self.backend.export(buffer) if stays else self.backend.download(buffer)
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
