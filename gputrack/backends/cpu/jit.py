"""The Numba settings that every CPU kernel shares."""

from collections.abc import Callable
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


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, and cache on disk. The cache sees edits to the kernel's own file only."""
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
