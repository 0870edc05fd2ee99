"""Array operations. Each takes ``device=`` and returns the kind of array that it was given."""

from gputrack.ops.resample import resample_window

__all__ = [
    "resample_window",
]
