"""From every object's coverage to outlines that share no pixel. ``planes`` explains a claim."""

from typing import Any

import numpy as np

from gputrack.backends.cpu.background import as_plate, packed
from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.simd import (
    LANES,
    bilinear,
    changed_bytes,
    clip,
    lane_numbers,
    load,
    lowest_bit,
    splat,
    store,
    to_floats,
    to_ints,
    where,
)
from gputrack.backends.planes import (
    BY_FORCE,
    CB,
    CLEAR,
    CONTEST_SHIFT,
    CR,
    FORCE_STEPS,
    HALF_COVERED,
    LUMA,
    SPEED,
    STRENGTH_SHIFT,
    STRONGEST,
    UNSURE,
    VETO_REACH,
    WEAKEST,
    WITNESS,
)

_BYTES = 32  # that ``changed_bytes`` compares


@inline
def _is_anothers(claim: Any, s: Any) -> bool:
    return np.int64(claim) >> CONTEST_SHIFT == s.contest and np.uint32(~claim) != s.id


@kernel
def claim(
    settings: np.ndarray, extents: np.ndarray, coverage: np.ndarray, force: np.ndarray, claims: np.ndarray
) -> None:
    """Each object claims its mask's pixels, as strongly as its extent or else its ``force`` says."""
    side = force.shape[1]
    strengths = np.empty(claims.shape[1] + LANES, np.int32)
    for n in range(len(extents)):
        s, extent = settings[n], extents[n]
        width = extent.right - extent.left
        signature = np.int64(s.contest) << CONTEST_SHIFT | np.int64(s.id) ^ 0xFFFFFFFF
        strengths[:width] = extent.strength
        for y in range(extent.top, extent.bottom):
            working_y = splat(f32((y - s.top + 0.5) * side / s.height - 0.5))
            for x in range(0, width if extent.strength == BY_FORCE else 0, LANES):
                working_x = (to_floats(lane_numbers() + (x + extent.left - s.left)) + 0.5) * (side / s.width) - 0.5
                steps = FORCE_STEPS * bilinear(force[n], 0, side, side, working_x, working_y)
                store(strengths, x, to_ints(clip(steps + 0.5 * STRONGEST, WEAKEST + 1, STRONGEST - 1)))
            values, line = coverage[extent.start + (y - extent.top) * width :], claims[y, extent.left :]
            for x in range(width):
                own = signature | np.int64(strengths[x]) << STRENGTH_SHIFT if values[x] > HALF_COVERED else 0
                line[x] = max(line[x], np.uint64(own))


@inline
def _give_way(s: Any, extent: Any, values: np.ndarray, claims: np.ndarray, kept: np.ndarray) -> int:
    """Copy coverage, less the mask's pixels that another object has won, and count those."""
    width, taken = extent.right - extent.left, 0
    for y in range(extent.bottom - extent.top):
        line, wanted, out = claims[extent.top + y, extent.left :], values[y * width :], kept[y * width :]
        for x in range(width):
            is_taken = (wanted[x] > HALF_COVERED) & _is_anothers(line[x], s)
            out[x] = 0 if is_taken else wanted[x]
            taken += is_taken
    return taken


@inline
def _changes(values: np.ndarray, at: int, stop: int) -> int:
    """A bit for each of the next pixels before ``stop`` whose coverage differs from the one after it."""
    if at + _BYTES < values.size:
        return changed_bytes(values, at) & (1 << min(stop - at, _BYTES)) - 1
    bits = 0
    for k in range(min(stop - at, _BYTES)):
        bits |= int(values[at + k] != values[at + k + 1]) << k
    return bits


@inline
def _find_bounds(values: np.ndarray, extent: Any, outline: Any) -> None:
    width, region, box = extent.right - extent.left, outline.region, outline.box
    left = box_left = width
    right = box_right = area = 0
    region.top = box.top = extent.bottom
    for y in range(extent.top, extent.bottom):
        line, brightest = values[(y - extent.top) * width :], np.uint8(0)
        count = np.uint32(0)
        for x in range(width):
            brightest = np.uint8(max(brightest, line[x]))
            count = np.uint32(count + (line[x] > HALF_COVERED))
        area += int(count)
        if brightest:
            region.top, region.bottom = min(region.top, y), y + 1
            left, right = _widened(line, width, 0, left, right)
        if count:
            box.top, box.bottom = min(box.top, y), y + 1
            box_left, box_right = _widened(line, width, HALF_COVERED, box_left, box_right)
    region.left, region.right = extent.left + left, extent.left + right
    box.left, box.right, outline.area = extent.left + box_left, extent.left + box_right, area


