"""Device buffers and graph recording, the same on every runtime."""

import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array, gpu_index
from gputrack.backends.base import Backend


def _as_shape(shape: int | tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)


@dataclass(frozen=True, slots=True, eq=False)
class DeviceArray:
    """A contiguous block of device memory. It has no way to read a value, so host code cannot do so by accident."""

    gpu: "CudaBackend"
    memory: Any
    """The runtime's allocation, which this keeps alive."""
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def reshape(self, shape: int | tuple[int, ...]) -> "DeviceArray":
        shape = _as_shape(shape)
        shape = tuple(self.size // -math.prod(shape) if n == -1 else n for n in shape)
        if math.prod(shape) != self.size:
            raise ValueError(f"cannot reshape a buffer of shape {self.shape} to {shape}")
        return DeviceArray(self.gpu, self.memory, self.address, shape, self.dtype)

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        """The same bytes as another type."""
        shape = (*self.shape[:-1], self.shape[-1] * self.dtype.itemsize // np.dtype(dtype).itemsize)
        return DeviceArray(self.gpu, self.memory, self.address, shape, np.dtype(dtype))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> "DeviceArray":
        rows, shape = range(self.shape[0])[index], self.shape[1:]
        if isinstance(rows, range) and rows.step != 1:
            raise IndexError(f"a device buffer's slice must be contiguous, got {index}")
        row_bytes = math.prod(shape) * self.dtype.itemsize
        first, shape = (rows.start, (len(rows), *shape)) if isinstance(rows, range) else (rows, shape)
        return DeviceArray(self.gpu, self.memory, self.address + first * row_bytes, shape, self.dtype)

    def __reduce__(self) -> tuple[Callable[..., "DeviceArray"], tuple]:
        return self.gpu.upload, (self.gpu.download(self), self.dtype)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("a device buffer is not readable on the host; download it")


class Launch(NamedTuple):
    source: str
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    arguments: tuple[np.generic, ...]
    """Scalars of exactly the C++ parameters' types; pointers are uint64."""
    buffers: tuple[DeviceArray, ...]
    """Held so that a graph's memory outlives it."""
    family: str = ""
    """The file's stem, since several files have a kernel of one name."""


class Transfer(NamedTuple):
    """A copy between pinned host memory and a buffer."""

    pinned: np.ndarray
    buffer: DeviceArray
    nbytes: int
    is_upload: bool


Work: TypeAlias = Launch | Transfer


class Runtime(Protocol):
    """All that touches a GPU. Calls are ordered on one stream."""

    name: str
    stream_key: Hashable
    """Equal for runtimes that queue on one stream."""

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        """New memory and its address."""

    def adopt(self, array: Array, dtype: np.dtype) -> tuple[Any, int] | None:
        """A GPU array's memory, made contiguous, and its address; None if it belongs to another GPU or stream."""

    def upload(self, target: DeviceArray, array: Array) -> None: ...
    def download(self, source: DeviceArray) -> np.ndarray: ...
    def export(self, source: DeviceArray) -> Array: ...
    def pin(self, like: DeviceArray) -> np.ndarray: ...
    def queue(self, work: Work) -> None: ...
    def capture(self, works: list[Work]) -> Callable[[], None]: ...
    def wait(self) -> None: ...
    def current(self) -> AbstractContextManager: ...
    def release_inputs(self) -> None: ...
    def sibling(self) -> "Runtime": ...


class CudaBackend(Backend):
    on_gpu = True
    _package = "gputrack.backends.cuda"

    memory: Any
    """The family that copies and clears, which only this device needs."""
    replays: Any

    def __init__(self, runtime: Runtime) -> None:
        self.name = runtime.name
        self.runtime = runtime
        self.chosen: DeviceArray | None = None
        """Within ``each_object``, the objects that kernels work on."""
        self._recording: list[Work] | None = None

    def __reduce__(self) -> tuple[type, tuple]:
        return CudaBackend, (self.runtime,)  # without the families that it has imported

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
        shape, dtype = _as_shape(shape), np.dtype(dtype)
        return DeviceArray(self, *self.runtime.allocate(math.prod(shape) * dtype.itemsize), shape, dtype)

    def clear(self, buffer: DeviceArray) -> None:
        self.memory.clear(buffer)

    def upload(self, array: Array, dtype: DTypeLike = np.float32) -> DeviceArray:
        if gpu_index(array) is None:
            array = np.asarray(array)
        elif adopted := self.runtime.adopt(array, np.dtype(dtype)):
            return DeviceArray(self, *adopted, array.shape, np.dtype(dtype))
        buffer = self.empty(array.shape, dtype)
        self.write(buffer, array)
        return buffer

    def write(self, buffer: DeviceArray, array: Array) -> None:
        self._refuse_while_recording("an upload")
        if buffer.shape != array.shape:
            raise ValueError(f"cannot write shape {array.shape} into a buffer of shape {buffer.shape}")
        if buffer.size:
            self.runtime.upload(buffer, array)

    def copy(self, source: DeviceArray, target: DeviceArray) -> None:
        self.memory.copy(source, target)

    def download(self, buffer: DeviceArray) -> np.ndarray:
        self._refuse_while_recording("a download")
        return self.runtime.download(buffer) if buffer.size else np.empty(buffer.shape, buffer.dtype)

    def export(self, buffer: DeviceArray) -> Array:
        return self.runtime.export(buffer)

    def pinned(self, buffer: DeviceArray) -> np.ndarray:
        return self.runtime.pin(buffer)

    def send(self, pinned: np.ndarray, buffer: DeviceArray, count: int | None = None) -> None:
        self.submit(Transfer(pinned, buffer, pinned[:count].nbytes, is_upload=True))

    def fetch(self, buffer: DeviceArray, pinned: np.ndarray, count: int | None = None) -> None:
        self.submit(Transfer(pinned, buffer, pinned[:count].nbytes, is_upload=False))

    def wait(self) -> None:
        self._refuse_while_recording("a wait")
        self.runtime.wait()

    def current(self) -> AbstractContextManager:
        return self.runtime.current()

    def release_inputs(self) -> None:
        self.runtime.release_inputs()

    def each_object(self, chosen: DeviceArray, kernels: Callable[[slice, int], None], group: int | None = None) -> None:
        self.chosen = chosen
        try:
            kernels(slice(0, len(chosen)), 0)
        finally:
            self.chosen = None

    def submit(self, work: Work) -> None:
        if self._recording is None:
            self.runtime.queue(work)
        else:
            self._recording.append(work)

    def record(self, kernels: Callable[[], None]) -> Callable[[], None]:
        # Listing the launches first keeps allocation and compilation, which capture forbids, out of it.
        self._refuse_while_recording("another recording")
        works = self._recording = []
        try:
            kernels()
        finally:
            self._recording = None
        return self.runtime.capture(works)

    def run(
        self, kernels: Callable[..., None], inputs: list[DeviceArray], result: DeviceArray, *settings: Hashable
    ) -> None:
        self.replays.run(self, kernels, inputs, result, *settings)

    def sibling(self) -> Backend:
        return CudaBackend(self.runtime.sibling())

    def _refuse_while_recording(self, what: str) -> None:
        if self._recording is not None:
            raise RuntimeError(f"{what} cannot be part of a recorded graph")
