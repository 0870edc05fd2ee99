"""Stand-ins for CuPy and for PyTorch's CUDA tensors, with two GPUs. They are as strict as the real ones, or stricter.

* A stream does nothing until it is waited for, and dropped memory is overwritten.
* Computing with an array, or launching on a stream, is an error unless its GPU is current.
* Leaving ``with stream:`` returns to the stream of the enclosing ``with``, and so cancels a ``stream.use()``.
  Getting a strided array enters and leaves one.
* A tensor is exported only from the current GPU and never to the host. Its stream knows nothing of CuPy's.
"""

import ctypes
import sys
import threading
import time
import weakref
from collections import Counter, defaultdict, deque
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from gputrack.backends.cuda import cupy_runtime, replays
from gputrack.backends.cuda.device import Launch
from tests.emulator import EmulatedRuntime

GPUS = 2
calls = Counter()
"""The host's waits, allocations and captures, and the bytes that arrays themselves hand to the host."""
submissions = Counter()
"""The kernels and graphs that the host has launched."""
_dropped = []  # never really freed, so that a late read gives a wrong value and no crash


class _Current(threading.local):
    def __init__(self):
        self.devices = [0]
        self.streams = list(DEFAULT_STREAMS)
        self.entered = [[stream] for stream in DEFAULT_STREAMS]


class Device:
    def __init__(self, index):
        self.id = index

    def __eq__(self, other):
        return self.id == other.id

    def __enter__(self):
        current.devices.append(self.id)

    def __exit__(self, *_):
        current.devices.pop()

    def require_current(self):
        assert self.id == current.devices[-1], f"GPU {self.id} is used while GPU {current.devices[-1]} is current"


class Event:
    def __init__(self, stream):
        self.stream, self.done = stream, False

    def reach(self):
        self.done, self.time = True, time.perf_counter()

    def wait(self):
        while not self.done:
            self.stream.queue.popleft()()

    synchronize = wait


class Stream:
    def __init__(self, non_blocking=False, device=None):
        self.ptr, self.queue, self.device = self, deque(), device or Device(current.devices[-1])

    def use(self):
        self.device.require_current()
        current.streams[self.device.id] = self

    def __enter__(self):
        current.entered[self.device.id].append(self)
        self.use()

    def __exit__(self, *_):
        current.entered[self.device.id].pop()
        current.entered[self.device.id][-1].use()

    def add(self, work):
        self.device.require_current()
        self.queue.append(work)

    def drain(self):
        while self.queue:
            self.queue.popleft()()

    def synchronize(self):
        calls["wait"] += 1
        self.drain()

    def record(self):
        event = Event(self)
        self.queue.append(event.reach)
        return event

    def wait_event(self, event):
        self.queue.append(event.wait)

    def begin_capture(self):
        calls["capture"] += 1
        assert not self.queue

    def end_capture(self):
        def launch(stream):
            submissions["graph"] += 1
            for work in self.queue:
                stream.add(work)

        return SimpleNamespace(launch=launch)


DEFAULT_STREAMS = [Stream(device=Device(index)) for index in range(GPUS)]
current = _Current()


def get_current_stream():
    return current.streams[current.devices[-1]]


def _spoil(block):
    block.fill(0xEE)
    _dropped.append(block)


class Memory:
    """The pool hands it on once it is dropped, for work that is queued on its stream from then on."""

    def __init__(self, nbytes):
        calls["allocation"] += 1
        self.block, self.device = np.full(nbytes, 0xFF, np.uint8), Device(current.devices[-1])
        self.ptr = self.block.ctypes.data
        weakref.finalize(self, get_current_stream().queue.append, lambda block=self.block: _spoil(block))

    def __add__(self, offset):
        return SimpleNamespace(owner=self, block=self.block[offset:], device=self.device)


class Pointer:
    """To a contiguous array's first byte."""

    def __init__(self, array):
        self.array, self.ptr = array, array.values.ctypes.data

    def __add__(self, offset):
        block = self.array.values.reshape(-1).view(np.uint8)[offset:]
        return SimpleNamespace(owner=self.array, block=block, device=self.array.device)


class PinnedMemory(np.ndarray):
    @classmethod
    def allocate(cls, nbytes):
        calls["allocation"] += 1
        block = bytearray(nbytes)
        weakref.finalize(memory := cls(nbytes, np.uint8, block), _spoil, np.frombuffer(block, np.uint8))
        return memory


def _compute(function, *arguments, **options):
    """At once, but after the current stream's work, which is one of the orders that a GPU may choose."""

    def unwrap(value):
        if isinstance(value, list | tuple):
            return type(value)(map(unwrap, value))
        if isinstance(value, ndarray):
            value.device.require_current()
            return value.values
        return value

    arguments, options = unwrap(arguments), {name: unwrap(value) for name, value in options.items()}
    get_current_stream().drain()
    result = function(*arguments, **options)
    return tuple(map(asarray, result)) if isinstance(result, tuple) else asarray(result)


