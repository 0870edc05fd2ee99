"""The gradient flow of a distance-regularised level set (Li, Xu, Gui and Fox, 2010)."""

from typing import Any

from gputrack.arrays import as_count, as_number, broadcast
from gputrack.backends import Buffer, Device
from gputrack.frame import check_frame_size
from gputrack.ops.placement import Placement

STEPS_PER_CHECK = 32


def check_time_step(mu: float, timestep: float, epsilon: float) -> tuple[float, float, float]:
    mu, timestep = as_number(mu, "mu", 0), as_number(timestep, "timestep", 0, above=True)
    if mu * timestep >= 0.25:
        raise ValueError(f"mu={mu:g} with timestep={timestep:g} is unstable; mu * timestep must be below 0.25")
    return mu, timestep, as_number(epsilon, "epsilon", 0, above=True)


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
    device: Device = "auto",
) -> Any:
    """Step dφ/dt = mu div(dp(|∇φ|) ∇φ) + δε(φ) [div(edge_weight ∇φ/|∇φ|) + area_weight], with mirrored borders.

    Args:
        phi: ``(H, W)`` or a batch ``(B, H, W)``, negative inside. A step of ±2 is the usual start.
        edge_weight: The cost of contour length, such as ``5 * edge_indicator(image)``. Broadcasts to ``phi``.
        area_weight: Positive values shrink the inside, such as ``1.5 * edge_indicator(image)``. Broadcasts too.
        iterations: Steps to take.
        mu: The weight of the distance regulariser, typically 0.2. ``mu * timestep`` must be below 1/4.
        timestep: Typically 1.
        epsilon: Half the width of δε.
        narrow_band: Step only the surroundings of the contour. Far from it, φ keeps its values.
        tolerance: Stop once no value within ±ε, in any field, moves faster than this per unit of time.
            It is checked every 32 steps.

    Returns:
        The new φ, float32.
    """
    with Placement(device, phi) as place:
        backend, field = place.backend, place.array(phi, "phi")
        if field.ndim not in (2, 3):
            raise ValueError(f"phi must have shape (H, W) or (B, H, W), got {field.shape}")
        check_frame_size(field.shape[-2:], "phi")
        remaining, settings = as_count(iterations, "iterations"), check_time_step(mu, timestep, epsilon)
        stride = remaining if tolerance is None else STEPS_PER_CHECK
        limit = 0.0 if tolerance is None else as_number(tolerance, "tolerance", 0) * timestep * STEPS_PER_CHECK

        def as_fields(data: Any, name: str) -> Buffer:
            array = place.array(data, name)
            try:
                array = broadcast(array, field.shape if array.ndim == 3 else field.shape[-2:])
            except ValueError:
                raise ValueError(f"{name} has shape {array.shape}, which does not fit phi's {field.shape}") from None
            return backend.upload(array).reshape((-1, *field.shape[-2:]))

        weights = as_fields(edge_weight, "edge_weight"), as_fields(area_weight, "area_weight")
        current, change = backend.upload(field).reshape((-1, *field.shape[-2:])), backend.empty(1)
        while True:
            before, current = current, backend.empty(current.shape)
            backend.levelset.evolve(before, *weights, current, min(stride, remaining), *settings, bool(narrow_band))
            if (remaining := remaining - stride) <= 0:
                break
            backend.levelset.largest_change(before.reshape(-1), current.reshape(-1), settings[2], change)
            if backend.download(change)[0] <= limit:
                break
        return place.result(current.reshape(field.shape))
