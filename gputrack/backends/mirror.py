"""Records that the host and the device both have."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gputrack.backends.base import Backend

Parts = TypeVar("Parts")
_ALIGNMENT = 16


class Mirror(Generic[Parts]):
    """Several arrays in one block, so that one copy moves them all. On the CPU both sides are the same memory.

    ``host`` and ``device`` are ``group(name=array, ...)``, for each ``name=(dtype, shape)`` given. They start as zeros.
    """

    def __init__(
        self, backend: Backend, group: Callable[..., Parts], **parts: tuple[DTypeLike, int | tuple[int, ...]]
    ) -> None:
        spans, size = {}, 0
        for name, (dtype, shape) in parts.items():
            spans[name] = slice(size, size + np.dtype(dtype).itemsize * int(np.prod(shape)))
            size = -(-spans[name].stop // _ALIGNMENT) * _ALIGNMENT
        self._backend, self._device = backend, backend.zeros(size, np.uint8)
        self._host = backend.pinned(self._device)
        self._host[:] = 0

        def carve(block: Any) -> Parts:
            return group(
                **{name: block[spans[name]].view(dtype).reshape(shape) for name, (dtype, shape) in parts.items()}
            )

        self.host, self.device = carve(self._host), carve(self._device)

    def send(self) -> None:
        self._backend.send(self._host, self._device)

    def fetch(self) -> None:
        self._backend.fetch(self._device, self._host)
