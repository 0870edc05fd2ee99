"""The interface that both back ends give to operations and trackers."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array

# A buffer is a contiguous array in a back end's memory: on the CPU, a NumPy array. It is typed as what both devices'
# buffers can do, so that mypy refuses host code that would read its values.
if TYPE_CHECKING:
    from gputrack.backends.cuda.device import DeviceArray as Buffer
    from gputrack.backends.families import Families
else:
    Buffer, Families = Any, object


class Backend(ABC, Families):
    """Memory and kernels of one device. ``backend.levelset`` is that device's module for the family ``levelset``.

    A family's functions have the same parameters on both devices, and write into buffers that they are given.
    One thread uses a back end at a time; ``sibling`` makes another for the same device.
    """

    name: str
    on_gpu: bool
    _package: str

    if not TYPE_CHECKING:

        def __getattr__(self, family: str) -> ModuleType:
            """Import a family when it is first used, since Numba is slow to load."""
            if family.startswith("_"):
                raise AttributeError(family)
            module = importlib.import_module(f"{self._package}.{family}")
            setattr(self, family, module)
            return module

    @abstractmethod
    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Buffer: ...

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Buffer:
        buffer = self.empty(shape, dtype)
        self.clear(buffer)
        return buffer

    @abstractmethod
    def clear(self, buffer: Buffer) -> None:
        """Set every byte to 0. It can be recorded."""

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
    def pinned(self, buffer: Buffer) -> np.ndarray:
        """A host array of the buffer's shape and type, for ``send`` and ``fetch``. It may be the buffer itself."""

    @abstractmethod
    def send(self, pinned: np.ndarray, buffer: Buffer, count: int | None = None) -> None:
        """Queue a copy of all items or the first ``count``. Leave ``pinned`` alone until the next wait."""

    @abstractmethod
    def fetch(self, buffer: Buffer, pinned: np.ndarray, count: int | None = None) -> None:
        """Queue a copy the other way. The values are there after the next wait."""

    @abstractmethod
    def wait(self) -> None:
        """Return once all queued work is done."""

    @abstractmethod
    def current(self) -> AbstractContextManager:
        """Make this the device on which its own library's arrays compute."""

    @abstractmethod
    def release_inputs(self) -> None:
        """Return once no queued work will read a caller's GPU array. Call it before a call with no result returns."""

    @abstractmethod
    def each_object(self, chosen: Buffer, kernels: Callable[[slice, int], None], group: int | None = None) -> None:
        """Call ``kernels(objects, lane)`` so that it covers the objects whose int32 ``chosen`` is not 0.

        On a GPU that is one call for all objects, and the blocks of the others return at once. On the CPU each call
        has at most ``group`` objects, so that their planes stay in cache. Calls of one lane never run at the same time,
        and so can share scratch. With no ``group``, there is one lane.
        """

    @abstractmethod
    def record(self, kernels: Callable[[], None]) -> Callable[[], None]:
        """Make a replayable form of a function that only queues kernels and copies: on a GPU, a CUDA graph.

        Buffers and scalar arguments must be the same on every run, so keep what varies in buffers.
        """

    def run(self, kernels: Callable[..., None], inputs: list[Buffer], result: Buffer, *settings: Hashable) -> None:
        """Call ``kernels(self, *inputs, result, *settings)``, which only queues kernels.

        A GPU replays the graph of an earlier call with the same shapes and settings.
        """
        kernels(self, *inputs, result, *settings)

    @abstractmethod
    def sibling(self) -> "Backend":
        """A back end on the same device whose work runs independently of this one's."""
