"""The only code that drives a real GPU."""

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gputrack.arrays import Array
from gputrack.backends.cuda.device import CudaBackend, DeviceArray, Launch
from gputrack.backends.cuda.module import NVRTC_OPTIONS

_INSTALL = 'install the "cuda12" or "cuda13" extra, whichever matches the CUDA version that nvidia-smi shows'
_MAX_STAGED = 16

# CuPy pools memory by stream, so a new stream for every track would strand the last one's memory.
_idle_streams: defaultdict[int, list[Any]] = defaultdict(list)


@cache
def find_gpus() -> tuple[int, str]:
    """How many usable GPUs there are and, if none, why. It creates no CUDA context."""
    try:
        import cupy
        from cuda.pathfinder import find_nvidia_header_directory
    except ImportError as error:
        return 0, f"CuPy is {'not installed' if error.name == 'cupy' else f'broken ({error})'}; {_INSTALL}"
    try:
        count, first = cupy.cuda.runtime.getDeviceCount(), cupy.cuda.runtime.getDeviceProperties(0)
    except RuntimeError as error:
        fix = f"check that nvidia-smi lists one, then update the NVIDIA driver or {_INSTALL}"
        return 0, f"CUDA found no GPU ({error}); {fix}"
    try:
        oldest = min(cupy.cuda.nvrtc.getSupportedArchs())
    except (RuntimeError, OSError) as error:
        return 0, f"the NVRTC compiler is missing ({str(error).strip()}); {_INSTALL}"
    if find_nvidia_header_directory("cudart") is None:
        return 0, f"the CUDA headers that CuPy compiles with are missing; {_INSTALL}"
    if 10 * first["major"] + first["minor"] < oldest:
        return 0, f'this NVRTC no longer compiles for the {first["name"].decode()}; install the "cuda12" extra'
    return count, ""


def describe_gpu(index: int) -> str:
    import cupy

    card, driver = cupy.cuda.runtime.getDeviceProperties(index), cupy.cuda.runtime.driverGetVersion()
    return (
        f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB, "
        f"compute capability {card['major']}.{card['minor']}, driver for CUDA {driver // 1000}.{driver % 1000 // 10}"
    )


def open_gpu(index: int) -> CudaBackend:
    return CudaBackend(CupyRuntime(index, own_stream=False))


def wait_for(array: Array) -> None:
    """Finish this thread's queued work on a GPU array. Other threads have other current streams, so cannot."""
    import cupy

    with array.device:
        cupy.cuda.get_current_stream().synchronize()


@cache
def _kernel(device_index: int, source: str, name: str) -> Any:
    """Call with that device current: this compiles the kernel and loads it there."""
    import cupy

    return cupy.RawModule(code=source, options=NVRTC_OPTIONS).get_function(name)


def _retire(device: Any, stream: Any, staged: list[np.ndarray], own_stream: bool) -> None:
    if staged:
        with device:
            stream.synchronize()
    if own_stream:
        _idle_streams[device.id].append(stream)


class CupyRuntime:
    """Operations run on the caller's current stream, as CuPy's own do. A tracker has a stream to itself."""

    def __init__(self, index: int, own_stream: bool) -> None:
        import cupy

        self.name = f"cuda:{index}"
        self._cupy, self._api, self._device = cupy, cupy.cuda.runtime, cupy.cuda.Device(index)
        with self._device:
            try:
                self._stream = _idle_streams[index].pop() if own_stream else cupy.cuda.get_current_stream()
            except IndexError:
                self._stream = cupy.cuda.Stream(non_blocking=True)
        # Pinned memory returns to CuPy's pool when dropped, so hold it while a queued copy may still read it.
        self._staged: list[np.ndarray] = []
        weakref.finalize(self, _retire, self._device, self._stream, self._staged, own_stream).atexit = False

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        with self._device, self._stream:
            memory = self._cupy.cuda.alloc(nbytes)
        return memory, memory.ptr

    def adopt(self, array: Array, dtype: np.dtype) -> tuple[Any, int]:
        with self._device:
            if array.device == self._device and self._cupy.cuda.get_current_stream() == self._stream:
                memory = self._cupy.ascontiguousarray(array, dtype).data
                return memory, memory.ptr
        memory, address = self.allocate(array.size * dtype.itemsize)
        self._copy_from_gpu(address, array, dtype)
        return memory, address

    def upload(self, target: DeviceArray, array: Array) -> None:
        if isinstance(array, self._cupy.ndarray):
            self._copy_from_gpu(target.address, array, target.dtype)
            return
        with self._device:
            if len(self._staged) == _MAX_STAGED:
                self._finish()
            staged, address = self._stage(target)
            staged[...] = array
            self._api.memcpyAsync(target.address, address, staged.nbytes, self._api.memcpyDefault, self._stream.ptr)

    def download(self, source: DeviceArray) -> np.ndarray:
        with self._device:
            staged, address = self._stage(source)
            self._api.memcpyAsync(address, source.address, staged.nbytes, self._api.memcpyDefault, self._stream.ptr)
            self._finish()
        return staged.copy()

    def export(self, source: DeviceArray) -> Array:
        with self._device:
            if (theirs := self._cupy.cuda.get_current_stream()) != self._stream:
                theirs.wait_event(self._stream.record())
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
            try:
                for kernel, launch in zip(kernels, launches, strict=True):
                    kernel(launch.grid, launch.block, launch.arguments, stream=stream)
            finally:
                graph = stream.end_capture()

        def replay(_keep_alive: list[Launch] = launches) -> None:
            with self._device:
                graph.launch(self._stream)

        return replay

    def sibling(self) -> "CupyRuntime":
        return CupyRuntime(self._device.id, own_stream=True)

    def _stage(self, like: DeviceArray) -> tuple[np.ndarray, int]:
        """A pinned host array and its address. Copies to and from pinned memory do not block the host."""
        pinned = self._cupy.cuda.alloc_pinned_memory(like.nbytes)
        self._staged.append(staged := np.ndarray(like.shape, like.dtype, pinned))
        return staged, pinned.ptr

    def _finish(self) -> None:
        self._stream.synchronize()
        self._staged.clear()

    def _copy_from_gpu(self, address: int, array: Array, dtype: np.dtype) -> None:
        """Copy after whatever fills the array on its current stream, and before that stream can reuse its memory."""
        with array.device:
            theirs = self._cupy.cuda.get_current_stream()
            source = self._cupy.ascontiguousarray(array, dtype)
            filled = theirs.record()
        with self._device:
            self._stream.wait_event(filled)
            self._api.memcpyAsync(address, source.data.ptr, source.nbytes, self._api.memcpyDefault, self._stream.ptr)
            copied = self._stream.record()
        with array.device:
            theirs.wait_event(copied)
