"""The Numba settings that every CPU kernel shares."""

import zlib
from collections.abc import Callable
from functools import cache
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

# Numba's cache notices edits to a kernel's own file only, so the files that it may be compiled from key it too.
_PACKAGE = Path(__file__).parents[2]
_SHARED_LOOPS = ("background", "drlse", "jit", "rows", "simd", "squares", "taps")
_SHARED_FILES = [
    *(_PACKAGE / "backends" / "cpu" / f"{stem}.py" for stem in _SHARED_LOOPS),
    *(_PACKAGE / "backends" / f"{stem}.py" for stem in ("layouts", "planes", "records", "region_layout")),
]


@cache
def _digest(folder: Path) -> int:
    """A tracker's loops also call those in the files beside them, and in ``parts``."""
    is_tracker = folder.parent == _PACKAGE / "trackers"
    neighbours = sorted({*folder.glob("*.py"), *folder.with_name("parts").glob("*.py")}) if is_tracker else []
    return zlib.crc32(b"".join(path.read_bytes() for path in (*_SHARED_FILES, *neighbours)))


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, and cache on disk."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent):x}"  # the name is the cache's key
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
