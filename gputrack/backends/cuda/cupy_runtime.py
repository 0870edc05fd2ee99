"""The only code that drives a real GPU."""

import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np

from gputrack.arrays import Array
from gputrack.backends.cuda.device import CudaBackend, DeviceArray, Launch, Transfer, Work
from gputrack.backends.cuda.module import NVRTC_OPTIONS

_INSTALL = 'install the "cuda12" or "cuda13" extra, whichever matches the CUDA version that nvidia-smi shows'
_MAX_IN_USE = 16

# CuPy pools memory by stream, so a new stream for every track would strand the last one's memory.
_idle_streams: defaultdict[int, list[Any]] = defaultdict(list)
# Memory that queued work may still read, each lot with the event after which it is free.
_parked: deque[tuple[Any, list[Any]]] = deque()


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


def _park(device: Any, stream: Any, in_use: list[Any]) -> None:
    """Keep memory until the stream's work so far is done, without waiting, and drop what was kept long enough."""
    with suppress(IndexError):  # another thread has taken the last
        for _ in range(len(_parked)):
            event, memory = _parked.popleft()
            if not event.done:
                _parked.append((event, memory))
    with device:
        _parked.append((stream.record(), in_use.copy()))
    in_use.clear()


def _retire(device: Any, stream: Any, in_use: list[Any], own_stream: bool) -> None:
    if in_use and own_stream:
        with device:
            stream.synchronize()
    elif in_use:
        _park(device, stream, in_use)
    if own_stream:
        _idle_streams[device.id].append(stream)


def _reopen(index: int, own_stream: bool) -> "CupyRuntime":
    count, why_none = find_gpus()
    if index >= count:
        raise OSError(f"this was saved on cuda:{index} and needs that GPU, but {why_none or 'it is not there'}")
    return CupyRuntime(index, own_stream)


class CupyRuntime:
    """Operations run on the caller's current stream, as CuPy's own do. A tracker has a stream to itself."""

    def __init__(self, index: int, own_stream: bool) -> None:
        import cupy

        self.name, self._own_stream = f"cuda:{index}", own_stream
        self._cupy, self._api, self._device = cupy, cupy.cuda.runtime, cupy.cuda.Device(index)
        with self._device:
            try:
                self._stream = _idle_streams[index].pop() if own_stream else cupy.cuda.get_current_stream()
            except IndexError:
                self._stream = cupy.cuda.Stream(non_blocking=True)
        self.stream_key: Hashable = index, self._stream.ptr
        # Memory returns to its pool when dropped, so hold what queued work may still read until the next wait.
        self._in_use: list[Any] = []
        self._reads_input = False
        weakref.finalize(self, _retire, self._device, self._stream, self._in_use, own_stream).atexit = False

    def __reduce__(self) -> tuple[Callable[..., "CupyRuntime"], tuple]:
        return _reopen, (self._device.id, self._own_stream)

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        with self._on_stream():
            memory = self._cupy.cuda.alloc(nbytes)
        return memory, memory.ptr

    def adopt(self, array: Array, dtype: np.dtype) -> tuple[Any, int] | None:
        with self._device:
            if array.device != self._device or self._cupy.cuda.get_current_stream() != self._stream:
                return None
            memory = self._cupy.ascontiguousarray(array, dtype).data
        self._reads_input = True
        return memory, memory.ptr

    def upload(self, target: DeviceArray, array: Array) -> None:
        if isinstance(array, self._cupy.ndarray):
            self._copy_from_gpu(target, array)
            return
        staged = self.pin(target)
        staged[...] = array
        self.queue(Transfer(staged, target, staged.nbytes, is_upload=True))

    def download(self, source: DeviceArray) -> np.ndarray:
        staged = self.pin(source)
        self.queue(Transfer(staged, source, staged.nbytes, is_upload=False))
        self.wait()
        return staged.copy()

    def export(self, source: DeviceArray) -> Array:
        with self._device:
            if (theirs := self._cupy.cuda.get_current_stream()) != self._stream:
                theirs.wait_event(self._stream.record())
            return self._as_cupy(source)

    def pin(self, like: DeviceArray) -> np.ndarray:
        with self._device:
            return np.ndarray(like.shape, like.dtype, self._cupy.cuda.alloc_pinned_memory(like.nbytes))

    def queue(self, work: Work) -> None:
        if isinstance(work, Transfer):
            self._hold(work.pinned)
        with self._device:
            self._queue_on(self._stream, work)

    def capture(self, works: list[Work]) -> Callable[[], None]:
        with self._device:
            for launch in (work for work in works if isinstance(work, Launch)):
                _kernel(self._device.id, launch.source, launch.kernel)  # capture forbids compiling
            stream = self._cupy.cuda.Stream(non_blocking=True)  # the default stream cannot capture
            stream.begin_capture()
            try:
                for work in works:
                    self._queue_on(stream, work)
            finally:
                graph = stream.end_capture()
        pinned = [work.pinned for work in works if isinstance(work, Transfer)]

        def replay(_keep_alive: list[Work] = works) -> None:
            if pinned:
                self._hold(pinned)
            with self._device:
                graph.launch(self._stream)

        return replay

    def wait(self) -> None:
        with self._device:
            self._stream.synchronize()
        self._in_use.clear()
        self._reads_input = False

    def current(self) -> AbstractContextManager:
        return self._device

    def release_inputs(self) -> None:
        if self._reads_input:
            self.wait()

    def sibling(self) -> "CupyRuntime":
        return CupyRuntime(self._device.id, own_stream=True)

    @contextmanager
    def _on_stream(self) -> Iterator[None]:
        """Make this device and stream current. Leaving ``with stream:`` would cancel a caller's ``stream.use()``."""
        with self._device:
            theirs = self._cupy.cuda.get_current_stream()
            self._stream.use()
            try:
                yield
            finally:
                theirs.use()

    def _as_cupy(self, buffer: DeviceArray) -> Array:
        return self._cupy.ndarray(buffer.shape, buffer.dtype, buffer.memory + (buffer.address - buffer.memory.ptr))

    def _hold(self, memory: Any) -> None:
        if len(self._in_use) == _MAX_IN_USE:
            _park(self._device, self._stream, self._in_use)
        self._in_use.append(memory)

    def _queue_on(self, stream: Any, work: Work) -> None:
        if isinstance(work, Launch):
            _kernel(self._device.id, work.source, work.kernel)(work.grid, work.block, work.arguments, stream=stream)
            return
        host, device = work.pinned.ctypes.data, work.buffer.address
        target, source = (device, host) if work.is_upload else (host, device)
        self._api.memcpyAsync(target, source, work.nbytes, self._api.memcpyDefault, stream.ptr)

    def _copy_from_gpu(self, target: DeviceArray, array: Array) -> None:
        """Copy after whatever fills the array on its current stream, and before that stream can reuse its memory."""
        is_here = array.device == self._device
        with array.device:
            theirs = self._cupy.cuda.get_current_stream()
            source = array if is_here else self._cupy.ascontiguousarray(array, target.dtype)
            filled = theirs.record()
        self._hold(source)  # another library's pool knows nothing of these streams
        with self._on_stream():
            self._stream.wait_event(filled)
            if is_here:
                self._as_cupy(target)[...] = source
            else:
                kind, stream = self._api.memcpyDefault, self._stream.ptr
                self._api.memcpyAsync(target.address, source.data.ptr, source.nbytes, kind, stream)
            copied = self._stream.record()
        with array.device:
            theirs.wait_event(copied)
        self._reads_input = True
