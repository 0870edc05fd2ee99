"""Choosing a device."""

import numbers
import re
import warnings
from typing import TypeAlias

from gputrack.backends.base import Backend, Buffer
from gputrack.backends.cpu import CpuBackend

__all__ = ["Backend", "Buffer", "Device", "select"]

Device: TypeAlias = str | int | Backend

_CPU = CpuBackend()


def select(device: Device) -> Backend:
    """The back end for ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or a GPU's number."""
    if isinstance(device, Backend):
        return device
    if device == "cpu":
        return _CPU
    if isinstance(device, bool) or not isinstance(device, str | numbers.Integral):
        raise TypeError(f"device must be a string or a GPU's number, got {device!r}")
    choice = re.fullmatch(r"auto|cuda|(?:cuda:)?(\d+)", str(device))
    if choice is None:
        raise ValueError(f'device must be "auto", "cpu", "cuda", "cuda:N" or a GPU\'s number, got {device!r}')

    from gputrack.backends.cuda import cupy_runtime

    count, why_none = cupy_runtime.find_gpus()
    if count == 0:
        if str(device).startswith("cuda"):
            raise OSError(f"device={device!r} needs a GPU, but {why_none}")
        if device != "auto":
            # One fixed location, so that Python shows the warning once however many calls follow.
            message = f"device={device!r} runs on the CPU: {why_none}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        return _CPU
    index = int(choice[1] or 0)
    if index >= count:
        raise ValueError(f"device={device!r} names GPU {index}, but this machine's GPUs are 0 to {count - 1}")
    return cupy_runtime.open_gpu(index)
