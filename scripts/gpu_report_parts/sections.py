"""What each worker process does. Each prints what it finds, and says whether all was well."""

import statistics
import time
from collections.abc import Callable
from itertools import product

import numpy as np

from gputrack import ops
from gputrack.arrays import as_array
from gputrack.backends import Backend, select
from gputrack.backends.cuda import levelset, replays
from gputrack.evaluation.selfcheck import compare_with_cpu
from scripts.gpu_report_parts.profiles import print_device_profile, print_host_profile
from scripts.gpu_report_parts.steps import HEADLINE
from scripts.gpu_report_parts.workloads import ROWS, Evolving, Workload

ACCURACY_LIMIT = 0.01
_LEAST_SCORE = 0.3  # two trackers that are both lost agree too
_STRETCH_SECONDS = 0.4  # enough to hold a tracker's periodic work
_SHARED_MEMORY, _BYTES_PER_CELL = 48 * 1024, 16


def _workload(name: str, is_rehearsal: bool) -> Workload:
    return ROWS[name].small if is_rehearsal else ROWS[name].full


def check(gpu: Backend) -> bool:
    passed = True
    for finding in compare_with_cpu(gpu):
        print(finding)
        passed &= finding.passed
    return passed


def sanitized(gpu: Backend) -> bool:
    """The work that a sanitizer watches."""
    import cupy

    cupy.cuda.set_allocator(None)  # in a pool, an index past a buffer's end lands in valid memory
    passed = check(gpu)
    for name in ("boxes", "cells"):  # the check has neither
        print(f"{name}: {ROWS[name].small.score(gpu):.3f}")
    return passed


def accuracy(gpu: Backend, name: str, is_rehearsal: bool) -> bool:
    workload = _workload(name, is_rehearsal)
    ours, theirs = workload.score(gpu), workload.score(select("cpu"))
    print(f"{HEADLINE}{workload.metric}: {ours:.3f}, and {theirs:.3f} on the CPU; they may differ by {ACCURACY_LIMIT}")
    return abs(ours - theirs) <= ACCURACY_LIMIT and theirs > _LEAST_SCORE


def _rates(advance: Callable[[], float], stretches: int, least_seconds: float = 0.0) -> list[float]:
    """Units a second in each stretch, which has at least one round."""
    rates = []
    for _ in range(stretches):
        began = time.perf_counter()
        units = advance()
        while time.perf_counter() - began < least_seconds:
            units += advance()
        rates.append(units / (time.perf_counter() - began))
    return rates


def speed(gpu: Backend, name: str, is_rehearsal: bool) -> bool:
    """A rehearsal is not held to the target."""
    row, workload = ROWS[name], _workload(name, is_rehearsal)
    warm_up, profiled = (1, 1) if is_rehearsal else (16, 32)
    advance = workload.start(gpu)
    for _ in range(warm_up):  # kernels are compiled, and graphs recorded
        advance()
    rates = _rates(advance, 1) if is_rehearsal else _rates(advance, 5, _STRETCH_SECONDS)
    rate, spread = statistics.median(rates), f"{min(rates):,.0f} to {max(rates):,.0f}"
    title = f"A small stand-in for {row.title}" if is_rehearsal else row.title
    print(f"{HEADLINE}{title}: {rate:,.0f} {row.unit} ({spread}), {rate / row.target:.0%} of {row.target:,.0f}")
    print_host_profile(advance, profiled)
    print_device_profile(workload, warm_up, profiled)
    return is_rehearsal or rate >= row.target


def tiling(gpu: Backend, is_rehearsal: bool) -> bool:
    """Check each tiling of the level set against the CPU, and then time it."""

    def evolved(device: Backend) -> np.ndarray:
        fields = Evolving((75, 75), 11).fields
        return as_array(ops.evolve_level_set(*fields, iterations=11, mu=0.2, timestep=0.5, device=device), "φ")

    def best_rate(name: str) -> float:
        advance = _workload(name, is_rehearsal).start(gpu)
        advance()
        return max(_rates(advance, 1 if is_rehearsal else 8))

    tilings = product([(16, 8), (16, 16), (32, 16), (32, 32), (64, 16), (64, 32)], [1, 2, 3, 4, 6, 8])
    fitting = [(w, h, n) for (w, h), n in tilings if (w + 4 * n) * (h + 4 * n) * _BYTES_PER_CELL < _SHARED_MEMORY]
    expected, passed = evolved(select("cpu")), True
    print(f"In use: {levelset.KERNELS.constants}. Rates are billions of cell steps a second, the best of several.")
    for each in fitting[::9] if is_rehearsal else fitting:
        levelset.KERNELS = levelset._tiled(*each)
        replays.forget()  # they hold the last tiling's kernel
        try:
            np.testing.assert_allclose(evolved(gpu), expected, atol=0.01)
            outcome = "; ".join(f"{name} {best_rate(name) / 1e9:.3g}" for name in ("plane", "dense"))
        except Exception as error:  # one tiling's failure says nothing of the next
            outcome, passed = f"FAILED: {error}", False
        print("tile {}x{}, {} steps a launch:".format(*each), outcome)
    return passed
