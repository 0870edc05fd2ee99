"""The background's motion, as the summary kernel fits it and the evidence kernel reads it."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline
from gputrack.backends.cpu.simd import lane_numbers, load, sqrt, to_floats


@inline
def background_flow(measures: Any, side: int, y: int, x: int) -> Any:
    """At 16 pixels of a row."""
    m, centre = measures, f32(0.5) * f32(side)
    dx, dy = to_floats(lane_numbers() + x) - centre, f32(y) - centre
    return dx * m.affine_ux + (m.affine_u + m.affine_uy * dy), dx * m.affine_vx + (m.affine_v + m.affine_vy * dy)


@inline
def residual_at(measures: Any, flow: np.ndarray, y: int, x: int) -> Any:
    """How far those pixels' flow is from the background's."""
    side = flow.shape[1]
    u, v = background_flow(measures, side, y, x)
    du, dv = load(flow, y * side + x) - u, load(flow, (side + y) * side + x) - v
    return sqrt(du * du + dv * dv)
