"""What becomes of pieces in which no object sits: they are parts of a neighbour, new objects, or specks."""

import math

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.ellipses import RIM, depth, direction, lengths, near_pairs, turn_to, variances
from gputrack.trackers.crowd.records import NONE

_WHOLE_BODY = 0.55  # of the typical area
_LIMB = 0.15  # of the rest of its body, at most
_MOST_GROWTH = 1.35  # of an object's area, with all its fragments


@kernel
def find_hosts(
    free: np.ndarray, objects: np.ndarray, seats: np.ndarray, table: np.ndarray, typical_area: float, has_limbs: bool
) -> np.ndarray:
    """For each of the ``free`` pieces, the row of the object that it is a fragment of, or NONE.

    ``seats`` is NONE for objects that have no piece to themselves.
    """
    hosts, depths = np.full(len(free), NONE), np.full(len(free), math.inf)
    for piece, row in near_pairs(free, np.zeros(len(free)), objects, 1.2 * lengths(objects)):
        fragment, each = free[piece], objects[row]
        if seats[row] == NONE:
            continue
        main = table[seats[row]]
        smaller = min(fragment["area"], main["area"])
        is_a_pair = smaller > max(_WHOLE_BODY * typical_area, 0.3 * max(fragment["area"], main["area"]))
        is_limb = has_limbs and fragment["area"] < _LIMB * main["area"]
        if not is_limb and (is_a_pair or fragment["area"] + main["area"] > _MOST_GROWTH * each["area"]):
            continue
        inside = depth(each, fragment["x"], fragment["y"])
        if inside < min(depths[piece], (5 if is_limb else 2) * RIM):
            hosts[piece], depths[piece] = row, inside
    return hosts


def share_out(areas: np.ndarray, count: int) -> np.ndarray:
    """The piece of each of ``count`` objects. Sizes may differ widely, so no piece gets two before each has one."""
    seats = np.arange(count)
    claims = np.where(seats == 0, areas[:, None] + areas.max(), areas[:, None] / (seats + 1))
    return np.sort(np.argsort(-claims, axis=None)[:count] // count)


@kernel
def spread_out(objects: np.ndarray, major: float, minor: float) -> None:
    """Arrange objects that all start as one piece: end to end, or side by side if it is no longer than a body."""
    count, (along, across) = len(objects), variances(objects[0])
    cos, sin = direction(objects[0]["xx"], objects[0]["xy"], objects[0]["yy"])
    side_by_side = along < 1.4 * major
    for k, each in enumerate(objects):
        offset = (2 * k + 1 - count) / count * math.sqrt(3 * (across if side_by_side else along))
        each["x"] += offset * (-sin if side_by_side else cos)
        each["y"] += offset * (cos if side_by_side else sin)
        each["last_x"], each["last_y"] = each["x"], each["y"]
        each["area"] /= count
        each["traits"][0] -= math.log(count)
        each["major"], each["minor"] = major, minor
        turn_to(each, cos, sin, major, minor)
