"""The outline tracker's evidence from motion, and its sum with the SVMs' scores."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.background import as_plate, background_flow, packed, plate_at, plate_difference, residual_at
from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    bilinear,
    clip,
    lane_numbers,
    load,
    log,
    splat,
    store,
    to_floats,
    where,
)
from gputrack.backends.planes import (
    ACROSS,
    CB,
    CR,
    DOWN,
    GRADIENT,
    LUMA,
    MATCH,
    PLATE_NOISE,
    QUICK,
    SCORE_LIMIT,
    SLOW,
    SPEED,
    WITNESS,
)

_RING = 4  # rows of errors that are kept: the three that are averaged, and one whose stores are still on their way
_OWN_FLOW, _BACKGROUND_FLOW, _PLATE = range(3)


@loop
def carry(
    settings: np.ndarray,
    last_mask: np.ndarray,
    luma: np.ndarray,
    before: np.ndarray,
    flow: np.ndarray,
    carried: np.ndarray,
    error: np.ndarray,
) -> None:
    """The last mask moved along the flow, as −1..1, and each pixel's luma error along the flow."""
    side = luma.shape[1]
    size = side * side
    for n in range(len(luma)):
        s = settings[n]
        for y in range(side):
            for x in range(0, side, LANES):
                at = y * side + x
                to_x = to_floats(lane_numbers() + x) + load(flow[n], ACROSS * size + at)
                to_y = load(flow[n], DOWN * size + at) + y
                last_x, last_y = to_x * s.to_last_scale_x + s.to_last_x, to_y * s.to_last_scale_y + s.to_last_y
                store(carried[n], at, 2 * bilinear(last_mask[n], 0, side, side, last_x, last_y) - 1)
                store(error[n], at, abs(bilinear(before[n], 0, side, side, to_x, to_y) - load(luma[n], at)))


@inline
def _note_errors(
    s: Any,
    m: Any,
    features: np.ndarray,
    before: np.ndarray,
    error: np.ndarray,
    plate: np.ndarray,
    keep: float,
    y: int,
    rings: np.ndarray,
    moved_plate: np.ndarray,
) -> None:
    """Row ``y``'s errors, each after a margin in its ring, and its row of the plate."""
    side, stride = len(before), rings.shape[2]
    row, ring = y % _RING * stride + LANES, _RING * stride
    for x in range(0, side, LANES):
        at, (u, v) = y * side + x, background_flow(m, side, y, x)
        from_x, from_y, luma = to_floats(lane_numbers() + x) + u, v + y, load(features, LUMA * before.size + at)
        remembered = plate_at(s, plate, from_x, from_y)
        seen = as_plate(luma, load(features, CR * before.size + at), load(features, CB * before.size + at))
        store(moved_plate, at, packed(remembered[0], remembered[1], remembered[2], remembered[3] * keep))
        store(rings, _OWN_FLOW * ring + row + x, load(error, at))
        moved = bilinear(before, 0, side, side, from_x, from_y, is_affine=True)
        store(rings, _BACKGROUND_FLOW * ring + row + x, abs(moved - luma))
        store(rings, _PLATE * ring + row + x, plate_difference(seen, remembered))
    for kind in range(len(rings)):
        line = rings[kind, y % _RING]
        line[LANES - 1], line[LANES + side] = line[LANES], line[LANES + side - 1]


@inline
def _mean_of_nine(ring: np.ndarray, side: int, y: int, x: int) -> Any:
    total = splat(f32(0))
    for row in (max(y - 1, 0), y, min(y + 1, side - 1)):
        at = (row & (_RING - 1)) * ring.shape[1] + LANES + x
        total += load(ring, at - 1) + load(ring, at) + load(ring, at + 1)
    return total * (1 / 9)


