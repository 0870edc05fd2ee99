"""The background's motion and its plate, which several of the outline kernels read."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import f32, inline
from gputrack.backends.cpu.simd import clip, lane_numbers, load, sqrt, squares, to_floats, to_ints, where
from gputrack.backends.planes import PLATE_CHROMA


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


@inline
def _byte(words: Any, index: int) -> Any:
    return to_floats(words >> 8 * index & 255)


@inline
def _blend_byte(corners: Any, index: int, across: Any, down: Any) -> Any:
    top_left, top_right, bottom_left, bottom_right = corners
    top = _byte(top_left, index) + across * (_byte(top_right, index) - _byte(top_left, index))
    bottom = _byte(bottom_left, index) + across * (_byte(bottom_right, index) - _byte(bottom_left, index))
    return top + down * (bottom - top)


@inline
def plate_at(settings: Any, plate: np.ndarray, x: Any, y: Any) -> Any:
    """Its four values where 16 points of this window were in the last frame. Beyond its edge nothing is known."""
    s, side = settings, len(plate)
    x, y = x * s.to_last_scale_x + s.to_last_x, y * s.to_last_scale_y + s.to_last_y
    is_inside = (x >= 0) & (x <= side - 1) & (y >= 0) & (y <= side - 1)
    x, y = clip(x, 0, side - 1), clip(y, 0, side - 1)
    column, row = min(to_ints(x), side - 2), min(to_ints(y), side - 2)
    across, down, at = x - to_floats(column), y - to_floats(row), row * side + column
    corners = squares(plate, at, side, is_affine=True)
    known = where(is_inside, _blend_byte(corners, 3, across, down) * s.plate_trust, 0)
    return (
        _blend_byte(corners, 0, across, down),
        _blend_byte(corners, 1, across, down),
        _blend_byte(corners, 2, across, down),
        known,
    )


@inline
def as_plate(luma: Any, cr: Any, cb: Any) -> Any:
    """Features as the plate holds them."""
    return clip(luma, 0, 255), clip(PLATE_CHROMA * cr + 128, 0, 255), clip(PLATE_CHROMA * cb + 128, 0, 255)


@inline
def plate_difference(seen: Any, remembered: Any) -> Any:
    return abs(seen[0] - remembered[0]) + abs(seen[1] - remembered[1]) + abs(seen[2] - remembered[2])


@inline
def packed(luma: Any, cr: Any, cb: Any, known: Any) -> Any:
    return to_ints(luma + 0.5) | to_ints(cr + 0.5) << 8 | to_ints(cb + 0.5) << 16 | to_ints(known + 0.5) << 24
