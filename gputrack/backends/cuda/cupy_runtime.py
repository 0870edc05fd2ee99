"""The only code that drives a real GPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gputrack.arrays import Array
from gputrack.backends.cuda.device import CudaBackend, DeviceArray, Launch
from gputrack.backends.cuda.module import NVRTC_OPTIONS

_INSTALL = 'install the "cuda12" or "cuda13" extra, whichever matches the CUDA version that nvidia-smi shows'


@cache
def find_gpus() -> tuple[int, str]:
    """How many usable GPUs there are and, if none, why."""
    try:
        import cupy
    except ImportError as error:
        return 0, f"CuPy is {'not installed' if error.name == 'cupy' else f'broken ({error})'}; {_INSTALL}"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return 0, f"CUDA found no GPU ({error}); check that nvidia-smi lists one, and update the NVIDIA driver"
    try:
        cupy.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError) as error:
        return 0, f"the NVRTC compiler is missing ({error}); {_INSTALL}"
    return count, "CUDA found no GPU; check that nvidia-smi lists one"


def open_gpu(index: int) -> CudaBackend:
    return CudaBackend(CupyRuntime(index, own_stream=False))


@cache
def _kernel(device_index: int, source: str, name: str) -> Any:
    """Call with that device current: a kernel belongs to the device that loaded it."""
    import cupy

    return cupy.RawModule(code=source, options=NVRTC_OPTIONS).get_function(name)


class CupyRuntime:
    """Operations run on the caller's current stream, as CuPy's own do. A tracker has a stream to itself."""

    def __init__(self, index: int, own_stream: bool) -> None:
        import cupy

        self.name = f"cuda:{index}"
        self._cupy, self._device = cupy, cupy.cuda.Device(index)
        with self._device:
            self._stream = cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.get_current_stream()

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        with self._device, self._stream:
            memory = self._cupy.cuda.alloc(nbytes)
        return memory, memory.ptr

    def adopt(self, array: Array, dtype: np.dtype) -> tuple[Any, int]:
        self._wait_for(array)
        with self._device, self._stream:
            memory = self._cupy.asarray(array, dtype, order="C").data
        return memory, memory.ptr

    def upload(self, target: DeviceArray, array: Array) -> None:
        if not isinstance(array, np.ndarray):
            self._wait_for(array)
        with self._device, self._stream:
            # asarray stages host data in pinned memory, and holds that until the copy ends.
            self._cupy.copyto(self.export(target), self._cupy.asarray(array, target.dtype, order="C"))

    def download(self, source: DeviceArray) -> np.ndarray:
        with self._device:
            return self.export(source).get(stream=self._stream, blocking=True)

    def export(self, source: DeviceArray) -> Array:
        return self._cupy.ndarray(source.shape, source.dtype, source.memory + (source.address - source.memory.ptr))

    def launch(self, launch: Launch) -> None:
        with self._device:
            kernel = _kernel(self._device.id, launch.source, launch.kernel)
            kernel(launch.grid, launch.block, launch.arguments, stream=self._stream)

    def capture(self, launches: list[Launch]) -> Callable[[], None]:
        with self._device:
            kernels = [_kernel(self._device.id, launch.source, launch.kernel) for launch in launches]
            stream = self._cupy.cuda.Stream(non_blocking=True)  # the default stream cannot capture
            stream.begin_capture()
            for kernel, launch in zip(kernels, launches, strict=True):
                kernel(launch.grid, launch.block, launch.arguments, stream=stream)
            graph = stream.end_capture()

        def replay(_keep_alive: list[Launch] = launches) -> None:
            with self._device:
                graph.launch(self._stream)

        return replay

    def sibling(self) -> "CupyRuntime":
        return CupyRuntime(self._device.id, own_stream=True)

    def _wait_for(self, array: Array) -> None:
        """Order our stream after whatever fills the array on its device's current stream."""
        with array.device:
            filled = self._cupy.cuda.get_current_stream().record()
        with self._device:
            self._stream.wait_event(filled)
