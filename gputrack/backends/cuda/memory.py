"""Copying and clearing as kernels, so that graphs can hold them."""

from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module

KERNELS = Module("memory")


def copy(source: DeviceArray, target: DeviceArray) -> None:
    if (source.shape, source.dtype) != (target.shape, target.dtype):
        raise ValueError(f"cannot copy {source.dtype} {source.shape} to {target.dtype} {target.shape}")
    KERNELS.each("copy_items", target.size, source, target, target.size, target.dtype.itemsize)


def clear(target: DeviceArray) -> None:
    KERNELS.each("clear_items", target.size, target, target.size, target.dtype.itemsize)
