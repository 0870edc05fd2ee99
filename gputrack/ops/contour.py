"""The geodesic active contour with a region force, in its convex form (Chan, Esedoglu and Nikolova, 2006)."""

from typing import Any

import numpy as np

from gputrack.arrays import as_count, gpu_index
from gputrack.backends import Backend, Buffer, Device
from gputrack.ops.placement import Placement

STEP_SIZES = (0.525, 0.233)
"""Chambolle and Pock's σ and τ. Their product must stay below 1/8."""


def convex_contour(force: Any, length_cost: Any = 1.0, *, iterations: int = 20, device: Device = "auto") -> Any:
    """Minimise Σ length_cost |∇u| − force u over 0 ≤ u ≤ 1. ``u > 0.5`` is the region.

    Args:
        force: ``(H, W)``, positive where a pixel wants to be inside. The steps suit values of about ±1.
        length_cost: A number, ``(H, W)``, or ``(2, H, W)`` for a cut to the right of each pixel and below it.
        iterations: Each carries a change one pixel. Unlike a level set's, the limit does not depend on a start.
    """
    with Placement(device, force) as place:
        backend, pull, costs = place.backend, place.plane(force, "force"), place.array(length_cost, "length_cost")
        if is_on_gpu := gpu_index(costs) is not None:  # looking for a negative cost would wait
            costs = np.maximum(costs, 0)
        if costs.shape not in ((), pull.shape, (2, *pull.shape)) or (not is_on_gpu and costs.min() < 0):
            raise ValueError(f"length_cost must be non-negative, and a number, {pull.shape} or {(2, *pull.shape)}")
        inputs, u = [backend.upload(pull), place.spread(costs, (2, *pull.shape))], backend.empty(pull.shape)
        backend.run(_solve, inputs, u, as_count(iterations, "iterations"))
        return place.result(u)


def _solve(backend: Backend, force: Buffer, costs: Buffer, u: Buffer, iterations: int) -> None:
    backend.contour.solve(force, costs, iterations, *STEP_SIZES, u)
