"""The level-set flow and the edge indicator in three dimensions.

The flow works in place, a plane at a time: normals run one plane ahead of the update, in a ring of three planes. Its
unit is a segment, one strip of one row. A set of segments has a bit for each row, ``(planes, strips, words)``, so the
narrow band hugs the surface and costs little to move.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from gputrack.backends.cpu.drlse import STRIP, dirac, to_left, to_right, well_factor
from gputrack.backends.cpu.jit import f32, inline, kernel, loop
from gputrack.backends.cpu.simd import (
    LANES,
    aligned,
    any_lane,
    clip,
    gather,
    lane_numbers,
    load,
    lowest_bit,
    sqrt,
    store,
    store_part,
    where,
)
from gputrack.backends.cpu.slabs import evolve_on_threads
from gputrack.threads import in_parts, parts_worth

_WORD = 32  # rows to a word, which leaves an int64 room to shift
_BAND_MARGIN, _STEPS_PER_BAND = 3, 4
# What the ring holds for a segment. `_IN_PLANE` is φ after the terms of the regulariser that need no other segment.
_NORMAL_X, _NORMAL_Y, _NORMAL_Z, _FACTOR, _BEND_X, _IN_PLANE = (LANES * k for k in range(6))
_RECORD = 6 * LANES


class _Flow(NamedTuple):
    per_z: Any
    per_y: Any
    per_x: Any
    """One over each spacing."""
    mu: Any
    timestep: Any
    epsilon: Any


@inline
def _neighbours(at: int, size: int) -> tuple[int, int]:
    """The offsets back and forth along one axis, turned round at the border."""
    unit = min(size - 1, 1)
    return -1 if at > 0 else unit, 1 if at < size - 1 else -unit


@inline
def _read(field: np.ndarray, at: int) -> Any:
    """A vector that may overhang either end of the array."""
    if 0 <= at <= field.size - LANES:
        return load(field, at)
    return gather(field, clip(lane_numbers() + at, 0, field.size - 1))


@inline
def _at_borders(left: Any, right: Any, columns: Any, width: int, sign: float) -> Any:
    """Left and right neighbours, mirrored at the row's ends. ``sign`` is -1 for what a mirror turns round."""
    if width == 1:
        return 0 * left, 0 * right
    return where(columns < 1, sign * right, left), where(columns > width - 2, sign * left, right)


@inline
def _across(row: Any, columns: Any, width: int, sign: float) -> Any:
    """The right neighbour less the left."""
    left, right = _at_borders(to_left(row), to_right(row), columns, width, sign)
    return right - left


