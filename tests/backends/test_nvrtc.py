"""Every kernel builds for real GPUs, from the source text and options used at run time."""

import importlib
import re

import pytest

from gputrack.backends.cuda.module import KERNEL_FOLDER, NVRTC_OPTIONS

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
CUPY_OPTIONS = ["-ftz=true"]
STRICT = ["--warn-on-double-precision-use", "--warn-on-spills", "--warning-as-error", "--verbose"]


def compile_cubin(source, architecture):
    """NVRTC's log; raises with it if the build fails."""
    options = [
        *NVRTC_OPTIONS,
        *CUPY_OPTIONS,
        f"--gpu-architecture={architecture}",
        *(f"--ptxas-options={flag}" for flag in STRICT),
    ]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(log.decode())
    return log.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
@pytest.mark.parametrize("stem", sorted(path.stem for path in KERNEL_FOLDER.glob("*.cu")))
def test_builds_with_no_doubles_or_spills(stem, architecture):
    module = importlib.import_module(f"gputrack.backends.cuda.{stem}").KERNELS
    for pixel in module.pixel_types:
        log = compile_cubin(module.source(pixel), architecture)
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}


def test_a_stray_double_fails_the_build():
    with pytest.raises(RuntimeError, match="double"):
        compile_cubin('extern "C" __global__ void scale(float* x) { x[0] *= 0.1; }', "sm_90")