def asarray(values):
    if isinstance(values, ndarray):
        return values
    values = np.asarray(values)
    array = ndarray(values.shape, values.dtype, Memory(values.nbytes))
    array.values[...] = values
    return array


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __module__ = "cupy"

    def __init__(self, shape, dtype, memory):
        self.values, self.device, self.owner = np.ndarray(shape, dtype, memory.block), memory.device, memory

    @classmethod
    def of(cls, values, device, owner=None):
        array = cls.__new__(cls)
        array.values, array.device, array.owner = values, device, owner
        return array

    def __getattr__(self, name):
        if name in ("shape", "ndim", "size", "nbytes", "dtype", "itemsize", "flags"):
            return getattr(self.values, name)
        if name in ("reshape", "transpose", "view"):
            return lambda *arguments: self._viewed(getattr(self.values, name)(*arguments))
        if name in ("astype", "copy", "min", "max", "mean", "all", "any", "repeat", "clip"):
            return lambda *arguments: _compute(getattr(np.ndarray, name), self, *arguments)
        raise AttributeError(name)

    @property
    def T(self):
        return self._viewed(self.values.T)

    @property
    def data(self):
        return Pointer(self)

    def _viewed(self, values):
        if not np.may_share_memory(values, self.values) and values.size:
            self.device.require_current()
        return ndarray.of(values, self.device, self.owner)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, list | np.ndarray | ndarray) for part in index):
            return _compute(np.ndarray.__getitem__, self, index)
        return self._viewed(self.values[(*index, ...)])

    def __setitem__(self, index, other):
        self.device.require_current()
        other.device.require_current()
        get_current_stream().add(lambda target=self.values, source=other.values: target.__setitem__(index, source))

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _compute(getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        if function is np.shape:
            return self.shape
        if function is np.broadcast_to:
            return self._viewed(function(self.values, *arguments[1:]))
        return _compute(function, *arguments, **options)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, **_):
        raise BufferError("this stand-in exports nothing")

    def get(self):
        self.device.require_current()
        if not self.values.flags.c_contiguous:
            with get_current_stream():
                pass
        get_current_stream().synchronize()
        calls["bytes got"] += self.nbytes
        return self.values.copy()

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())


def ascontiguousarray(array, dtype):
    array.device.require_current()
    is_ready = array.values.flags.c_contiguous and array.dtype == dtype
    return array if is_ready else _compute(np.ascontiguousarray, array, dtype)


class Tensor:
    """On a GPU, with a stream of its own."""

    def __init__(self, values, index):
        self.values, self.shape = np.array(values), np.shape(values)
        self.stream = Stream(device=Device(index))

    def detach(self):
        return self

    def cpu(self):
        self.stream.synchronize()
        return self.values.copy()

    def __array__(self, *_, **__):
        raise TypeError("can't convert cuda device type tensor to numpy")

    def __dlpack_device__(self):
        return 2, self.stream.device.id

    def __dlpack__(self, **_):
        raise BufferError("a CUDA tensor cannot be exported to the host")


def from_dlpack(tensor):
    tensor.stream.device.require_current()
    get_current_stream().wait_event(tensor.stream.record())
    return ndarray.of(tensor.values, tensor.stream.device)


def _raw_module(code, options):
    assert code.isascii(), "CuPy saves the source in the system's own encoding"

    def get_function(name):
        def launch(grid, block, arguments, stream):
            submissions["kernel"] += 1
            stream.add(lambda: EmulatedRuntime("forward").queue(Launch(code, name, grid, block, arguments, ())))

        return launch

    return SimpleNamespace(get_function=get_function)


def _forget_gpus():
    cupy_runtime.find_gpus.cache_clear()
    cupy_runtime._kernel.cache_clear()
    current.__init__()
    calls.clear()
    submissions.clear()
    replays.forget()
    cupy_runtime._parked.clear()
    for stream in DEFAULT_STREAMS:
        stream.queue.clear()


@contextmanager
def installed(monkeypatch):
    card = {"name": b"Card", "major": 9, "minor": 0, "totalGlobalMem": 2**33}
    runtime = SimpleNamespace(
        getDeviceCount=lambda: GPUS,
        getDeviceProperties=lambda _: card,
        driverGetVersion=lambda: 12080,
        memcpyDefault=4,
        memcpyAsync=lambda to, from_, size, _, stream: stream.add(lambda: ctypes.memmove(to, from_, size)),
    )
    cuda = SimpleNamespace(
        runtime=runtime,
        nvrtc=SimpleNamespace(getSupportedArchs=lambda: (75, 90)),
        Device=Device,
        Stream=Stream,
        get_current_stream=get_current_stream,
        get_elapsed_time=lambda began, ended: 1e3 * (ended.time - began.time),
        set_allocator=lambda _: None,  # there is no pool to turn off
        alloc=Memory,
        alloc_pinned_memory=PinnedMemory.allocate,
    )
    functions = {function.__name__: function for function in (ndarray, asarray, ascontiguousarray, from_dlpack)}
    cupy = SimpleNamespace(__name__="cupy", cuda=cuda, RawModule=_raw_module, **functions)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", SimpleNamespace(find_nvidia_header_directory=lambda _: "/"))
    monkeypatch.setattr(cupy_runtime, "_idle_streams", defaultdict(list))
    _forget_gpus()
    yield cupy
    _forget_gpus()
    _dropped.clear()