@inline
def _ring_start(shape: tuple[int, int, int], z: int, strip: int) -> int:
    strips = -(-shape[2] // STRIP)
    return (z % 3 * strips + strip) * shape[1] * _RECORD


@loop
def _find_normals(phi: np.ndarray, z: int, segments: np.ndarray, flow: _Flow, ring: np.ndarray) -> None:
    depth, height, width = phi.shape
    back, forth = _neighbours(z, depth)
    for strip in range(segments.shape[1]):
        first, start = strip * STRIP - 1, _ring_start(phi.shape, z, strip)
        columns, is_inner = lane_numbers() + first, first > 0 and first + LANES < width
        for word in range(segments.shape[2]):
            rows = segments[z, strip, word]
            while rows:
                y = word * _WORD + lowest_bit(rows)
                rows &= rows - 1
                at, record = (z * height + y) * width + first, start + y * _RECORD
                up, down = _neighbours(y, height)
                centre, left, right = _read(phi, at), _read(phi, at - 1), _read(phi, at + 1)
                if width == 1:
                    left = right = centre
                elif not is_inner:
                    left, right = _at_borders(left, right, columns, width, 1.0)
                above, below = _read(phi, at + up * width), _read(phi, at + down * width)
                before, after = _read(phi, at + back * height * width), _read(phi, at + forth * height * width)

                # Twice the gradient.
                dx, dy, dz = (right - left) * flow.per_x, (below - above) * flow.per_y, (after - before) * flow.per_z
                length = sqrt(dx * dx + dy * dy + dz * dz)
                inverse, q = 1 / (length + 2e-10), well_factor(0.5 * length)
                nx = dx * inverse
                laplacian = (
                    (left + right - 2 * centre) * (flow.per_x * flow.per_x)
                    + (above + below - 2 * centre) * (flow.per_y * flow.per_y)
                    + (before + after - 2 * centre) * (flow.per_z * flow.per_z)
                )
                if is_inner:
                    bend, spread = to_right(nx) - to_left(nx), to_right(q * nx) - to_left(q * nx)
                else:
                    bend, spread = _across(nx, columns, width, -1.0), _across(q * nx, columns, width, -1.0)
                regulariser = laplacian + 0.5 * spread * flow.per_x
                store(ring, record + _NORMAL_X, nx)
                store(ring, record + _NORMAL_Y, dy * inverse)
                store(ring, record + _NORMAL_Z, dz * inverse)
                store(ring, record + _FACTOR, q)
                store(ring, record + _BEND_X, bend * flow.per_x)
                store(ring, record + _IN_PLANE, centre + regulariser * (flow.mu * flow.timestep))


@inline
def _outward(ring: np.ndarray, record: int, component: int, scale: float) -> Any:
    """A neighbour's share of twice the divergences of N and of qN."""
    normal = load(ring, record + component) * scale
    return normal, normal * load(ring, record + _FACTOR)


@loop
def _update(
    phi: np.ndarray, edge: np.ndarray, area: np.ndarray, z: int, band: np.ndarray, flow: _Flow, ring: np.ndarray
) -> None:
    depth, height, width = phi.shape
    back, forth = _neighbours(z, depth)
    for strip in range(band.shape[1]):
        first, start = strip * STRIP - 1, _ring_start(phi.shape, z, strip)
        start_before, start_after = _ring_start(phi.shape, z + back, strip), _ring_start(phi.shape, z + forth, strip)
        count = min(STRIP, width - strip * STRIP)
        columns, is_output = lane_numbers() + first, (lane_numbers() > 0) & (lane_numbers() <= count)
        for word in range(band.shape[2]):
            rows = band[z, strip, word]
            while rows:
                y = word * _WORD + lowest_bit(rows)
                rows &= rows - 1
                at, record = (z * height + y) * width + first, start + y * _RECORD
                up, down = _neighbours(y, height)
                # A mirrored normal points the other way, so the offset is also the term's sign.
                n_up, q_up = _outward(ring, record + up * _RECORD, _NORMAL_Y, f32(up) * flow.per_y)
                n_down, q_down = _outward(ring, record + down * _RECORD, _NORMAL_Y, f32(down) * flow.per_y)
                n_back, q_back = _outward(ring, start_before + y * _RECORD, _NORMAL_Z, f32(back) * flow.per_z)
                n_forth, q_forth = _outward(ring, start_after + y * _RECORD, _NORMAL_Z, f32(forth) * flow.per_z)
                spread = (q_up + q_down) + (q_back + q_forth)
                old, new = _read(phi, at), load(ring, record + _IN_PLANE) + 0.5 * spread * (flow.mu * flow.timestep)
                if any_lane((abs(old) < flow.epsilon) & is_output):
                    w = _read(edge, at)
                    w_y = _read(edge, at + down * width) - _read(edge, at + up * width)
                    w_z = _read(edge, at + forth * height * width) - _read(edge, at + back * height * width)
                    pull = (
                        _across(w, columns, width, 1.0) * flow.per_x * load(ring, record + _NORMAL_X)
                        + w_y * flow.per_y * load(ring, record + _NORMAL_Y)
                        + w_z * flow.per_z * load(ring, record + _NORMAL_Z)
                    )
                    bend = load(ring, record + _BEND_X) + (n_up + n_down) + (n_back + n_forth)
                    force = 0.5 * (pull + w * bend) + _read(area, at)
                    new += dirac(old * (1 / flow.epsilon)) * force * (flow.timestep / flow.epsilon)
                if 0 <= at <= phi.size - LANES:
                    store(phi, at, where(is_output, new, old))
                else:
                    store_part(phi, at + 1, count, to_right(new))


@loop
def _widen(segments: np.ndarray, everything: np.ndarray, wider: np.ndarray) -> None:
    """Add the segments in the rows and planes next to those of a set."""
    depth, strips, words = segments.shape
    for z in range(depth):
        before, after = max(z - 1, 0), min(z + 1, depth - 1)
        for strip in range(strips):
            for word in range(words):
                rows = segments[z, strip, word]
                rows |= rows << 1 | rows >> 1 | segments[before, strip, word] | segments[after, strip, word]
                if word > 0:
                    rows |= segments[z, strip, word - 1] >> (_WORD - 1)
                if word < words - 1:
                    rows |= (segments[z, strip, word + 1] & 1) << (_WORD - 1)
                wider[z, strip, word] = rows & everything[word]


@loop
def _find_surface(phi: np.ndarray, known: np.ndarray, epsilon: float, surface: np.ndarray) -> None:
    """The segments in or beside ``known`` that, with their surroundings, span values at which δε acts."""
    depth, height, width = phi.shape
    strips = known.shape[1]
    for z in range(depth):
        next_plane = height * width * (z < depth - 1)
        for strip in range(strips):
            # Two vectors cover the strip and its margins, and stay within the row if it is long enough.
            left = max(min(strip * STRIP - _BAND_MARGIN, width - LANES), 0)
            right = max(min((strip + 1) * STRIP + _BAND_MARGIN, width) - LANES, 0)
            in_row = lane_numbers() < width
            for word in range(known.shape[2]):
                rows = known[z, max(strip - 1, 0), word] | known[z, strip, word]
                rows |= known[z, min(strip + 1, strips - 1), word]
                found = 0
                while rows:
                    bit = lowest_bit(rows)
                    rows &= rows - 1
                    y = word * _WORD + bit
                    at, next_row = (z * height + y) * width, width * (y < height - 1)
                    low = high = _read(phi, at + left)
                    for offset in (right, left + next_row, right + next_row, left + next_plane, right + next_plane):
                        values = _read(phi, at + offset)
                        low, high = min(low, values), max(high, values)
                    if any_lane((low < epsilon) & in_row) and any_lane((high > -epsilon) & in_row):
                        found |= 1 << bit
                surface[z, strip, word] = found


@kernel
def _evolve(
    phi: np.ndarray, edge: np.ndarray, area: np.ndarray, iterations: int, flow: _Flow, narrow_band: bool
) -> None:
    depth, height, width = phi.shape
    strips, words = -(-width // STRIP), -(-height // _WORD)
    everything = np.empty(words, np.int64)
    band = np.empty((depth, strips, words), np.int64)
    with_rim = np.empty((depth, strips, words), np.int64)  # the band, and the segments whose normals it needs
    for word in range(words):
        everything[word] = band[:, :, word] = with_rim[:, :, word] = (1 << min(_WORD, height - word * _WORD)) - 1
    ring = aligned(3 * strips * height * _RECORD)
    for step in range(iterations):
        if narrow_band and step % _STEPS_PER_BAND == 0:
            _find_surface(phi, with_rim, flow.epsilon, band)
            for _ in range(_BAND_MARGIN):
                _widen(band, everything, with_rim)
                band, with_rim = with_rim, band
            _widen(band, everything, with_rim)
        for z in range(depth + 1):
            if z < depth:
                _find_normals(phi, z, with_rim, flow, ring)
            if z > 0:
                _update(phi, edge, area, z - 1, band, flow, ring)


def evolve(
    phi: np.ndarray,
    edge_weight: np.ndarray,
    area_weight: np.ndarray,
    result: np.ndarray,
    iterations: int,
    mu: float,
    timestep: float,
    epsilon: float,
    narrow_band: bool,
    spacing: tuple[float, ...],
) -> None:
    """All arrays are ``(B, D, H, W)``; a weight may have one volume for the whole batch."""
    dz, dy, dx = spacing
    flow = _Flow(f32(1 / dz), f32(1 / dy), f32(1 / dx), f32(mu), f32(timestep), f32(epsilon))

    def step(starts: np.ndarray, edges: np.ndarray, areas: np.ndarray, fields: np.ndarray, steps: int) -> None:
        fields[...] = starts
        for item, field in enumerate(fields):
            _evolve(field, edges[item % len(edges)], areas[item % len(areas)], steps, flow, narrow_band)

    evolve_on_threads(step, phi, (edge_weight, area_weight), result, iterations, narrow_band)


@loop
def _blur_across_planes(planes: np.ndarray, z: int, taps: np.ndarray, blurred: np.ndarray) -> None:
    period = max(2 * len(planes) - 2, 1)
    for y in range(blurred.shape[0]):
        total = blurred[y]
        total[:] = 0
        for k in range(taps.size):
            phase = (z + k - taps.size // 2) % period
            row, tap = planes[min(phase, period - phase), y], taps[k]
            for x in range(total.size):
                total[x] += tap * row[x]


@loop
def _stop_in_plane(
    before: np.ndarray, here: np.ndarray, after: np.ndarray, scales: tuple[Any, Any, Any], g: np.ndarray
) -> None:
    (height, width), (per_z, per_y, per_x) = g.shape, scales
    for y in range(height):
        up, down = _neighbours(y, height)
        above, row, below, back, forth, out = here[y + up], here[y], here[y + down], before[y], after[y], g[y]
        for x in range(width):
            dy, dz = (below[x] - above[x]) * per_y, (forth[x] - back[x]) * per_z
            out[x] = f32(4) + dy * dy + dz * dz
        for x in range(width - 2):  # a mirrored border has no gradient across it
            dx = (row[x + 2] - row[x]) * per_x
            out[x + 1] += dx * dx
        for x in range(width):
            out[x] = f32(4) / out[x]


def indicator(
    grey: np.ndarray,
    taps_z: np.ndarray,
    taps_y: np.ndarray,
    taps_x: np.ndarray,
    spacing: tuple[float, ...],
    g: np.ndarray,
) -> None:
    """``grey`` and ``g`` are ``(D, H, W)``. Only three smoothed planes exist at a time, for each thread."""
    depth, scales = len(grey), tuple(f32(1 / step) for step in spacing)

    def find_planes(planes: slice) -> None:
        blurred, *ring = np.empty((4, *grey.shape[1:]), f32)
        for ahead in range(max(planes.start - 1, 0), planes.stop + 1):
            if ahead < depth:
                _blur_across_planes(grey, ahead, taps_z, blurred)
                cv2.sepFilter2D(blurred, -1, taps_x, taps_y, dst=ring[ahead % 3])
            if (z := ahead - 1) >= planes.start:
                inner = 0 < z < depth - 1
                _stop_in_plane(ring[(z - inner) % 3], ring[z % 3], ring[(z + inner) % 3], scales, g[z])

    in_parts(find_planes, depth, parts_worth(nanoseconds=2 * grey.size))
