"""The outline tracker's measures of each object's window."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.background import as_plate, background_flow, plate_at, plate_difference, residual_at
from gputrack.backends.cpu.jit import f32, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    any_lane,
    bilinear,
    clip,
    float_bits,
    lane_bits,
    lane_numbers,
    lane_sum,
    load,
    lowest_bit,
    splat,
    sqrt,
    store,
    to_floats,
    where,
)
from gputrack.backends.planes import (
    ACROSS,
    CB,
    CLEAR,
    CR,
    DOWN,
    FIT_ROUNDS,
    FIT_STRIDE,
    KEYS,
    LOWEST_KEY,
    LUMA,
    NEAR,
    QUICK,
    SLOW,
    STILL_CAMERA,
    TEXTURE,
)


@kernel
def _fit_background(flow: np.ndarray, distance: np.ndarray, m: Any) -> None:
    """The affine flow that most of a grid of sure background follows, by reweighted least squares."""
    side = len(distance)
    most = (side // FIT_STRIDE + 1) ** 2
    xs, ys, us, vs = np.empty(most, f32), np.empty(most, f32), np.empty(most, f32), np.empty(most, f32)
    count = 0
    for row in range(FIT_STRIDE // 2, side, FIT_STRIDE):
        for column in range(FIT_STRIDE // 2, side, FIT_STRIDE):
            xs[count], ys[count] = column - side / 2, row - side / 2
            us[count], vs[count] = flow[ACROSS, row, column], flow[DOWN, row, column]
            count += distance[row, column] >= CLEAR
    u0 = ux = uy = v0 = vx = vy = f32(0)
    for round_ in range(FIT_ROUNDS):
        s = sx = sy = sxx = sxy = syy = su = sux = suy = sv = svx = svy = f32(0)
        doubt = f32(min(round_, 1))
        for i in range(count):
            x, y, u, v = xs[i], ys[i], us[i], vs[i]
            du, dv = u0 + ux * x + uy * y - u, v0 + vx * x + vy * y - v
            w = f32(1) / (f32(0.25) + doubt * (du * du + dv * dv))
            s, sx, sy = s + w, sx + w * x, sy + w * y
            sxx, sxy, syy = sxx + w * x * x, sxy + w * x * y, syy + w * y * y
            su, sux, suy = su + w * u, sux + w * u * x, suy + w * u * y
            sv, svx, svy = sv + w * v, svx + w * v * x, svy + w * v * y
        # Centred moments part the offset from the slopes, which leaves a 2x2 system.
        scale = f32(1) / (s + f32(1e-6))
        x, y, u, v = sx * scale, sy * scale, su * scale, sv * scale
        xx, xy, yy = sxx * scale - x * x + f32(1), sxy * scale - x * y, syy * scale - y * y + f32(1)
        inverse = f32(1) / (xx * yy - xy * xy)
        u_by_x, u_by_y = sux * scale - u * x, suy * scale - u * y
        v_by_x, v_by_y = svx * scale - v * x, svy * scale - v * y
        ux, uy = (yy * u_by_x - xy * u_by_y) * inverse, (xx * u_by_y - xy * u_by_x) * inverse
        vx, vy = (yy * v_by_x - xy * v_by_y) * inverse, (xx * v_by_y - xy * v_by_x) * inverse
        u0, v0 = u - ux * x - uy * y, v - vx * x - vy * y
    m.affine_u, m.affine_ux, m.affine_uy = u0, ux, uy
    m.affine_v, m.affine_vx, m.affine_vy = v0, vx, vy


@loop
def _check_background(
    s: Any, features: np.ndarray, before: np.ndarray, distance: np.ndarray, plate: np.ndarray, m: Any
) -> None:
    """On the fit's rows: drop a fitted motion that explains nothing, and then see how well the plate matches."""
    side, luma = len(distance), features[LUMA]
    moving = still = errors = count = splat(f32(0))
    for y in range(FIT_STRIDE // 2, side, FIT_STRIDE):
        for x in range(0, side, LANES):
            at, (u, v) = y * side + x, background_flow(m, side, y, x)
            moved = bilinear(before, 0, side, side, to_floats(lane_numbers() + x) + u, v + y, is_affine=True)
            moving += where(load(distance, at) >= CLEAR, abs(moved - load(luma, at)), 0)
            still += where(load(distance, at) >= CLEAR, abs(load(before, at) - load(luma, at)), 0)
    if lane_sum(still) <= STILL_CAMERA * lane_sum(moving):
        m.affine_u = m.affine_ux = m.affine_uy = m.affine_v = m.affine_vx = m.affine_vy = 0
    for y in range(FIT_STRIDE // 2, side, FIT_STRIDE):
        for x in range(0, side, LANES):
            at, (u, v) = y * side + x, background_flow(m, side, y, x)
            remembered = plate_at(s, plate, to_floats(lane_numbers() + x) + u, v + y)
            seen = as_plate(load(luma, at), load(features[CR], at), load(features[CB], at))
            weight = where(load(distance, at) >= CLEAR, remembered[3], 0)
            errors += weight * plate_difference(seen, remembered)
            count += weight
    m.plate_error = lane_sum(errors) / lane_sum(count) if lane_sum(count) > 0 else 255


@kernel
def _median(counts: np.ndarray) -> np.float32:
    key, seen, total = 0, counts[0], counts.sum()
    while 2 * seen < total:
        key += 1
        seen += counts[key]
    return np.int32((key + LOWEST_KEY << 19) + (1 << 18)).view(f32)


@kernel
def _median_residuals(flow: np.ndarray, distance: np.ndarray, m: Any) -> None:
    """To within 3%, from every other row and column."""
    side = len(distance)
    counts, keys = np.zeros(3 * KEYS, np.int32), np.empty(side, np.int32)  # on the target, on others, and on neither
    for y in range(0, side, 2):
        for x in range(0, side, LANES):
            key = clip((float_bits(residual_at(m, flow, y, x)) >> 19) - LOWEST_KEY, 0, KEYS - 1)
            gap = load(distance, y * side + x)
            store(keys, x, where(gap > 0, where(gap < CLEAR, key + 2 * KEYS, key + KEYS), key))
        for x in range(0, side, 2):
            counts[np.uint32(keys[x])] += 1
    m.target_residual, m.other_residual = _median(counts[:KEYS]), _median(counts[KEYS : 2 * KEYS])


@loop
def _sum_zones(
    luma: np.ndarray,
    before: np.ndarray,
    flow: np.ndarray,
    distance: np.ndarray,
    error: np.ndarray,
    contrast: np.ndarray,
    m: Any,
) -> None:
    side, size = len(luma), luma.size
    carried = xs = ys = us = vs = near = speeds = flow_errors = still_errors = far = far_errors = contrasts = splat(
        f32(0)
    )
    for y in range(side):
        for x in range(0, side, LANES):
            at = y * side + x
            gap, still_error = load(distance, at), abs(load(before, at) - load(luma, at))
            far += where(gap >= CLEAR, 1, 0)
            far_errors += where(gap >= CLEAR, still_error, 0)
            contrasts += load(contrast, ACROSS * size + at) + load(contrast, DOWN * size + at)
            if not any_lane(gap < NEAR):
                continue
            u, v = load(flow, ACROSS * size + at), load(flow, DOWN * size + at)
            is_near, is_carried = where(gap < NEAR, 1, 0), where(gap > 0, 0, 1)
            near += is_near
            speeds += is_near * sqrt(u * u + v * v)
            flow_errors += is_near * load(error, at)
            still_errors += is_near * still_error
            carried += is_carried
            xs += is_carried * to_floats(lane_numbers() + x)
            ys += is_carried * y
            us += is_carried * u
            vs += is_carried * v
    m.carried_count, m.far_count = lane_sum(carried), lane_sum(far)
    per_carried, per_near = 1 / max(m.carried_count, 1), 1 / max(lane_sum(near), 1)
    m.carried_x, m.carried_y = lane_sum(xs) * per_carried, lane_sum(ys) * per_carried
    m.carried_flow_x, m.carried_flow_y = lane_sum(us) * per_carried, lane_sum(vs) * per_carried
    m.near_speed = lane_sum(speeds) * per_near
    m.near_flow_error, m.near_still_error = lane_sum(flow_errors) * per_near, lane_sum(still_errors) * per_near
    m.far_still_error = lane_sum(far_errors) / max(m.far_count, 1)
    m.contrast = lane_sum(contrasts) / (2 * size)


@kernel
def measure_motion(
    settings: np.ndarray,
    features: np.ndarray,
    before: np.ndarray,
    flow: np.ndarray,
    distance: np.ndarray,
    error: np.ndarray,
    contrast: np.ndarray,
    plate: np.ndarray,
    measures: np.ndarray,
) -> None:
    """All that is known before the pixels are scored."""
    for n in range(len(features)):
        _fit_background(flow[n], distance[n], measures[n])
        _check_background(settings[n], features[n], before[n], distance[n], plate[n], measures[n])
        _median_residuals(flow[n], distance[n], measures[n])
        _sum_zones(features[n, LUMA], before[n], flow[n], distance[n], error[n], contrast[n], measures[n])


@loop
def measure_mask(
    mask: np.ndarray, carried: np.ndarray, scores: np.ndarray, features: np.ndarray, measures: np.ndarray
) -> None:
    """The rest of the measures."""
    side = mask.shape[1]
    for n in range(len(mask)):
        m, quick, slow, texture = measures[n], scores[n, QUICK], scores[n, SLOW], features[n, TEXTURE]
        counts = quicks = slows = textures = carried_quicks = splat(f32(0))
        left, top, right, bottom = side, side, 0, 0
        for y in range(side):
            for x in range(0, side, LANES):
                at = y * side + x
                carried_quicks += where(load(carried[n], at) > 0, load(quick, at), 0)
                inside = load(mask[n], at) > 0.5
                bits = lane_bits(inside)
                if not bits:
                    continue
                counts += where(inside, 1, 0)
                quicks += where(inside, load(quick, at), 0)
                slows += where(inside, load(slow, at), 0)
                textures += where(inside, load(texture, at), 0)
                left, top, bottom = min(left, x + lowest_bit(bits)), min(top, y), y + 1
                while right < x + LANES and bits >> max(right - x, 0):
                    right = max(right, x) + 1
        m.mask_count = lane_sum(counts)
        share = 1 / max(m.mask_count, 1)
        m.mask_quick, m.mask_slow = lane_sum(quicks) * share, lane_sum(slows) * share
        m.mask_texture = lane_sum(textures) * share
        m.carried_quick = lane_sum(carried_quicks) / max(m.carried_count, 1)
        m.mask_left, m.mask_top, m.mask_right, m.mask_bottom = left, top, right, bottom
