"""The Numba settings that every CPU kernel shares."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

f32 = np.float32
"""Wrap every float literal in this: one float64 halves a loop's vector width."""

# Every fast-math flag except those that assume no NaN or infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "no_cfunc_wrapper": True,
}

# Numba's cache notices edits to a kernel's own file only, so these, which kernels are compiled from, key it too.
_SHARED_FILES = (
    "cpu/jit.py",
    "cpu/rows.py",
    "cpu/simd.py",
    "cpu/taps.py",
    "layouts.py",
    "region_layout.py",
    "records.py",
)
_SHARED_DIGEST = zlib.crc32(b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _SHARED_FILES))


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, and cache on disk."""
    function.__qualname__ += f"_{_SHARED_DIGEST:x}"  # the name is the cache's key
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**_OPTIONS, **options)(function)


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, so that its array slices need no reference counts."""
    return kernel(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that allocates nothing and is compiled into the kernels that call it."""
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**options)(function)
