"""Which piece each object is in. A piece has a seat for its owner, and dearer ones for objects that touch the owner.

Costs are negative log-likelihoods with heavy tails, so that no single surprise outweighs everything else.
"""

import math
from typing import NamedTuple

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.trackers.crowd.assignment import assign
from gputrack.trackers.crowd.ellipses import direction, length, lengths, near_pairs, squared_distance, unlikeness
from gputrack.trackers.crowd.pieces import ROW, START, STOP, Pieces
from gputrack.trackers.crowd.records import NONE, TRAITS

UNSEEN = 13.0
"""The cost of taking no seat."""
_NEWCOMER = 4.0  # saved by taking a piece that would otherwise be a new object
_TOUCHING = 2.0
_CRAMPED = 9.0  # for each body's area that a piece lacks
_CRAMPED_AT_ONCE = 15.0  # the same for an object that was alone: a crossing begins with a touch
_TURNING = 2.0
_FAR_FETCHED = 9.0  # above an object's cheapest piece; such offers would only tie a whole crowd into one dispute
_MOST_SEATS = 8
_RETURN = 0.85 * UNSEEN  # the most that a lost object pays for a piece, unless it may leap
_STAYING_LOST = 1000.0  # if it may


@inline
def uncertainty(each: np.void, habits: np.void) -> float:
    """How far from its expected place an object is likely to be."""
    step_squared = each["step_x"] ** 2 + each["step_y"] ** 2
    variance = habits["stride"] ** 2 + 0.1 * step_squared + 0.1 * each["major"]
    return math.sqrt(variance * (1 + each["missed"] + (each["touching"] > 0)))


@inline
def trait_cost(traits: np.ndarray, usual: np.ndarray, spreads: np.ndarray) -> float:
    odds = 1.0
    for trait in range(TRAITS):
        odds *= 1 + ((traits[trait] - usual[trait]) / (2.5 * spreads[trait])) ** 2
    return math.log(odds)


@inline
def _move_cost(squared: float, sigma: float, size: float) -> float:
    # The square keeps a row of small shifts cheaper than one leap over them all.
    return 2 * math.log(1 + squared / sigma**2) + squared / (size + 2 * sigma) ** 2


@inline
def _gap(each: np.void, runs: np.ndarray) -> float:
    """The mean squared distance to a piece's pixels from three points along an object."""
    cos, sin = direction(each["xx"], each["xy"], each["yy"])
    total, stride = 0.0, 1 + len(runs) // 100
    for along in (-1.0, 0.0, 1.0):
        x, y = each["x"] + along * cos * math.sqrt(each["major"]), each["y"] + along * sin * math.sqrt(each["major"])
        nearest = math.inf
        for run in range(0, len(runs), stride):
            across = max(runs[run, START] - x, x + 1 - runs[run, STOP], 0.0)
            nearest = min(nearest, across**2 + (runs[run, ROW] - y) ** 2)
        total += nearest
    return total / 3


@kernel
def _reaches(objects: np.ndarray, habits: np.void) -> np.ndarray:
    return np.array([0.6 * length(each) + 5 * uncertainty(each, habits) for each in objects], np.float64)


