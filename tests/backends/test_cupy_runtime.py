"""The CuPy adapter's ordering and lifetimes, on a stand-in whose streams do nothing until they are waited for.

This proves the adapter's logic. Only the tests with the "gpu" parameter prove its use of the real CuPy.
"""

import ctypes
import sys
import weakref
from collections import defaultdict, deque
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from gputrack.backends import select
from gputrack.backends.cuda import cupy_runtime
from gputrack.backends.cuda.device import Launch
from tests.emulator import EmulatedRuntime


class Stream:
    def __init__(self, non_blocking=False):
        self.ptr, self.queue = self, deque()

    def __enter__(self):
        pass

    def __exit__(self, *_):
        pass

    def synchronize(self):
        while self.queue:
            self.queue.popleft()()

    def record(self):
        reached = []
        self.queue.append(lambda: reached.append(True))

        def wait():
            while not reached:
                self.queue.popleft()()

        return wait

    def wait_event(self, wait):
        self.queue.append(wait)

    def begin_capture(self):
        assert not self.queue

    def end_capture(self):
        return SimpleNamespace(launch=lambda stream: stream.queue.extend(self.queue))


class Memory(np.ndarray):
    """Overwritten once it is dropped, as a pool's next user would."""

    @classmethod
    def allocate(cls, nbytes):
        block = bytearray(nbytes)
        memory = cls(nbytes, np.uint8, block)
        memory.ptr = memory.ctypes.data
        weakref.finalize(memory, lambda: (np.frombuffer(block, np.uint8).fill(0xEE), DROPPED.append(block)))
        return memory


class GpuArray:
    def __init__(self, values, device):
        self.values, self.device, self.data = values, device, SimpleNamespace(ptr=values.ctypes.data)
        self.shape, self.size, self.nbytes = values.shape, values.size, values.nbytes

    def __dlpack_device__(self):
        return 2, 0


DROPPED = []


def raw_module(code, options):
    def get_function(name):
        return lambda grid, block, arguments, stream: stream.queue.append(
            lambda: EmulatedRuntime("forward").launch(Launch(code, name, grid, block, arguments, ()))
        )

    return SimpleNamespace(get_function=get_function)


def forget_gpus():
    cupy_runtime.find_gpus.cache_clear()
    cupy_runtime._kernel.cache_clear()


@pytest.fixture
def cupy(monkeypatch):
    current, device = Stream(), nullcontext()
    device.id = 0
    card = {"name": b"Card", "major": 9, "minor": 0, "totalGlobalMem": 2**33}
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: card,
        driverGetVersion=lambda: 12080,
        memcpyDefault=4,
        memcpyAsync=lambda to, from_, size, _, stream: stream.queue.append(lambda: ctypes.memmove(to, from_, size)),
    )
    cuda = SimpleNamespace(
        runtime=runtime,
        nvrtc=SimpleNamespace(getSupportedArchs=lambda: (75, 90)),
        Device=lambda _: device,
        Stream=Stream,
        get_current_stream=lambda: current,
        alloc=Memory.allocate,
        alloc_pinned_memory=Memory.allocate,
    )
    cupy = SimpleNamespace(cuda=cuda, ndarray=GpuArray, RawModule=raw_module, ascontiguousarray=lambda array, _: array)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", SimpleNamespace(find_nvidia_header_directory=lambda _: "/"))
    monkeypatch.setattr(cupy_runtime, "_idle_streams", defaultdict(list))
    forget_gpus()
    yield cupy
    forget_gpus()


def test_writes_keep_their_values_until_the_stream_gets_to_them(cupy):
    gpu = select("cuda").sibling()
    rows, values = gpu.empty((50, 3)), np.zeros(6)
    for index in range(50):
        values[:] = index
        gpu.write(rows[index], values[::2])
    assert len(gpu.runtime._staged) <= cupy_runtime._MAX_STAGED
    np.testing.assert_array_equal(gpu.download(rows), np.arange(50).repeat(3).reshape(50, 3))


def test_a_write_outlives_the_operation_that_queued_it(cupy):
    buffer = select("cuda").upload(np.arange(5), np.uint8)
    memory = buffer.memory
    del buffer
    cupy.cuda.get_current_stream().synchronize()
    assert memory.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.usefixtures("cuda")
@pytest.mark.parametrize("cuda", ["emulator-shuffled"], indirect=True)
def test_a_graph_runs_only_when_replayed_and_reads_the_latest_values(cupy):
    gpu = select("cuda").sibling()
    source, target = gpu.upload(np.full(4, 9)), gpu.zeros(4)
    replay = gpu.record(lambda: gpu.copy(source, target))
    assert not gpu.download(target).any()
    for value in (1, 2):
        gpu.write(source, np.full(4, value))
        replay()
        assert gpu.download(target).tolist() == [value] * 4


@pytest.mark.parametrize("caller_waits_first", [False, True])
def test_a_gpu_frame_is_read_after_it_is_filled_and_before_it_is_reused(cupy, caller_waits_first):
    theirs, frame = cupy.cuda.get_current_stream(), GpuArray(np.zeros(4, np.float32), cupy.cuda.Device(0))
    gpu = select("cuda").sibling()
    theirs.queue.append(lambda: frame.values.fill(1))
    buffer = gpu.upload(frame)
    theirs.queue.append(lambda: frame.values.fill(2))
    if caller_waits_first:
        theirs.synchronize()
    assert gpu.download(buffer).tolist() == [1] * 4


def test_an_operation_uses_a_gpu_array_in_place(cupy):
    array = GpuArray(np.zeros(4, np.float32), cupy.cuda.Device(0))
    assert select("cuda").upload(array).address == array.data.ptr


def test_trackers_have_separate_streams_and_pass_them_on(cupy):
    gpu = select("cuda")
    first, second = gpu.sibling(), gpu.sibling()
    stream = first.runtime._stream
    assert stream is not second.runtime._stream
    del first
    assert gpu.sibling().runtime._stream is stream


def test_the_card_is_described(cupy):
    assert cupy_runtime.describe_gpu(0) == "Card, 8 GiB, compute capability 9.0, driver for CUDA 12.8"


def fail():
    raise RuntimeError("not there")


@pytest.mark.parametrize(
    ("name", "replacement", "fix"),
    [
        ("runtime.getDeviceCount", fail, "update the NVIDIA driver"),
        ("nvrtc.getSupportedArchs", fail, "NVRTC compiler is missing.*extra"),
        ("nvrtc.getSupportedArchs", lambda: (100,), 'Card; install the "cuda12" extra'),
        ("pathfinder.find_nvidia_header_directory", lambda _: None, "headers.*extra"),
    ],
)
def test_a_broken_install_falls_back_or_names_the_fix(cupy, name, replacement, fix):
    owners = {"runtime": cupy.cuda.runtime, "nvrtc": cupy.cuda.nvrtc, "pathfinder": sys.modules["cuda.pathfinder"]}
    owner, function = name.split(".")
    setattr(owners[owner], function, replacement)
    assert select("auto").name == "cpu"
    with pytest.raises(OSError, match=fix):
        select("cuda")
