"""The emulator's checks can fail, and the real kernels pass them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gputrack.backends.cuda.module import Module
from tests.emulator import HEADER, ORDERS, emulated_gpu, sanitizer_environment

ROOT = Path(__file__).parents[2]
PLANTED = Module("planted", HEADER.parent)
pytestmark = pytest.mark.skipif(shutil.which("g++") is None, reason="the CUDA emulator needs g++")


def shift_is_right(order, synchronise):
    gpu, values = emulated_gpu(order), np.arange(64.0)
    target = gpu.empty(64)
    PLANTED.launch("shift_right", 1, 64, gpu.upload(values), target, synchronise)
    return np.array_equal(gpu.download(target), np.maximum(values - 1, 0))


def test_a_planted_race_hides_in_one_order_and_shows_in_the_others():
    assert [shift_is_right(order, True) for order in ORDERS] == [True, True, True]
    assert [shift_is_right(order, False) for order in ORDERS] == [True, False, False]


@pytest.mark.parametrize(
    ("indices", "report"),
    [((63, 63), None), ((64, 0), "heap-buffer-overflow"), ((0, 64), "global-buffer-overflow")],
)
def test_a_planted_bad_index_stops_the_sanitizer(indices, report):
    program = (
        "from gputrack.backends.cuda.module import Module; from tests.emulator import *; gpu = emulated_gpu();"
        f"Module('planted', HEADER.parent).launch('read_at', 1, 1, gpu.zeros(64), gpu.empty(1), *{indices})"
    )
    run = subprocess.run([sys.executable, "-c", program], env=sanitizer_environment(), cwd=ROOT, capture_output=True)
    assert (run.returncode == 0) == (report is None), run.stderr.decode()
    assert (report or "") in run.stderr.decode()


def test_every_operation_is_clean_under_the_sanitizers():
    command = [sys.executable, "-m", "pytest", "tests/ops", "-xqs", "-k", "emulator-shuffled", "-pno:cacheprovider"]
    run = subprocess.run(command, env=sanitizer_environment(), cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[:3000]


def test_divergent_barriers_are_reported():
    with pytest.raises(RuntimeError, match="deadlock"):
        PLANTED.launch("split_barriers", 1, 32, emulated_gpu().empty(1))


@pytest.mark.parametrize("order", ORDERS)
def test_block_sums_reach_every_thread(order):
    gpu = emulated_gpu(order)
    target = gpu.empty(96)
    PLANTED.launch("sum_twice", 1, 96, gpu.upload(np.arange(96)), target)
    assert (gpu.download(target) == 96 * np.arange(96).sum()).all()


def test_arguments_are_checked_against_the_signature():
    gpu = emulated_gpu()
    floats = gpu.zeros(64)
    for arguments in [(gpu.zeros(64, np.int32), floats, 0, 0), (np.zeros(64), floats, 0, 0), (floats, floats, 0.5, 0)]:
        with pytest.raises(TypeError):
            PLANTED.launch("read_at", 1, 1, *arguments)


def test_the_host_cannot_read_device_memory_or_transfer_within_a_graph():
    gpu = emulated_gpu()
    buffer = gpu.zeros(4)
    with pytest.raises(TypeError, match="download"):
        np.asarray(buffer)
    with pytest.raises(RuntimeError, match="recorded graph"):
        gpu.record(lambda: gpu.download(buffer))
