"""What becomes of pieces in which no object sits: they are parts of a neighbour, new objects, or specks."""

import math

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.ellipses import RIM, depth, direction, lengths, near_pairs, turn_to, variances
from gputrack.trackers.crowd.records import NONE

WHOLE_BODY = 0.55
"""Of the typical area. Anything smaller may be a part of a body."""
_PAIR = 1.5  # typical areas
_CUT_SHORT = 0.85  # of its whole area, under which an animal lacks a part
_NEAR, _FAR = 2 * RIM, 5 * RIM  # squared Mahalanobis distances from a host
_SLENDER = 3.0  # length over width
_LIMB = 0.15  # of the rest of its body, at most
_MOST_GROWTH = 1.35  # of an object's area, with all its fragments


@kernel
def find_hosts(
    free: np.ndarray,
    are_bodies: np.ndarray,
    objects: np.ndarray,
    own_areas: np.ndarray,
    typical_area: float,
    are_animals: bool,
) -> np.ndarray:
    """For each of the ``free`` pieces, the row of the object that it is a fragment of, or NONE.

    ``own_areas`` has what each object holds of its piece, which is 0 if it has none.
    """
    hosts, depths = np.full(len(free), NONE), np.full(len(free), math.inf)
    for piece, row in near_pairs(free, np.zeros(len(free)), objects, 1.2 * lengths(objects)):
        fragment, each, main_area = free[piece], objects[row], own_areas[row]
        if main_area == 0:
            continue
        smaller, total = min(fragment["area"], main_area), fragment["area"] + main_area
        is_a_pair = smaller > max(WHOLE_BODY * typical_area, 0.3 * max(fragment["area"], main_area))
        whole_area = each["area"]
        if are_animals:  # they are of about one size, so a small one is partly hidden
            is_a_pair &= total > _PAIR * typical_area
            whole_area = max(whole_area, typical_area)
        is_limb = are_animals and fragment["area"] < _LIMB * main_area
        if not is_limb and (is_a_pair or total > _MOST_GROWTH * whole_area):
            continue
        inside = depth(each, fragment["x"], fragment["y"])
        is_missed = are_animals and main_area < _CUT_SHORT * whole_area
        # A far part is taken in only to keep it from becoming an object. Anything less may be a reflection.
        may_be_far = are_bodies[piece] and (is_limb or is_missed)
        if inside < min(depths[piece], _FAR if may_be_far else _NEAR):
            hosts[piece], depths[piece] = row, inside
    return hosts


@kernel
def are_limbs(bodies: np.ndarray) -> np.ndarray:
    """Which of the pieces that would start as objects together are slender parts of a far larger one."""
    result = np.zeros(len(bodies), np.bool_)
    for part, whole in near_pairs(bodies, np.zeros(len(bodies)), bodies, 0.75 * lengths(bodies)):
        limb, body = bodies[part], bodies[whole]
        along, across = variances(limb)
        is_slender = along > _SLENDER**2 * across and limb["area"] < _LIMB * body["area"]
        result[part] |= is_slender and depth(body, limb["x"], limb["y"]) < _FAR
    return result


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
