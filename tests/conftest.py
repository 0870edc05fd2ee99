import shutil

import numpy as np
import pytest

from gputrack.backends import select
from gputrack.backends.cuda.cupy_runtime import find_gpus
from tests.emulator import ORDERS, emulated_gpu, stand_in

REAL_GPUS = ["gpu"] if find_gpus()[0] else []


def open_backend(name):
    if not name.startswith("emulator"):
        return select({"cpu": "cpu", "gpu": "cuda"}[name])
    if shutil.which("g++") is None:
        pytest.skip("the CUDA emulator needs g++")
    return emulated_gpu(name.removeprefix("emulator-"))


@pytest.fixture(params=["cpu", *(f"emulator-{order}" for order in ORDERS), *REAL_GPUS])
def device(request):
    """Every back end, with the emulator in each thread order. Pass it as ``device=``, or call its kernels."""
    return open_backend(request.param)


@pytest.fixture(params=["emulator-shuffled", *REAL_GPUS])
def cuda(request):
    """The CUDA back ends, for whole trackers, which are too slow to emulate in every order."""
    return open_backend(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cupy(monkeypatch):
    """A stand-in with two GPUs, which ``device="cuda"`` then opens."""
    open_backend("emulator-forward")  # its kernels run there
    with stand_in.installed(monkeypatch) as module:
        yield module
