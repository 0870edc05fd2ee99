"""The grid that a level set lives on: a plane or a volume, and the distance between its samples."""

import math
from typing import Any

from gputrack.arrays import as_array, as_count
from gputrack.frame import check_frame_size

MAX_VOXELS = 1024**3
_FINEST, _COARSEST = 1e-9, 1e9


def as_spacing(spacing: Any, ndim: int) -> tuple[float, ...]:
    """A spacing for each axis, slowest first. It checks ``ndim`` too."""
    if as_count(ndim, "ndim") not in (2, 3):
        raise ValueError(f"ndim must be 2 or 3, got {ndim}")
    if spacing is None:
        return (1.0,) * ndim
    steps = as_array(spacing, "spacing").astype(float)
    if steps.shape != (ndim,) or steps.min() < _FINEST or steps.max() > _COARSEST:
        axes = "(dz, dy, dx)" if ndim == 3 else "(dy, dx)"
        raise ValueError(f"spacing must be {axes}, each in {_FINEST:g}..{_COARSEST:g}, got {spacing!r}")
    return tuple(steps.tolist())


def check_grid_size(shape: tuple[int, ...], name: str) -> None:
    if len(shape) == 2:
        check_frame_size(shape, name)
    elif not 0 < math.prod(shape) <= MAX_VOXELS:
        raise ValueError(f"{name} has shape {shape}; a volume must have from 1 to {MAX_VOXELS:,} voxels")


def check_volume_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 3:
        raise ValueError(f"with ndim=3, {name} must have shape (D, H, W), got {shape}")
    check_grid_size(shape, name)


def with_depth(spacing: tuple[float, ...]) -> tuple[float, ...]:
    """The volume kernels take a plane with a spacing as a volume one voxel deep."""
    return (1.0, *spacing)[-3:]
