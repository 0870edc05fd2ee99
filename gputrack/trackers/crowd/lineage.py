"""Divisions: a new piece beside an object that has just shrunk to the same size, the two centred where it was."""

import math

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.assignment import assign
from gputrack.trackers.crowd.ellipses import length, lengths, near_pairs, squared_distance
from gputrack.trackers.crowd.records import NONE
from gputrack.trackers.crowd.seating import uncertainty

UNRELATED = 9.0
"""The cost of taking a new piece for a newcomer."""
_LEAST_AGE = 3  # frames before a daughter can divide


@kernel
def _price(
    free: np.ndarray, objects: np.ndarray, seats: np.ndarray, table: np.ndarray, habits: np.void, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    pairs = near_pairs(free, np.full(len(free), 4 * habits["stride"]), objects, 2.5 * lengths(objects))
    costs = np.full(len(pairs), math.inf)
    for pair in range(len(pairs)):
        daughter, parent, seat = free[pairs[pair, 0]], objects[pairs[pair, 1]], seats[pairs[pair, 1]]
        if seat == NONE or parent["age"] < min(_LEAST_AGE, frames):
            continue
        sister, size = table[seat], length(parent)
        total = daughter["area"] + sister["area"]
        x = (daughter["x"] * daughter["area"] + sister["x"] * sister["area"]) / total
        y = (daughter["y"] * daughter["area"] + sister["y"] * sister["area"]) / total
        off_centre = ((x - parent["x"]) ** 2 + (y - parent["y"]) ** 2) / (uncertainty(parent, habits) + 0.1 * size) ** 2
        cost = 2.5 * math.log(1 + off_centre) + squared_distance(daughter, sister) / (1.5 * size) ** 2
        cost += 1.5 * math.log(1 + (math.log(daughter["area"] / sister["area"]) / 0.35) ** 2)
        cost += 1.5 * math.log(1 + (math.log(total / parent["area"]) / 0.35) ** 2)
        # An object that stayed where it was, as large as it was, has only gained a neighbour.
        stayed = squared_distance(parent, sister) < 0.1 * squared_distance(daughter, sister)
        costs[pair] = cost + (6.0 if stayed and sister["area"] > 0.85 * parent["area"] else 0.0)
    return pairs, costs


def find_parents(
    free: np.ndarray, objects: np.ndarray, seats: np.ndarray, table: np.ndarray, habits: np.void, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the ``free`` pieces, its parent's row or NONE, and the cost of that.

    ``seats`` is NONE for objects that have no piece to themselves. ``frames`` have been tracked so far.
    """
    pairs, costs = _price(free, objects, seats, table, habits, frames)
    parents, paid = assign(pairs[:, 0], pairs[:, 1], costs, len(free), UNRELATED), np.zeros(len(free))
    is_taken = parents[pairs[:, 0]] == pairs[:, 1]
    paid[pairs[is_taken, 0]] = costs[is_taken]
    return parents, paid
