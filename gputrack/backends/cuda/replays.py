"""Graphs for operations of many launches, so that calling one again costs the host a few calls and no loop.

A graph's addresses are fixed, so it has buffers of its own, and each call copies its arrays in and out.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from gputrack.backends.cuda.device import CudaBackend, DeviceArray

MAX_GRAPHS = 16
MAX_BYTES = 1 << 28
"""Of the inputs and results of a thread's graphs. On larger arrays, a launch runs longer than it takes to queue."""


class _Replay(NamedTuple):
    inputs: list[DeviceArray]
    result: DeviceArray
    run: Callable[[], None]
    nbytes: int


class _Recent(threading.local):
    """Each thread has its own, since two that share a stream could mix up their copies."""

    def __init__(self) -> None:
        self.replays: OrderedDict[Hashable, _Replay] = OrderedDict()


_recent = _Recent()


def forget() -> None:
    """Drop this thread's graphs and their buffers."""
    _recent.replays.clear()


def run(
    gpu: CudaBackend, kernels: Callable[..., None], inputs: list[DeviceArray], result: DeviceArray, *settings: Hashable
) -> None:
    nbytes = sum(buffer.nbytes for buffer in (*inputs, result))
    if nbytes > MAX_BYTES:
        kernels(gpu, *inputs, result, *settings)
        return
    layouts = tuple((buffer.shape, buffer.dtype) for buffer in (*inputs, result))
    key, replays = (gpu.runtime.stream_key, kernels, layouts, settings), _recent.replays
    if key not in replays:
        while len(replays) >= MAX_GRAPHS or nbytes + sum(each.nbytes for each in replays.values()) > MAX_BYTES:
            replays.popitem(last=False)
        *own_inputs, own_result = (gpu.empty(*layout) for layout in layouts)
        graph = gpu.record(lambda: kernels(gpu, *own_inputs, own_result, *settings))
        replays[key] = _Replay(own_inputs, own_result, graph, nbytes)
    replays.move_to_end(key)
    replay = replays[key]
    for given, own in zip(inputs, replay.inputs, strict=True):
        gpu.copy(given, own)
    replay.run()
    gpu.copy(replay.result, result)