@kernel
def fuse(
    weights: np.ndarray,
    settings: np.ndarray,
    measures: np.ndarray,
    features: np.ndarray,
    before: np.ndarray,
    flow: np.ndarray,
    carried: np.ndarray,
    distance: np.ndarray,
    error: np.ndarray,
    plate: np.ndarray,
    scores: np.ndarray,
    costs: np.ndarray,
    motion: np.ndarray,
    moved_plate: np.ndarray,
    force: np.ndarray,
) -> None:
    """Sum the evidence into ``force``. In place, clip ``scores`` and turn contrasts into ``costs`` of cuts.

    ``motion`` is positive where a pixel moves unlike the background.
    """
    side = before.shape[1]
    size = side * side
    rings = aligned(3 * _RING * (side + 2 * LANES)).reshape(3, _RING, -1)
    with_flow, with_background, with_plate = rings[_OWN_FLOW], rings[_BACKGROUND_FLOW], rings[_PLATE]
    for n in range(len(before)):
        s, m = settings[n], measures[n]
        w = weights[s.is_grey]
        # Both kinds of motion evidence fade out when the target itself moves like the background.
        trust = f32(s.motion_trust * max(0, 1 - (2 * m.other_residual + 0.3) / m.target_residual))
        per_pivot = f32(1 / (w.motion_pivot * m.target_residual + 0.3))
        per_error, usual = f32(1 / w.error_scale), f32(w.contrast_scale * (m.contrast + 1e-3))
        own_flow, own_carried, own_distance, own_scores = flow[n], carried[n], distance[n], scores[n]
        own_costs, own_motion, own_plate, own_force = costs[n], motion[n], moved_plate[n], force[n]
        # Under a moving camera the plate slips out of place, which shows most where there is detail.
        is_moving = m.affine_u != 0 or m.affine_v != 0
        keep = f32(1 / (1 + w.plate_drift * m.other_residual * is_moving))
        usual_change, slack = f32(w.plate_pivot * m.plate_error + PLATE_NOISE), f32(w.plate_slack * is_moving)
        for y in range(-2, side):
            if y + 2 < side:
                _note_errors(s, m, features[n], before[n], error[n], plate[n], keep, y + 2, rings, own_plate)
            for x in range(0, side if y >= 0 else 0, LANES):
                at = y * side + x
                flow_error = _mean_of_nine(with_flow, side, y, x)
                background_error = _mean_of_nine(with_background, side, y, x)
                speed = log((residual_at(m, own_flow, y, x) + 0.3) * per_pivot)
                speed = trust * clip(speed, w.motion_low, w.motion_high)
                match = trust * clip(log((background_error + 2) / (flow_error + 2)), -1, 1)
                gap = load(own_distance, at)
                store(own_motion, SPEED * size + at, speed)
                store(own_motion, MATCH * size + at, match)
                expected = usual_change + slack * load(features[n], GRADIENT * size + at)
                novelty = clip(log((_mean_of_nine(with_plate, side, y, x) + PLATE_NOISE) / expected), -1, 1)
                known = to_floats(load(own_plate, at) >> 24) * (1 / 255)
                ground = known * novelty * where(novelty > 0, w.unlike_plate, w.like_plate)
                witness = w.motion * speed + w.match * match + ground
                store(own_motion, WITNESS * size + at, witness)

                quick = clip(load(own_scores, QUICK * size + at), -SCORE_LIMIT, SCORE_LIMIT)
                slow = clip(load(own_scores, SLOW * size + at), -SCORE_LIMIT, SCORE_LIMIT)
                store(own_scores, QUICK * size + at, quick)
                store(own_scores, SLOW * size + at, slow)
                scaled_error = flow_error * per_error
                mismatch = 1 + 0.5 * scaled_error * scaled_error
                far = clip(w.distance_slope * (gap - w.distance_free), 0, w.distance_limit)
                shape = s.prior_trust * (w.prior * load(own_carried, at) / (mismatch * mismatch) - far)
                look = s.look_trust * (w.quick * quick + w.slow * slow)
                store(own_force, at, shape + witness + look + w.bias)
                for cut in (ACROSS * size + at, DOWN * size + at):
                    store(own_costs, cut, w.length * (w.length_floor + usual / (usual + load(own_costs, cut))))
