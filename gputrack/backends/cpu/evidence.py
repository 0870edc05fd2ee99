"""The mask tracker's evidence from motion, and its sum with the classifiers' scores. Widths are multiples of 16."""

import numpy as np

from gputrack.backends.cpu.jit import f32, loop
from gputrack.backends.cpu.simd import LANES, bilinear, clip, lane_numbers, load, log, sqrt, store, to_floats, where
from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS


@loop
def carry(
    settings: np.ndarray,
    last_mask: np.ndarray,
    pair: np.ndarray,
    flow: np.ndarray,
    carried: np.ndarray,
    changes: np.ndarray,
) -> None:
    """The last mask moved along the flow, as −1..1. ``changes``: speed, and luma error with and without the flow."""
    s, (height, width), size = settings.view(SETTINGS)[0], carried.shape, carried.size
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * width + x
            u, v, luma = load(flow, at), load(flow, size + at), load(pair, at)
            to_x, to_y = to_floats(lane_numbers() + x) + u, v + y
            last_x, last_y = to_x * s.to_last_scale_x + s.to_last_x, to_y * s.to_last_scale_y + s.to_last_y
            store(carried, at, 2 * bilinear(last_mask, 0, int(s.last_height), int(s.last_width), last_x, last_y) - 1)
            store(changes, at, sqrt(u * u + v * v))
            store(changes, size + at, abs(bilinear(pair, size, height, width, to_x, to_y) - luma))
            store(changes, 2 * size + at, abs(load(pair, size + at) - luma))


@loop
def follow_background(
    measures: np.ndarray, pair: np.ndarray, flow: np.ndarray, residual: np.ndarray, error: np.ndarray
) -> None:
    """How far each pixel's flow is from the background's, and its luma error if it moved with the background."""
    m, (height, width), size = measures.view(MEASURES)[0], residual.shape, residual.size
    for y in range(height):
        for x in range(0, width, LANES):
            at, xs, dy = y * width + x, to_floats(lane_numbers() + x), f32(y - height / 2)
            u = (xs - width / 2) * m.affine_ux + (m.affine_u + m.affine_uy * dy)
            v = (xs - width / 2) * m.affine_vx + (m.affine_v + m.affine_vy * dy)
            du, dv = load(flow, at) - u, load(flow, size + at) - v
            store(residual, at, sqrt(du * du + dv * dv))
            store(error, at, abs(bilinear(pair, size, height, width, xs + u, v + y) - load(pair, at)))


@loop
def weigh_motion(
    weights: np.ndarray,
    settings: np.ndarray,
    measures: np.ndarray,
    residual: np.ndarray,
    errors: np.ndarray,
    motion: np.ndarray,
) -> None:
    """Positive where a pixel moves unlike the background, by its flow and by its luma errors (with flow; without).

    Both fade out when the target itself moves like the background.
    """
    w, s, m = weights.view(WEIGHTS)[0], settings.view(SETTINGS)[0], measures.view(MEASURES)[0]
    trust = s.motion_trust * max(0, 1 - (2 * m.other_residual + 0.3) / m.target_residual)
    size, pivot = residual.size, w.motion_pivot * m.target_residual + 0.3
    for at in range(0, size, LANES):
        store(motion, at, trust * clip(log((load(residual, at) + 0.3) * (1 / pivot)), w.motion_low, w.motion_high))
        store(motion, size + at, trust * clip(log((load(errors, size + at) + 2) / (load(errors, at) + 2)), -1, 1))


@loop
def fuse(
    weights: np.ndarray,
    settings: np.ndarray,
    measures: np.ndarray,
    carried: np.ndarray,
    distance: np.ndarray,
    error: np.ndarray,
    motion: np.ndarray,
    scores: np.ndarray,
    costs: np.ndarray,
    force: np.ndarray,
) -> None:
    """Sum the evidence into ``force``. In place, clip ``scores`` and turn colour contrasts into ``costs`` of cuts."""
    w, s, m = weights.view(WEIGHTS)[0], settings.view(SETTINGS)[0], measures.view(MEASURES)[0]
    size, usual = force.size, w.contrast_scale * (0.5 * (m.all_contrast_x + m.all_contrast_y) + 1e-3)
    for at in range(0, size, LANES):
        mismatch = load(error, at) * (1 / w.error_scale)
        mismatch = 1 + 0.5 * mismatch * mismatch
        far = clip(w.distance_slope * (load(distance, at) - w.distance_free), 0, w.distance_limit)
        total = s.prior_trust * (w.prior * load(carried, at) / (mismatch * mismatch) - far) + w.bias
        total += w.motion * load(motion, at) + w.match * load(motion, size + at)
        for k, weight in enumerate((w.recent, w.lasting)):
            score = clip(load(scores, k * size + at), -w.score_limit, w.score_limit)
            total += weight * score
            store(scores, k * size + at, score)
            store(costs, k * size + at, w.length * (w.length_floor + usual / (usual + load(costs, k * size + at))))
        store(force, at, total)


@loop
def label(
    mask: np.ndarray, motion: np.ndarray, distance: np.ndarray, veto: float, reach: float, labels: np.ndarray
) -> None:
    """1 inside the mask and −1 outside; 0 where the mask is near ½, or motion within ``reach`` says otherwise."""
    for at in range(0, mask.size, LANES):
        excess = load(mask, at) - 0.5
        sign = where(excess > 0, 1, -1)
        is_vetoed = (sign * load(motion, at) < -veto) & (load(distance, at) < reach)
        store(labels, at, where(is_vetoed | (abs(excess) < 0.2), 0, sign))
