"""The gradient flow of a distance-regularised level set (Li, Xu, Gui and Fox, 2010)."""

from typing import Any, NamedTuple

import numpy as np

from gputrack.arrays import as_count, as_number
from gputrack.backends import Backend, Buffer, Device
from gputrack.ops.grids import as_spacing, check_grid_size, with_depth
from gputrack.ops.placement import Placement

STEPS_PER_CHECK = 32
_STEPS_PER_GRAPH = 1024
_LARGEST = 1e18  # the square of a difference stays finite


class Flow(NamedTuple):
    mu: float
    timestep: float
    epsilon: float
    narrow_band: bool
    spacing: tuple[float, ...]


def stability_limit(spacing: tuple[float, ...]) -> float:
    """What ``mu * timestep`` must stay below: 1/4 in a plane and 1/6 in a volume, at unit spacing."""
    return 0.5 / sum(step**-2 for step in spacing)


def check_time_step(
    mu: float, timestep: float, epsilon: float, spacing: tuple[float, ...] = (1.0, 1.0)
) -> tuple[float, float, float]:
    mu, timestep = as_number(mu, "mu", 0), as_number(timestep, "timestep", 0, above=True)
    if mu * timestep >= (limit := stability_limit(spacing)):
        raise ValueError(f"mu={mu:g} with timestep={timestep:g} is unstable; mu * timestep must be below {limit:.4g}")
    return mu, timestep, as_number(epsilon, "epsilon", 0, above=True)


def take_steps(
    backend: Backend, phi: Buffer, edge: Buffer, area: Buffer, result: Buffer, steps: int, flow: Flow
) -> None:
    """The buffers are batches, ``(B, [D,] H, W)``. A weight may have one field for the whole batch."""
    settings = steps, flow.mu, flow.timestep, flow.epsilon, flow.narrow_band
    if flow.spacing == (1.0, 1.0):
        backend.levelset.evolve(phi, edge, area, result, *settings)
        return
    if len(flow.spacing) == 2:
        phi, edge, area, result = (each.reshape((len(each), 1, *each.shape[1:])) for each in (phi, edge, area, result))
    backend.volume.evolve(phi, edge, area, result, *settings, with_depth(flow.spacing))


def evolve_level_set(
    phi: Any,
    edge_weight: Any,
    area_weight: Any,
    *,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float = 1.5,
    narrow_band: bool = False,
    tolerance: float | None = None,
    ndim: int = 2,
    spacing: Any = None,
    device: Device = "auto",
) -> Any:
    """Step dφ/dt = mu div(dp(|∇φ|) ∇φ) + δε(φ) [div(edge_weight ∇φ/|∇φ|) + area_weight], with mirrored borders.

    Args:
        phi: ``(H, W)``, ``(D, H, W)`` with ``ndim=3``, or a batch of either. It is negative inside. A step of ±2 is
            the usual start.
        edge_weight: The cost of contour length, such as ``5 * edge_indicator(image)``. Broadcasts to ``phi``.
        area_weight: Positive values shrink the inside, such as ``1.5 * edge_indicator(image)``. Broadcasts too.
        iterations: Steps to take.
        mu: The weight of the distance regulariser, typically 0.2, or 0.15 in a volume. ``mu * timestep`` must be below
            1 / (2 Σ spacing⁻²): at unit spacing, 1/4 in a plane and 1/6 in a volume.
        timestep: Typically 1.
        epsilon: Half the width of δε.
        narrow_band: Step only the surroundings of the contour. Far from it, φ keeps its values.
        tolerance: Stop once no value within ±ε, in any field, moves faster than this per unit of time.
            It is checked every 32 steps, and on a GPU each check waits.
        ndim: 2 for planes, 3 for volumes.
        spacing: ``(dy, dx)`` or ``(dz, dy, dx)``, 1 by default. φ, ε and all derivatives are in its unit.

    Returns:
        The new φ, float32.
    """
    spacing = as_spacing(spacing, ndim)
    flow = Flow(*check_time_step(mu, timestep, epsilon, spacing), bool(narrow_band), spacing)
    if hasattr(phi, "shape"):  # refuse before anything reads the values
        _grid_of(tuple(phi.shape), ndim)
    with Placement(device, phi, _LARGEST) as place:
        backend, field = place.backend, place.array(phi, "phi")
        grid, remaining = _grid_of(field.shape, ndim), as_count(iterations, "iterations")
        if tolerance is None:
            stride, limit = _STEPS_PER_GRAPH if backend.on_gpu else remaining, None
        else:
            stride, limit = STEPS_PER_CHECK, as_number(tolerance, "tolerance", 0) * timestep * STEPS_PER_CHECK

        def as_fields(data: Any, name: str) -> Buffer:
            array = place.array(data, name)
            shape = field.shape if array.ndim > ndim else grid
            try:
                np.broadcast_to(array, shape)
            except ValueError:
                raise ValueError(f"{name} has shape {array.shape}, which does not fit phi's {field.shape}") from None
            return place.spread(array, shape).reshape((-1, *grid))

        weights = as_fields(edge_weight, "edge_weight"), as_fields(area_weight, "area_weight")
        current = backend.upload(field).reshape((-1, *grid))
        while True:
            before, current = current, backend.empty(current.shape)
            backend.run(take_steps, [before, *weights], current, min(stride, remaining), flow)
            remaining -= stride
            if remaining <= 0 or (limit is not None and _largest_change(backend, before, current, flow) <= limit):
                break
        return place.result(current.reshape(field.shape), "phi overflowed float32; lower the weights or the timestep")


def _grid_of(shape: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    if len(shape) not in (ndim, ndim + 1):
        axes, hint = ("H, W", "; for volumes, pass ndim=3") if ndim == 2 else ("D, H, W", "")
        raise ValueError(f"phi must have shape ({axes}) or (B, {axes}), got {shape}{hint}")
    check_grid_size(shape[-ndim:], "phi")
    return shape[-ndim:]


def _largest_change(backend: Backend, before: Buffer, after: Buffer, flow: Flow) -> float:
    change = backend.empty(1)
    backend.levelset.largest_change(before.reshape(-1), after.reshape(-1), flow.epsilon, change)
    return float(backend.download(change)[0])
