"""The CPU back end: buffers are NumPy arrays and kernels are Numba loops."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gputrack.arrays import Array
from gputrack.backends.base import Backend

_CACHE_LINE = 64  # vectors that straddle two lines load at half speed
_WORTH_ALIGNING = 1 << 15


class CpuBackend(Backend):
    name = "cpu"
    on_gpu = False
    _package = __name__

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Any:
        buffer = np.empty(shape, dtype)
        if buffer.nbytes < _WORTH_ALIGNING:
            return buffer
        memory = np.empty(buffer.nbytes + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)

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

    def record(self, kernels: Callable[[], None]) -> Callable[[], None]:
        return kernels

    def sibling(self) -> Backend:
        return self