@kernel
def _price_seats(
    objects: np.ndarray, pieces: Pieces, pairs: np.ndarray, habits: np.void, may_share: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The object, seat and cost of each offer, by rising object. Seat k of piece p is ``p * _MOST_SEATS + k``."""
    table = pieces.table
    owning, sharing = np.empty(len(pairs)), np.full(len(pairs), math.inf)
    cheapest = np.full(len(objects), math.inf)
    # The two likeliest owners of each piece: the room that is left for a guest depends on the owner's size.
    best, best_costs = np.full((len(table), 2), NONE), np.full((len(table), 2), math.inf)
    for pair in range(len(pairs)):
        i, p = pairs[pair]
        each, piece = objects[i], table[p]
        sigma, size, squared = uncertainty(each, habits), length(each), squared_distance(each, piece)
        cost = _move_cost(squared, sigma, size) + _TURNING * unlikeness(each, piece)
        cost += trait_cost(piece["traits"], each["traits"], habits["spreads"])
        cost += 2 * max(0.0, math.log(0.4 * each["area"] / piece["area"]))
        if may_share and piece["area"] > 0.6 * each["area"] and squared < (0.5 * (size + length(piece)) + sigma) ** 2:
            gap = _gap(each, pieces.runs[pieces.starts[p] : pieces.starts[p + 1]])
            sharing[pair] = _TOUCHING + _move_cost(2 * gap, sigma, size)
            cost = min(cost, sharing[pair] + _CRAMPED * max(0.0, 1.5 - piece["area"] / each["area"]))
        owning[pair] = cost - _NEWCOMER * min(1.0, piece["area"] / each["area"])
        cheapest[i] = min(cheapest[i], owning[pair])
        rank = 0 if cost < best_costs[p, 0] else 1
        if cost < best_costs[p, rank]:
            best[p, 1], best_costs[p, 1] = best[p, 0], best_costs[p, 0]
            best[p, rank], best_costs[p, rank] = i, cost

    rows, seats = np.empty(_MOST_SEATS * len(pairs), np.int64), np.empty(_MOST_SEATS * len(pairs), np.int64)
    costs, count = np.empty(_MOST_SEATS * len(pairs)), 0
    for pair in range(len(pairs)):
        i, p = pairs[pair]
        if owning[pair] > cheapest[i] + _FAR_FETCHED:
            continue
        owner = best[p, 1] if best[p, 0] == i else best[p, 0]
        for seat in range(_MOST_SEATS if owner != NONE else 1):
            cost = owning[pair]
            if seat:
                room = (table[p]["area"] - 0.85 * seat * objects[owner]["area"]) / objects[i]["area"]
                cramped = _CRAMPED if objects[i]["touching"] else _CRAMPED_AT_ONCE
                cost = sharing[pair] + cramped * max(0.0, 0.75 - room) + 0.01 * seat
            if cost < UNSEEN:
                rows[count], seats[count], costs[count] = (
                    i,
                    p * _MOST_SEATS + seat,
                    cost + 0.5 * (objects[i]["missed"] > 0),
                )
                count += 1
            elif seat:
                break
    return rows[:count], seats[:count], costs[:count]


def seat(objects: np.ndarray, pieces: Pieces, habits: np.void, may_share: bool) -> np.ndarray:
    """Each object's piece, or NONE."""
    pairs = near_pairs(objects, _reaches(objects, habits), pieces.table, 0.5 * lengths(pieces.table))
    rows, seats, costs = _price_seats(objects, pieces, pairs, habits, may_share)
    return assign(rows, seats, costs, len(objects), UNSEEN) // _MOST_SEATS  # NONE stays itself


class Leaps(NamedTuple):
    """Where lost objects may turn up, beyond the reach of their usual motion."""

    reaches: np.ndarray
    """For each lost object, in pixels."""
    are_landings: np.ndarray
    """For each free piece, whether a leap may end in it."""


@kernel
def _price_returns(lost: np.ndarray, free: np.ndarray, habits: np.void, leaps: Leaps) -> tuple[np.ndarray, np.ndarray]:
    pairs = near_pairs(lost, np.maximum(2 * _reaches(lost, habits), leaps.reaches), free, np.zeros(len(free)))
    costs = np.empty(len(pairs))
    for pair in range(len(pairs)):
        i, p = pairs[pair]
        each, piece = lost[i], free[p]
        spread, squared = uncertainty(each, habits) + 0.3 * length(each), squared_distance(each, piece)
        cost = 3 * math.log(1 + squared / spread**2) + trait_cost(piece["traits"], each["traits"], habits["spreads"])
        may_leap = leaps.are_landings[p] and squared <= leaps.reaches[i] ** 2
        costs[pair] = cost if may_leap or cost < _RETURN else math.inf
    return pairs, costs


def reseat(lost: np.ndarray, free: np.ndarray, habits: np.void, leaps: Leaps) -> np.ndarray:
    """A second chance, from farther away: the row of ``free``, or NONE, for each of ``lost``."""
    pairs, costs = _price_returns(lost, free, habits, leaps)
    return assign(pairs[:, 0], pairs[:, 1], costs, len(lost), _STAYING_LOST if leaps.reaches.any() else _RETURN)
