"""The interface that both back ends give to operations, models and trackers."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array

Buffer: TypeAlias = Any
"""A contiguous array in a back end's memory. Outside ``backends``, use only ``shape``, ``dtype``, ``size``,
``reshape``, ``view`` and indices or slices of the first axis; reach the values through the back end."""


class Backend(ABC):
    """Memory and kernels of one device. ``backend.levelset`` is that device's module for the family ``levelset``.

    A family's functions have the same parameters on both devices, and write into buffers that they are given.
    One thread uses a back end at a time; ``sibling`` makes another for the same device.
    """

    name: str
    on_gpu: bool
    _package: str

    def __getattr__(self, family: str) -> Any:
        if family.startswith("_"):
            raise AttributeError(family)
        module = importlib.import_module(f"{self._package}.{family}")
        setattr(self, family, module)
        return module

    @abstractmethod
    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Buffer: ...

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Buffer:
        buffer = self.empty(shape, dtype)
        self.write(buffer, np.zeros(shape, dtype))
        return buffer

    @abstractmethod
    def upload(self, array: Array, dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer with the array's values. It may be the array's own memory, so do not write to a user's."""

    @abstractmethod
    def write(self, buffer: Buffer, array: Array) -> None:
        """Copy an array into a buffer of the same shape, converting its type."""

    @abstractmethod
    def copy(self, source: Buffer, target: Buffer) -> None:
        """Copy between buffers of one shape and type. It can be recorded."""

    @abstractmethod
    def download(self, buffer: Buffer) -> np.ndarray:
        """The values on the host, once queued work is done. It may be the buffer's own memory."""

    @abstractmethod
    def export(self, buffer: Buffer) -> Array:
        """The buffer as an array of its device's library, with no copy."""

    @abstractmethod
    def record(self, kernels: Callable[[], None]) -> Callable[[], None]:
        """Make a replayable form of a function that only calls kernels: on a GPU, a CUDA graph.

        Buffers and scalar arguments must be the same on every run, so keep what varies in buffers.
        """

    @abstractmethod
    def sibling(self) -> "Backend":
        """A back end on the same device whose work runs independently of this one's."""
