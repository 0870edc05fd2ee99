"""Check, score, sanitize, time and profile the CUDA path, and write one Markdown report.

Run it from a plain checkout. It needs NumPy, SciPy, Numba, CuPy, OpenCV, pytest and pytest-benchmark.
"""

import argparse
import os
import platform
import re
import shutil
import sys
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gputrack.backends import select
from gputrack.backends.cuda import cupy_runtime
from scripts.gpu_report_parts import sections
from scripts.gpu_report_parts.steps import Step, write_report
from scripts.gpu_report_parts.workloads import ROWS

PACKAGES = re.compile(r"numpy|scipy|numba|cupy.*|opencv.*|pytest|nvidia-cuda-nvrtc.*")
SANITIZER_TOOLS = "memcheck", "racecheck", "synccheck"
# The whole suite takes longer than this report may, mostly in its CPU peers.
QUICK_BENCHMARKS = "gpu and (256 or 480p or blurred or dense_volume) and not (100000 or against or lbp or volume_con)"


def plan(emulator: bool) -> list[Step]:
    """Every step, the most telling first. The first ones also compile the CPU's loops, which takes minutes."""
    worker = [sys.executable, __file__, *["--emulator"] * emulator, "--worker"]
    tests = ["tests/ops", "tests/trackers", "-k", "emulator-shuffled" if emulator else "gpu"]
    benchmarks = ["--benchmark", *(["--collect-only"] if emulator else ["-k", QUICK_BENCHMARKS])]
    return [
        Step("check", 400, [*worker, "check"]),
        *(Step(f"accuracy:{name}", 150, [*worker, "accuracy", name]) for name in ROWS),
        *(Step(f"speed:{name}", 120, [*worker, "speed", name]) for name, row in ROWS.items() if row.target),
        *sanitizer_steps([*worker, "sanitized"], emulator),
        Step("tests", 400, [*worker, "pytest", *tests]),
        Step("tiling", 200, [*worker, "tiling"]),
        Step("benchmarks", 400, [*worker, "pytest", *benchmarks]),
    ]


def sanitizer_steps(command: list[str], emulator: bool) -> list[Step]:
    if emulator:
        from tests.emulator import sanitizer_environment

        return [Step("sanitizer:asan", 400, command, sanitizer_environment())]
    places = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_PATH', '/usr/local/cuda')}/bin"]
    program = shutil.which("compute-sanitizer", path=os.pathsep.join(places))
    options = ["--error-exitcode", "9", "--report-api-errors", "no", "--print-limit", "20"]
    return [
        Step(f"sanitizer:{tool}", 240, [program, "--tool", tool, *options, *command] if program else None)
        for tool in SANITIZER_TOOLS
    ]


def chosen(steps: list[Step], names: list[str]) -> list[Step]:
    """In the order named. A section's name stands for all its steps."""
    picked = {}
    for name in names:
        matches = {step.name: step for step in steps if name in (step.name, step.name.partition(":")[0])}
        if not matches:
            raise ValueError(f"there is no section or step {name}; the steps are {' '.join(s.name for s in steps)}")
        picked |= matches
    return list(picked.values()) or steps


def work(job: str, arguments: list[str], emulator: bool) -> bool:
    if job == "pytest":
        from scripts.gpu_report_parts.testing import run_pytest

        return run_pytest(arguments)
    with ExitStack() as stack:
        if emulator:
            import pytest

            from tests.emulator import stand_in

            stack.enter_context(stand_in.installed(stack.enter_context(pytest.MonkeyPatch.context())))
        gpu = select("cuda")
        if job in ("check", "sanitized"):
            return getattr(sections, job)(gpu)
        return getattr(sections, job)(gpu, *arguments, is_rehearsal=emulator)


def describe_machine(emulator: bool) -> str:
    if emulator:
        card = "A rehearsal on the CUDA emulator, with small inputs. Its times say nothing of any GPU."
    else:
        count, why_none = cupy_runtime.find_gpus()
        if not count:
            raise ValueError(f"{why_none}. With no GPU, rehearse with --emulator")
        card = cupy_runtime.describe_gpu(0)
    versions = sorted(f"{p.name} {p.version}" for p in metadata.distributions() if PACKAGES.fullmatch(p.name or ""))
    return f"{card}\n\n{os.cpu_count()} cores, Python {platform.python_version()}, {', '.join(versions)}"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="sections, such as speed, or steps, such as speed:crowd; default: all")
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"), help="default: %(default)s")
    parser.add_argument("--emulator", action="store_true", help="rehearse on the CUDA emulator, which needs g++")
    parser.add_argument("--seconds", type=float, default=560, help="the time for all steps; default: %(default)s")
    parser.add_argument("--worker", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker[0], options.worker[1:], options.emulator)
    if options.output.exists():
        parser.error(f"{options.output} already exists; remove it or choose another name with -o")
    try:
        steps, machine = chosen(plan(options.emulator), options.names), describe_machine(options.emulator)
    except ValueError as error:
        parser.error(str(error))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    passed = write_report(options.output, steps, machine, options.seconds)
    print(f"Wrote {options.output}")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