@inline
def _widened(line: np.ndarray, width: int, level: int, left: int, right: int) -> tuple[int, int]:
    """Columns from ``left`` to ``right``, and farther, so that they hold all of a row's values above ``level``."""
    for x in range(left):
        if line[x] > level:
            left = x
            break
    for x in range(width - 1, right - 1, -1):
        if line[x] > level:
            return left, x + 1
    return left, right


@inline
def _write_runs(values: np.ndarray, extent: Any, outline: Any, runs: np.ndarray) -> int:
    """As many as fit from the outline's first, and how many there are. A run may go on into the next row."""
    region = outline.region
    stride, width, at = extent.right - extent.left, region.right - region.left, outline.first_run
    for y in range(region.bottom - region.top):
        first = (region.top - extent.top + y) * stride + region.left - extent.left
        last = first + width - 1
        for start in range(first, last + 1, _BYTES):
            ends = _changes(values, start, last)
            if start + _BYTES > last and (
                region.top + y + 1 == region.bottom or values[last] != values[first + stride]
            ):
                ends |= 1 << last - start
            while ends:
                end = start + lowest_bit(ends)
                ends &= ends - 1
                if at < len(runs):
                    runs[np.uint64(at)].end = y * width + end - first + 1
                    runs[np.uint64(at)].value = values[np.uint64(end)]
                at += 1
    return at - outline.first_run


@kernel
def encode(
    settings: np.ndarray,
    extents: np.ndarray,
    coverage: np.ndarray,
    claims: np.ndarray,
    run_total: np.ndarray,
    outlines: np.ndarray,
    runs: np.ndarray,
) -> None:
    """Code what each object is left with, after the first ``run_total[0]`` runs, which grows even past their room."""
    for n in range(len(extents)):
        s, extent, outline = settings[n], extents[n], outlines[n]
        values, outline.taken = coverage[extent.start :], 0
        if s.contest:
            kept = np.empty((extent.right - extent.left) * (extent.bottom - extent.top) + _BYTES, np.uint8)
            outline.taken = _give_way(s, extent, values, claims, kept)
            values = kept
        _find_bounds(values, extent, outline)
        outline.first_run = run_total[0]
        outline.run_count = _write_runs(values, extent, outline, runs) if outline.area else 0
        run_total[0] += outline.run_count


@inline
def _keep_own(s: Any, mask: np.ndarray, claims: np.ndarray, columns: np.ndarray, kept: np.ndarray) -> None:
    side = len(mask)
    for at in range(0, kept.size, LANES):
        store(kept, at, load(mask, at))
    if not s.contest:
        return
    for x in range(side):
        columns[x] = s.left + (2 * x + 1) * s.width // (2 * side)
    for y in range(side):
        line = claims[s.top + (2 * y + 1) * s.height // (2 * side)]
        for x in range(side):
            if kept[y, x] > 0.5 and _is_anothers(line[columns[x]], s):
                kept[y, x] = 0


@kernel
def accept(
    settings: np.ndarray,
    mask: np.ndarray,
    features: np.ndarray,
    distance: np.ndarray,
    motion: np.ndarray,
    moved_plate: np.ndarray,
    veto: float,
    claims: np.ndarray,
    last_mask: np.ndarray,
    labels: np.ndarray,
    plate: np.ndarray,
) -> None:
    """Keep each mask, less what others won; label its pixels 1 inside and −1 outside; and renew the plate round it.

    A pixel is labelled 0 if its mask is near ½, or if its motion is against its label by more than ``veto``. It is
    labelled −1 if motion and the plate are against it by more than its object's ``overrule``, or a mistake would
    teach itself.
    """
    columns, size = np.empty(mask.shape[1], np.uint64), mask[0].size
    for n in range(len(mask)):
        _keep_own(settings[n], mask[n], claims, columns, last_mask[n])
        own_features, speed, witness, remembered = features[n], motion[n, SPEED], motion[n, WITNESS], moved_plate[n]
        overrule = settings[n].overrule
        for at in range(0, size, LANES):
            excess, gap = load(last_mask[n], at) - 0.5, load(distance[n], at)
            sign = where(excess > 0, 1, -1)
            is_vetoed = (sign * load(speed, at) < -veto) & (gap < VETO_REACH)
            label = where(is_vetoed | (abs(excess) < UNSURE), 0, sign)
            store(labels[n], at, where(load(witness, at) < -overrule, -1, label))

            colour = (
                load(own_features, LUMA * size + at),
                load(own_features, CR * size + at),
                load(own_features, CB * size + at),
            )
            luma, cr, cb = as_plate(*colour)
            is_clear = (gap >= CLEAR) & (load(mask[n], at) < UNSURE)
            fresh, old = packed(luma, cr, cb, splat(f32(255))), load(remembered, at)
            # A pixel that is not known takes the colour that is seen, so that it does not tint its neighbours.
            store(plate[n], at, where(is_clear, fresh, where(old >> 24 > 0, old, fresh & 0xFFFFFF)))
