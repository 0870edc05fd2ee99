"""The interface that both back ends give to operations and trackers."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array

# A buffer is a contiguous array in a back end's memory: on the CPU, a NumPy array. It is typed as what both devices'
# buffers can do, so that mypy refuses host code that would read its values.
if TYPE_CHECKING:
    from gputrack.backends.cuda.device import DeviceArray as Buffer
else:
    Buffer = Any


class Backend(ABC):
    """Memory and kernels of one device. ``backend.levelset`` is that device's module for the family ``levelset``.

    A family's functions have the same parameters on both devices, and write into buffers that they are given.
    One thread uses a back end at a time; ``sibling`` makes another for the same device.
    """

    name: str
    on_gpu: bool
    _package: str

    if TYPE_CHECKING:  # each family's functions are checked against its CUDA module
        from gputrack.backends.cuda import (
            basins,
            blocks,
            blur,
            contour,
            cues,
            distance,
            edges,
            evidence,
            features,
            flow,
            hashing,
            histograms,
            levelset,
            morphology,
            refine,
            regions,
            resample,
            rims,
            scene,
            subspace,
            summary,
            svm,
            warp,
        )
    else:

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
