import importlib
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

from gputrack.backends import select
from gputrack.backends.cuda.cupy_runtime import find_gpus
from gputrack.backends.cuda.module import KERNEL_FOLDER
from gputrack.backends.families import Families

FAMILIES = sorted({path.stem for path in KERNEL_FOLDER.glob("*.cu")} - {"memory"})
without_gpu = pytest.mark.skipif(find_gpus()[0] > 0, reason="needs a machine with no GPU")


def public_functions(package, family):
    module = importlib.import_module(f"gputrack.backends.{package}.{family}")
    functions = {name: getattr(value, "py_func", value) for name, value in vars(module).items() if name[0] != "_"}
    return {
        name: list(inspect.signature(function).parameters)
        for name, function in functions.items()
        if inspect.isfunction(function) and function.__module__ == module.__name__
    }


@pytest.mark.parametrize("family", FAMILIES)
def test_both_devices_offer_the_same_functions(family):
    assert public_functions("cpu", family) == public_functions("cuda", family) != {}
    typed = {name for name in vars(getattr(Families, family)) if name[0] != "_"}
    assert typed == public_functions("cuda", family).keys()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_recording_sees_new_values_on_every_replay(device, dtype):
    source, target = device.zeros((3, 5), dtype), device.zeros((4, 5), dtype)
    replay = device.record(lambda: device.copy(source[1:], target[2:]))
    for value in (1, 2):
        values = np.arange(15).reshape(3, 5) * value
        device.write(source, values)
        replay()
        np.testing.assert_array_equal(device.download(target), np.r_[np.zeros((2, 5)), values[1:]])


@without_gpu
def test_a_gpu_number_warns_once_and_runs_on_the_cpu():
    program = "from gputrack.backends import select; print([select(d).name for d in (0, 0, 'auto')])"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "['cpu', 'cpu', 'cpu']"
    assert run.stderr.count("runs on the CPU: ") == 1


@without_gpu
@pytest.mark.parametrize("name", ["cuda", "cuda:1"])
def test_cuda_raises_with_no_gpu(name):
    with pytest.raises(OSError, match="needs a GPU"):
        select(name)


@pytest.mark.parametrize("name", ["gpu", "cuda:", -1, 0.5, None, True])
def test_other_devices_are_refused(name):
    with pytest.raises((ValueError, TypeError), match="device must be"):
        select(name)


def test_mypy_refuses_a_misspelt_family_or_kernel_and_a_host_array(tmp_path):
    calls = ["contour.solve(b, b, 1, 0.5, 0.2, b)", "contuor.solve", "contour.slove", "blur.box(numpy.ones(3), 1, b)"]
    header = "import numpy\nfrom gputrack.backends import select\nb = select('cpu').empty(1)\n"
    (program := tmp_path / "calls.py").write_text(header + "".join(f"select('cpu').{call}\n" for call in calls))
    report, _, _ = pytest.importorskip("mypy.api").run([str(program), "--follow-imports=silent"])
    assert re.findall(r"calls.py:(\d+): error", report) == ["5", "6", "7"]
