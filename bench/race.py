"""A pytest plugin that times each case beside its peers, and ends the run with a table of ratios.

A missed target shows in the table and fails nothing: only a wrong result does.
"""

import importlib
import math
import platform
import statistics
import time
from contextlib import ExitStack, suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2
import numpy as np
import pytest

from gputrack.backends.cuda.cupy_runtime import describe_gpu, find_gpus
from gputrack.threads import usable_cores

GOAL, PARITY = 2.0, 0.9
"""Parity, within timing noise, is enough where a library call is the fastest way, and for calls under 50 µs."""
TINY, ROUND_SECONDS = 50e-6, 0.02
LIBRARIES = (
    "gputrack",
    "numpy",
    "numba",
    "scipy",
    "opencv-python-headless",
    "scikit-image",
    "scikit-learn",
    "simpleitk",
)
ROWS = pytest.StashKey[list]()


class Row(NamedTuple):
    case: str
    seconds: float
    peers: dict[str, float | None]
    """Seconds, or None for a peer that is not installed."""
    target: float | None
    note: str


class Race:
    def __init__(self, request, device):
        self._request = request
        self.on_gpu, self.device = device == "gpu", "cuda" if device == "gpu" else "cpu"

    def put(self, array):
        """An array on the device under test."""
        return importlib.import_module("cupy").asarray(array) if self.on_gpu else array

    @staticmethod
    def get(array):
        return array.get() if hasattr(array, "get") else np.asarray(array)

    def __call__(self, ours, peers, gpu_peers=None, *, target=GOAL, note=""):
        """Time functions of no arguments. A peer imports its own library, so that a missing one is only skipped."""
        peers = peers | (gpu_peers or {}) if self.on_gpu else peers
        self.report(self.time(ours), {name: self.time_peer(peer) for name, peer in peers.items()}, target, note)

    def time(self, ours):
        ours, (calls, rounds) = self._waited(ours), self._plan(ours)
        benchmark = self._request.getfixturevalue("benchmark")
        benchmark.pedantic(ours, iterations=calls, rounds=rounds)
        return benchmark.stats["median"]

    def time_peer(self, peer):
        try:
            peer, (calls, rounds) = self._waited(peer), self._plan(peer)
        except ImportError:
            return None
        return statistics.median(_seconds(peer, calls) for _ in range(rounds))

    def report(self, seconds, peers, target=GOAL, note=""):
        name = self._request.node.name.removeprefix("test_")
        target = PARITY if target and seconds < TINY else target
        self._request.config.stash.setdefault(ROWS, []).append(Row(name, seconds, peers, target, note))

    def _waited(self, function):
        if not self.on_gpu:
            return function
        wait = importlib.import_module("cupy").cuda.Device().synchronize
        return lambda: (function(), wait())

    def _plan(self, function):
        """Calls to a round, and rounds. Both sides get the same two calls as a warm-up, and the same rounds."""
        _seconds(self._waited(function), 1)
        once = _seconds(self._waited(function), 1)
        return math.ceil(ROUND_SECONDS / once), self._request.config.getoption("--rounds")


def _seconds(function, calls):
    began = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - began) / calls


@pytest.fixture(params=["cpu", *["gpu"] * (find_gpus()[0] > 0)])
def race(request):
    """Every library is held to one thread, gputrack too, unless ``--default-threads`` is given."""
    with ExitStack() as stack:
        if not request.config.getoption("--default-threads"):
            stack.enter_context(mock.patch("gputrack.threads._WORTH_A_THREAD", math.inf))
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            stack.enter_context(pytest.importorskip("threadpoolctl").threadpool_limits(1))
            with suppress(ImportError):
                importlib.import_module("SimpleITK").ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        yield Race(request, request.param)


def _duration(seconds):
    return "skipped" if seconds is None else f"{seconds * 1e3:.{max(0, 2 - math.floor(math.log10(seconds * 1e3)))}f}"


def _setting(config):
    """A line each for the method, the hardware and the versions."""
    threads = (
        "each library's default threads" if config.getoption("--default-threads") else "one thread for each library"
    )
    processor, versions = platform.processor(), [f"Python {platform.python_version()}"]
    with suppress(OSError, StopIteration):
        facts = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(fact for fact in facts if fact.startswith("model name")).partition(":")[2].strip()
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    gpus = [describe_gpu(0)] if find_gpus()[0] else []
    return [
        f"- Medians of {config.getoption('--rounds')} rounds after a warm-up, with {threads}.",
        f"- {'; '.join([f'{processor}, {usable_cores()} cores, {platform.system()}', *gpus])}.",
        f"- {', '.join(versions)}.",
    ]


def _table(rows):
    """A line for each peer of each case. The target applies to the fastest."""
    yield "| Case | Ours, ms | Peer | Peer, ms | Ratio | Target | Note |"
    yield "|---" * 7 + "|"
    for case, seconds, peers, target, note in rows:
        fastest = min(filter(None, peers.values()), default=None)
        if not peers:
            yield f"| {case} | {_duration(seconds)} | | | | | {note} |"
        for name, taken in peers.items():
            ratio, verdict = f"{taken / seconds:.1f}" if taken else "", ""
            if target and taken and taken == fastest:
                verdict = f"{target:g}{' MISSED' if taken / seconds < target else ''}"
            yield f"| {case} | {_duration(seconds)} | {name} | {_duration(taken)} | {ratio} | {verdict} | {note} |"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if not (rows := config.stash.get(ROWS, [])):
        return
    text = "\n".join([*_setting(config), "", *_table(rows)])
    terminalreporter.section("against the peers")
    terminalreporter.line(text)
    if path := config.getoption("--table"):
        Path(path).write_text(text + "\n", encoding="utf-8")
