import shutil

import numpy as np
import pytest

from gputrack import ops
from gputrack.backends.cuda.device import CudaBackend
from gputrack.backends.cuda.module import KERNEL_FOLDER, signatures
from gputrack.evaluation import selfcheck
from tests.emulator import EmulatedRuntime

pytestmark = pytest.mark.skipif(shutil.which("g++") is None, reason="the CUDA emulator needs g++")


class Watched(EmulatedRuntime):
    """Notes each kernel that runs, and calls ``after`` with its launch."""

    def __init__(self, after=lambda _: None):
        super().__init__("shuffled")
        self.after, self.launched = after, set()

    def _run(self, launch):
        super()._run(launch)
        self.launched.add((launch.source, launch.kernel))
        self.after(launch)


def test_every_public_operation_is_checked():
    assert sorted(selfcheck.operations()) == sorted(ops.__all__)


def test_the_emulator_agrees_with_the_cpu_and_every_kernel_runs():
    runtime = Watched()
    assert [str(finding) for finding in selfcheck.compare_with_cpu(CudaBackend(runtime)) if not finding.passed] == []
    idle = []
    for path in KERNEL_FOLDER.glob("*.cu"):
        text = path.read_text(encoding="ascii", errors="ignore")  # as it is compiled
        body = text.rpartition('.cuh"')[2]  # kernels in different files may share a name
        ran = {kernel for source, kernel in runtime.launched if source.endswith(body)}
        idle += [f"{path.name}: {kernel}" for kernel in signatures(text) if kernel not in ran]
    assert idle == []


@pytest.mark.parametrize("fault", [lambda values: values + 0.1, lambda values: values * np.nan, lambda _: 1 / 0])
def test_a_faulty_kernel_fails_its_own_check_and_no_other(monkeypatch, fault):
    def spoil(launch):
        if launch.kernel == "evolve":
            values = runtime.export(launch.buffers[-1])
            values[...] = fault(values)

    chosen = {name: selfcheck.operations()[name] for name in ("evolve_level_set", "erode")}
    monkeypatch.setattr(selfcheck, "operations", lambda: chosen)
    monkeypatch.setattr(selfcheck, "kernels", dict)
    monkeypatch.setattr(selfcheck, "trackers", dict)
    runtime = Watched(spoil)
    assert [finding.passed for finding in selfcheck.compare_with_cpu(CudaBackend(runtime))] == [False, True]


def test_a_faulty_kernel_fails_a_tracker(monkeypatch):
    def spoil(launch):
        if launch.kernel == "evolve":
            runtime.export(launch.buffers[-1]).fill(-2)

    name = "dgacm, paper preset"
    chosen = {name: selfcheck.trackers()[name]}
    monkeypatch.setattr(selfcheck, "operations", dict)
    monkeypatch.setattr(selfcheck, "kernels", dict)
    monkeypatch.setattr(selfcheck, "trackers", lambda: chosen)
    runtime = Watched(spoil)
    (finding,) = selfcheck.compare_with_cpu(CudaBackend(runtime))
    assert str(finding).startswith(f"FAILED {name}: differs by")
