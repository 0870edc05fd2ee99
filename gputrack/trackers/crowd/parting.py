"""Giving every run to an object. Objects that share a piece divide it as ellipses that keep their sizes."""

import math

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.trackers.crowd.ellipses import RIM, depth, determinant, direction, squared_distance, turn_to
from gputrack.trackers.crowd.pieces import REGION, ROW, START, STOP, Pieces, add_sums, describe
from gputrack.trackers.crowd.records import NONE

_ROUNDS = 8
_POINTS_EACH = 60  # pixels that each ellipse is fitted to
_LOYALTY = 0.06  # the weight of the expected pose, against 1 for the pixels


@kernel
def _sample(runs: np.ndarray, area: float, wanted: int) -> np.ndarray:
    """About ``wanted`` of the pixels, on a square grid."""
    step = max(1, int(math.sqrt(area / wanted)))
    points, count = np.empty((int(area), 2)), 0
    for run in range(len(runs)):
        if (runs[run, ROW] - runs[0, ROW]) % step == 0:
            for x in range(runs[run, START] + -runs[run, START] % step, runs[run, STOP], step):
                points[count, 0], points[count, 1] = x, runs[run, ROW]
                count += 1
    return points[:count]


@kernel
def _fit(points: np.ndarray, expected: np.ndarray, fitted: np.ndarray) -> None:
    """Expectation-maximisation in which a pixel may belong to two bodies at once, since one can lie on the other."""
    covers, moments = np.empty(len(fitted)), np.empty((len(fitted), 6))
    for _ in range(_ROUNDS):
        moments[:] = 0
        for point in range(len(points)):
            x, y = points[point]
            bare = 1.0
            for k in range(len(fitted)):
                covers[k] = 1 / (1 + (depth(fitted[k], x, y) / RIM) ** 4) + 1e-12
                bare *= 1 - covers[k]
            for k in range(len(fitted)):
                weight, right, down = covers[k] / (1 - bare), x - fitted[k]["x"], y - fitted[k]["y"]
                for index, term in enumerate((1.0, right, down, right * right, right * down, down * down)):
                    moments[k, index] += weight * term
        for k in range(len(fitted)):
            body, prior, loyalty = fitted[k], expected[k], _LOYALTY * len(points) / len(fitted) + 1e-6
            mass, right, down, xx, xy, yy = moments[k]
            right = (right + loyalty * (prior["x"] - body["x"])) / (mass + loyalty)
            down = (down + loyalty * (prior["y"] - body["y"])) / (mass + loyalty)
            body["x"] += right
            body["y"] += down
            xx += loyalty * prior["xx"] - mass * right * right
            xy += loyalty * prior["xy"] - mass * right * down
            yy += loyalty * prior["yy"] - mass * down * down
            cos, sin = direction(xx, xy, yy)
            turn_to(body, cos, sin, body["major"], body["minor"])


@inline
def _likeliest(fitted: np.ndarray, sizes: np.ndarray, x: int, y: int) -> int:
    best, least = 0, math.inf
    for k in range(len(fitted)):
        cost = depth(fitted[k], x, y) + sizes[k]
        if cost < least:
            best, least = k, cost
    return best


@kernel
def _divide(
    objects: np.ndarray, members: np.ndarray, piece: np.void, runs: np.ndarray, outcomes: np.ndarray, cut: np.ndarray
) -> int:
    """Fill in the members' outcomes, write their runs to ``cut``, and return how many those are."""
    expected = objects[members]
    fitted, areas = expected.copy(), expected["area"]
    for k in range(len(fitted)):  # they start from where they would be if they had moved as one
        fitted[k]["x"] += piece["x"] - (expected["x"] * areas).sum() / areas.sum()
        fitted[k]["y"] += piece["y"] - (expected["y"] * areas).sum() / areas.sum()
    _fit(_sample(runs, piece["area"], _POINTS_EACH * len(members)), expected, fitted)

    sizes, count = np.array([math.log(determinant(body)) for body in fitted]), 0
    for run in range(len(runs)):
        y, last = runs[run, ROW], NONE
        for x in range(runs[run, START], runs[run, STOP]):
            k = _likeliest(fitted, sizes, x, y)
            if k != last:
                cut[count, ROW], cut[count, START], cut[count, REGION] = y, x, members[k]
                count, last = count + 1, k
            cut[count - 1, STOP] = x + 1
            outcomes[members[k]]["area"] += 1

    for k, body in enumerate(fitted):
        outcome, nearest = outcomes[members[k]], math.inf
        outcome["x"], outcome["y"], outcome["peak"] = body["x"], body["y"], piece["peak"]
        outcome["xx"], outcome["xy"], outcome["yy"] = body["xx"], body["xy"], body["yy"]
        for other in range(len(fitted)):
            if other != k and squared_distance(body, fitted[other]) < nearest:
                nearest, outcome["partner"] = squared_distance(body, fitted[other]), members[other]
        outcome["overlap"] = min(max((areas.sum() - piece["area"]) / body["area"], 0.0), 1.0)
    return count


@kernel
def part(objects: np.ndarray, seats: np.ndarray, hosts: np.ndarray, pieces: Pieces, outcomes: np.ndarray) -> np.ndarray:
    """Fill in zeroed ``outcomes``, and return runs whose region is an object's row.

    ``seats`` has each object's piece. ``hosts`` has, for a piece with no seat taken, the object that it is part of.
    """
    table, starts = pieces.table, pieces.starts
    first_in, next_in = np.full(len(table), NONE), np.full(len(objects), NONE)
    room = len(pieces.runs)
    for row in range(len(objects)):
        outcomes[row]["partner"] = NONE
        piece = seats[row]
        if piece != NONE:
            next_in[row], first_in[piece] = first_in[piece], row
            room += int(table[piece]["area"]) * (next_in[row] != NONE)

    runs, count = np.empty((room, pieces.runs.shape[1]), np.int32), 0
    sums, members = np.zeros((len(objects), pieces.sums.shape[1])), np.empty(len(objects), np.int64)
    is_whole = np.zeros(len(objects), np.bool_)
    for piece in range(len(table)):
        row, own = first_in[piece], pieces.runs[starts[piece] : starts[piece + 1]]
        if row != NONE and next_in[row] != NONE:
            size = 0
            while row != NONE:
                members[size], size, row = row, size + 1, next_in[row]
            count += _divide(objects, members[:size], table[piece], own, outcomes, runs[count:])
        elif row != NONE or hosts[piece] != NONE:
            row = hosts[piece] if row == NONE else row
            add_sums(pieces.sums[piece], sums[row])
            is_whole[row] = True
            for run in range(len(own)):
                runs[count, ROW], runs[count, START], runs[count, STOP] = own[run, ROW], own[run, START], own[run, STOP]
                runs[count, REGION] = row
                count += 1
    for whole in np.flatnonzero(is_whole):
        describe(sums[whole], outcomes[whole])
    return runs[:count]
