"""A pytest plugin that times each case beside its peers, and ends the run with a table of ratios.

A missed target shows in the table and fails nothing: only a wrong result does.
"""

import importlib
import math
import time
from contextlib import ExitStack
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from gputrack.backends.cuda.cupy_runtime import find_gpus

GOAL, PARITY = 2.0, 0.9
"""Parity, within timing noise, is enough where a library call is the fastest way, and for calls under 50 µs."""
TINY, ROUND_SECONDS, ROUNDS = 50e-6, 0.02, 5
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
        return benchmark.stats["min"]

    def time_peer(self, peer):
        try:
            peer, (calls, rounds) = self._waited(peer), self._plan(peer)
        except ImportError:
            return None
        return min(_seconds(peer, calls) for _ in range(rounds))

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
        """Calls to a round, and rounds. The call that decides them is also the warm-up."""
        first = _seconds(self._waited(function), 1)
        once = first if first > 0.5 else _seconds(self._waited(function), 1)
        return math.ceil(ROUND_SECONDS / once), ROUNDS if once < 0.5 else 1


def _seconds(function, calls):
    began = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - began) / calls


@pytest.fixture(params=["cpu", *["gpu"] * (find_gpus()[0] > 0)])
def race(request):
    """Every library is held to one thread, as gputrack's CPU operations are."""
    with ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        stack.enter_context(pytest.importorskip("threadpoolctl").threadpool_limits(1))
        yield Race(request, request.param)


def _duration(seconds):
    return "skipped" if seconds is None else f"{seconds * 1e3:.{max(0, 2 - math.floor(math.log10(seconds * 1e3)))}f}"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if not (rows := config.stash.get(ROWS, [])):
        return
    terminalreporter.section("against the fastest peer (ms; best of several rounds)")
    terminalreporter.line("| Case | Ours | Peers | Ratio | Target | Note |\n|---|---|---|---|---|---|")
    for case, seconds, peers, target, note in rows:
        fastest = min(filter(None, peers.values()), default=None)
        ratio = f"{fastest / seconds:.1f}" if fastest else ""
        verdict = f"{target:g}{' MISSED' if fastest / seconds < target else ''}" if fastest and target else ""
        listed = "; ".join(f"{name} {_duration(taken)}" for name, taken in peers.items())
        terminalreporter.line(f"| {case} | {_duration(seconds)} | {listed} | {ratio} | {verdict} | {note} |")
