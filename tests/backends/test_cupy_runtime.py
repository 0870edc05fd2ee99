"""The CuPy adapter's ordering and lifetimes, on a stand-in.

This proves the adapter's logic. Only the tests with the "gpu" parameter prove its use of the real CuPy.
"""

import sys

import numpy as np
import pytest

from gputrack.backends import select
from gputrack.backends.cuda import cupy_runtime


def test_writes_keep_their_values_until_the_stream_gets_to_them(cupy):
    gpu = select("cuda").sibling()
    rows, values = gpu.empty((50, 3)), np.zeros(6)
    for index in range(50):
        values[:] = index
        gpu.write(rows[index], values[::2])
    assert len(gpu.runtime._in_use) <= cupy_runtime._MAX_IN_USE
    np.testing.assert_array_equal(gpu.download(rows), np.arange(50).repeat(3).reshape(50, 3))


def test_a_write_outlives_the_operation_that_queued_it(cupy):
    buffer = select("cuda").upload(np.arange(5), np.uint8)
    memory = buffer.memory
    del buffer
    cupy.cuda.get_current_stream().synchronize()
    assert memory.block.tolist() == [0, 1, 2, 3, 4]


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
    theirs, frame = cupy.cuda.get_current_stream(), cupy.asarray(np.zeros(4, np.float32))
    gpu = select("cuda").sibling()
    theirs.queue.append(lambda: frame.values.fill(1))
    buffer = gpu.upload(frame)
    theirs.queue.append(lambda: frame.values.fill(2))
    if caller_waits_first:
        theirs.synchronize()
    assert gpu.download(buffer).tolist() == [1] * 4


def test_an_operation_uses_a_gpu_array_in_place(cupy):
    array = cupy.asarray(np.zeros(4, np.float32))
    assert select("cuda").upload(array).address == array.data.ptr


def test_pinned_memory_outlives_the_graph_that_reads_it(cupy):
    gpu = select("cuda").sibling()
    buffer = gpu.empty(4)
    pinned = gpu.pinned(buffer)
    pinned[:] = 7
    gpu.record(lambda: gpu.send(pinned, buffer))()  # noqa: F821
    del pinned
    assert gpu.download(buffer).tolist() == [7] * 4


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
