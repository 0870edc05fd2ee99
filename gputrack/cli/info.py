"""``gputrack info``: what is installed, which devices work, and whether they agree with the CPU."""

import platform
from importlib import metadata
from typing import Annotated

import typer

from gputrack.backends import select
from gputrack.backends.cuda.module import KERNEL_FOLDER
from gputrack.cli.console import compile_notice
from gputrack.cli.options import DeviceOption

_PACKAGES = ("gputrack", "numpy", "numba", "av", "opencv", "cupy")


def info(
    check: Annotated[
        bool, typer.Option("--check", help="Run every operation and tracker on the device, against the CPU.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Show versions and devices and, if no GPU can be used, why."""
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    versions = {each.name: each.version for each in metadata.distributions() if each.name}
    for package in _PACKAGES:
        found = [f"{name} {version}" for name, version in versions.items() if name.lower().split("-")[0] == package]
        clash = "; these overwrite each other, so keep one" if len(found) > 1 else ""
        print(f"{', '.join(sorted(found)) or f'{package} is not installed'}{clash}")
    print(f"CUDA kernels: {len(list(KERNEL_FOLDER.glob('*.cu')))} files in {KERNEL_FOLDER}")
    if device != "cpu":
        _print_gpus()
    backend = select(device)
    print(f"--device {device} runs on {backend.name}")
    if not check:
        return

    from gputrack.evaluation.selfcheck import compare_with_cpu

    failures = 0
    with compile_notice():
        for finding in compare_with_cpu(backend):
            print(finding, flush=True)
            failures += not finding.passed
    if failures:
        print(f"Checks that failed on {backend.name}: {failures}. Use --device cpu, and report this output.")
        raise typer.Exit(1)
    print(f"{backend.name} agrees with the CPU." if backend.on_gpu else "The CPU path runs. No GPU was checked.")


def _print_gpus() -> None:
    from gputrack.backends.cuda.cupy_runtime import describe_gpu, find_gpus

    count, why_none = find_gpus()
    print("\n".join(f"cuda:{index}: {describe_gpu(index)}" for index in range(count)) or f"No GPU: {why_none}")
