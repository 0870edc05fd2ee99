"""Test, sanitize, time and tune the CUDA path, and write one Markdown report.

Run it from a plain checkout: ``python scripts/gpu_report.py``. It needs NumPy, Numba, CuPy, OpenCV, pytest and
pytest-benchmark. Each step is a process of its own with a time limit, so a crash or a hang stops no other step.
"""

import argparse
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import numpy as np  # noqa: E402
import pytest  # noqa: E402

from gputrack.backends import Backend, select  # noqa: E402
from gputrack.backends.cuda import cupy_runtime, levelset, replays  # noqa: E402

PACKAGES = re.compile(r"numpy|numba|cupy.*|opencv.*|pytest.*|nvidia-cuda-nvrtc.*")
MISSING_EXTRA = re.compile(r"No module named '(av|PIL|contourpy|tifffile|scipy|skimage|sklearn|SimpleITK|typer|rich)\b")
SHARED_MEMORY, BYTES_PER_CELL = 48 * 1024, 16
KEPT_LINES = 400
# The whole suite takes longer than this report may, mostly in its CPU peers.
QUICK_BENCHMARKS = "gpu and (256 or 480p or blurred or dense_volume) and not (100000 or against or lbp or volume_con)"


class Step(NamedTuple):
    name: str
    share: float
    """Of the time. What a step leaves unused goes to the later ones."""
    command: list[str] | None
    """None if the step cannot run here."""
    environment: dict[str, str] | None = None


def plan(emulator: bool) -> list[Step]:
    worker = [sys.executable, __file__, *["--emulator"] * emulator, "--worker"]
    tests = [*worker, "pytest", "tests/ops", "tests/trackers", "-k", "emulator-shuffled" if emulator else "gpu"]
    benchmarks = [*worker, "pytest", "--benchmark", *(["--collect-only"] if emulator else ["-k", QUICK_BENCHMARKS])]
    if emulator:
        from tests.emulator import sanitizer_environment

        sanitizers = [Step("ASan and UBSan", 3, [*worker, "check"], sanitizer_environment())]
    else:
        places = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_PATH', '/usr/local/cuda')}/bin"]
        program = shutil.which("compute-sanitizer", path=os.pathsep.join(places))
        options = ["--error-exitcode", "9", "--report-api-errors", "no", *worker, "unpooled-check"]
        sanitizers = [
            Step(f"compute-sanitizer {tool}", 1, [program, "--tool", tool, *options] if program else None)
            for tool in ("memcheck", "racecheck", "synccheck")
        ]
    return [
        Step("Device against CPU", 3, [*worker, "check"]),
        Step("Tests", 3, tests),
        *sanitizers,
        Step("Level-set tiling", 1, [*worker, "sweep"]),
        Step("Benchmarks, listed only" if emulator else "Benchmarks", 3, benchmarks),
    ]


def run(step: Step, seconds: float) -> tuple[str, str]:
    """The step's verdict and output."""
    if step.command is None:
        return "NOT RUN", "compute-sanitizer was not found. It comes with the CUDA toolkit; put it on PATH."
    environment = dict(step.environment or os.environ, PYTHONUNBUFFERED="1")
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    with subprocess.Popen(step.command, cwd=ROOT, env=environment, start_new_session=True, **pipes) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
            os.killpg(process.pid, signal.SIGKILL)  # the sanitizer's child too
            if isinstance(stop, KeyboardInterrupt):
                raise
            return f"TIMED OUT after {seconds:.0f} s", process.communicate()[0]
    return f"FAILED with status {process.returncode}" if process.returncode else "passed", output


def write_report(path: Path, steps: list[Step], machine: str, seconds: float) -> bool:
    """Run the steps, and say whether all passed. The file holds each step as soon as it ends."""
    deadline, verdicts = time.monotonic() + seconds, []
    versions = sorted(f"{p.name} {p.version}" for p in metadata.distributions() if PACKAGES.fullmatch(p.name or ""))
    with path.open("x", encoding="utf-8", buffering=1) as report:
        print(f"# GPU report\n\n{machine}\n\nPython {platform.python_version()}, {', '.join(versions)}", file=report)
        for index, step in enumerate(steps):
            began = time.monotonic()
            verdict, output = run(step, (deadline - began) * step.share / sum(later.share for later in steps[index:]))
            heading = f"{step.name}: {verdict} ({time.monotonic() - began:.0f} s)"
            print(heading, flush=True)
            print(f"\n## {heading}\n\n````", *output.splitlines()[-KEPT_LINES:], "````", sep="\n", file=report)
            verdicts.append(verdict == "passed")
        print(f"\n{sum(verdicts)} of {len(steps)} steps passed.", file=report)
    return all(verdicts)


