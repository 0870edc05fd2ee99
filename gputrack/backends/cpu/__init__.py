"""The CPU back end: buffers are NumPy arrays and kernels are Numba loops."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array
from gputrack.backends.base import Backend
from gputrack.threads import map_on_threads, usable_cores

_CACHE_LINE = 64  # vectors that straddle two lines load at half speed
_WORTH_ALIGNING = 1 << 15


class CpuBackend(Backend):
    name = "cpu"
    on_gpu = False
    _package = __name__

    def __reduce__(self) -> tuple[type, tuple]:
        return CpuBackend, ()  # without the families that it has imported

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Any:
        buffer = np.empty(shape, dtype)
        if buffer.nbytes < _WORTH_ALIGNING:
            return buffer
        memory = np.empty(buffer.nbytes + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)

    def clear(self, buffer: Any) -> None:
        buffer[...] = 0

    def upload(self, array: Array, dtype: DTypeLike = np.float32) -> Any:
        buffer = np.ascontiguousarray(array, dtype)
        # Numba would compile every kernel again for a read-only array.
        return buffer if buffer.flags.writeable else buffer.copy()

    def write(self, buffer: Any, array: Array) -> None:
        buffer[...] = array

    def copy(self, source: Any, target: Any) -> None:
        target[...] = source

    def download(self, buffer: Any) -> np.ndarray:
        return buffer

    def export(self, buffer: Any) -> Array:
        return buffer

    def pinned(self, buffer: Any) -> np.ndarray:
        return buffer

    def send(self, pinned: np.ndarray, buffer: Any, count: int | None = None) -> None:
        """The two are one array."""

    def fetch(self, buffer: Any, pinned: np.ndarray, count: int | None = None) -> None:
        """The two are one array."""

    def wait(self) -> None:
        """Nothing is ever queued."""

    def current(self) -> AbstractContextManager:
        return nullcontext()

    def release_inputs(self) -> None:
        """Nothing is ever queued."""

    def each_object(self, chosen: Any, kernels: Callable[[slice, int], None], group: int | None = None) -> None:
        groups = _groups(chosen, group or len(chosen))
        lanes = min(usable_cores(), len(groups)) if group and len(groups) > 1 else 1
        waiting = iter(groups)

        def work(lane: int) -> None:
            for objects in waiting:
                kernels(objects, lane)

        map_on_threads(work, range(lanes))

    def record(self, kernels: Callable[[], None]) -> Callable[[], None]:
        return kernels

    def sibling(self) -> Backend:
        return self


def _groups(chosen: np.ndarray, longest: int) -> list[slice]:
    """The chosen objects, as stretches of neighbours."""
    groups: list[slice] = []
    for index in chosen.nonzero()[0].tolist():
        if groups and groups[-1].stop == index and index - groups[-1].start < longest:
            groups[-1] = slice(groups[-1].start, index + 1)
        else:
            groups.append(slice(index, index + 1))
    return groups