class SkipMissingExtras:
    """A pytest plugin: a test whose oracle or file format is not installed counts as skipped, by name."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Any:
        return self._excuse((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Any:
        return self._excuse((yield))

    @staticmethod
    def _excuse(report: Any) -> Any:
        if report.failed and (missing := MISSING_EXTRA.search(report.longreprtext)):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {missing[1]}")
        return report


def check(gpu: Backend) -> bool:
    from gputrack.evaluation.selfcheck import compare_with_cpu

    passed = True
    for finding in compare_with_cpu(gpu):
        print(finding)
        passed &= finding.passed
    return passed


def sweep(gpu: Backend, emulator: bool) -> bool:
    """Check each tiling of the level set against the CPU, then time it as a replayed graph."""
    from gputrack import ops

    def problem(side: int) -> tuple[np.ndarray, ...]:
        y, x = np.indices((side, side), np.float32) - 0.47 * side
        return np.hypot(x, y) - side / 3, 1 + np.sin(x / 5) * np.sin(y / 7), np.full((side, side), 0.5)

    def seconds(fields: list[Any], iterations: int) -> float:
        result = gpu.empty(fields[0].shape)
        replay = gpu.record(lambda: levelset.evolve(*fields, result, iterations, 0.2, 0.5, 1.5, False))
        times = []
        for _ in range(2 if emulator else 8):
            began = time.perf_counter()
            replay()
            gpu.download(result.reshape(-1)[:1])
            times.append(time.perf_counter() - began)
        return min(times)

    def evolved(device: Backend) -> np.ndarray:
        return ops.evolve_level_set(*problem(75), iterations=11, mu=0.2, timestep=0.5, device=device)

    sizes = [(40, 8), (80, 4)] if emulator else [(256, 320), (4096, 48)]
    inputs = [[gpu.upload(field[None]) for field in problem(side)] for side, _ in sizes]
    tilings = product([(16, 8), (16, 16), (32, 16), (32, 32), (64, 16), (64, 32)], [1, 2, 3, 4, 6, 8])
    fitting = [(w, h, n) for (w, h), n in tilings if (w + 4 * n) * (h + 4 * n) * BYTES_PER_CELL < SHARED_MEMORY]
    expected, passed = evolved(select("cpu")), True
    print(f"In use: {levelset.KERNELS.constants}. Times are the best of several replays, with a wait for the result.")
    for tiling in fitting[::9] if emulator else fitting:
        levelset.KERNELS = levelset._tiled(*tiling)
        replays.forget()  # they hold the last tiling's kernel
        try:
            np.testing.assert_allclose(evolved(gpu), expected, atol=0.01)
            times = [seconds(fields, steps) for fields, (_, steps) in zip(inputs, sizes, strict=True)]
            outcome = "; ".join(
                f"{side}x{side}, {steps} steps: {1e3 * taken:.3f} ms, {side**2 * steps / taken:.3g} pixel steps/s"
                for (side, steps), taken in zip(sizes, times, strict=True)
            )
        except Exception as error:  # one tiling's failure says nothing of the next
            outcome, passed = f"FAILED: {error}", False
        print("tile {}x{}, {} steps a launch:".format(*tiling), outcome)
    return passed


def work(job: str, arguments: list[str], emulator: bool) -> bool:
    if job == "pytest":
        options = ["-q", "-rsfE", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
        return pytest.main([*options, *arguments], [SkipMissingExtras()]) == pytest.ExitCode.OK
    if emulator:
        from tests.emulator import emulated_gpu

        gpu = emulated_gpu()
    else:
        gpu = select("cuda")
    if job == "unpooled-check":  # in a pool, an index past a buffer's end lands in valid memory
        import cupy

        cupy.cuda.set_allocator(None)
    return sweep(gpu, emulator) if job == "sweep" else check(gpu)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"), help="default: %(default)s")
    parser.add_argument("--emulator", action="store_true", help="rehearse on the CUDA emulator, which needs g++")
    parser.add_argument("--seconds", type=float, default=460, help="the time for all steps; default: %(default)s")
    parser.add_argument("--worker", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker[0], options.worker[1:], options.emulator)
    if options.output.exists():
        parser.error(f"{options.output} already exists; remove it or choose another name with -o")
    if options.emulator:
        machine = "A rehearsal on the CUDA emulator. Its times say nothing of any GPU."
    elif (gpus := cupy_runtime.find_gpus())[0]:
        machine = cupy_runtime.describe_gpu(0)
    else:
        parser.error(f"{gpus[1]}. With no GPU, rehearse with --emulator")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    passed = write_report(options.output, plan(options.emulator), machine, options.seconds)
    print(f"Wrote {options.output}")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
