"""Giving every run to an object. Objects that share a piece divide it as ellipses that keep their sizes."""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.trackers.crowd.ellipses import RIM, determinant, direction, squared_distance, turn_to
from gputrack.trackers.crowd.pieces import REGION, ROW, START, STOP, Pieces, add_sums, describe
from gputrack.trackers.crowd.records import NONE

_ROUNDS = 4  # more cost time, and keep no more ids
_POINTS_EACH = 60  # pixels that each ellipse is fitted to
_LOYALTY = 0.06  # the weight of the expected pose, against 1 for the pixels


@kernel
def _sample(runs: np.ndarray, piece: np.void, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of about ``wanted`` of the pixels, on a square grid, counted from the piece's centre."""
    step = max(1, int(math.sqrt(piece["area"] / wanted)))
    xs, ys, count = np.empty(int(piece["area"]), f32), np.empty(int(piece["area"]), f32), 0
    for run in range(len(runs)):
        if (runs[run, ROW] - runs[0, ROW]) % step == 0:
            for x in range(runs[run, START] + -runs[run, START] % step, runs[run, STOP], step):
                xs[count], ys[count] = x - piece["x"], runs[run, ROW] - piece["y"]
                count += 1
    return xs[:count], ys[:count]


@inline
def _inverse(body: np.void) -> tuple[np.float32, np.float32, np.float32]:
    """The factors of x², xy and y² in the squared Mahalanobis distance."""
    scale = 1 / determinant(body)
    return f32(body["yy"] * scale), f32(-2 * body["xy"] * scale), f32(body["xx"] * scale)


@inline
def _cover(body: np.void, x: float, y: float, xs: np.ndarray, ys: np.ndarray, covers: np.ndarray) -> None:
    """How surely a body that is centred at ``(x, y)`` covers each point: a half on its rim."""
    a, b, c = _inverse(body)
    for point in range(len(xs)):
        right, down = xs[point] - f32(x), ys[point] - f32(y)
        reach = (a * right * right + b * right * down + c * down * down) * f32(1 / RIM)
        covers[point] = f32(1) / (f32(1) + (reach * reach) * (reach * reach)) + f32(1e-20)


@inline
def _move(
    body: np.void,
    prior: np.void,
    loyalty: float,
    x: float,
    y: float,
    xs: np.ndarray,
    ys: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Move and turn a body that is centred at ``(x, y)`` towards its weighted points and its expected pose."""
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = f32(0)
    for point in range(len(xs)):
        weight, right, down = weights[point], xs[point] - f32(x), ys[point] - f32(y)
        mass += weight
        sum_x += weight * right
        sum_y += weight * down
        sum_xx += weight * right * right
        sum_xy += weight * right * down
        sum_yy += weight * down * down
    step_x = (sum_x + loyalty * (prior["x"] - body["x"])) / (mass + loyalty)
    step_y = (sum_y + loyalty * (prior["y"] - body["y"])) / (mass + loyalty)
    body["x"] += step_x
    body["y"] += step_y
    cos, sin = direction(
        sum_xx + loyalty * prior["xx"] - mass * step_x * step_x,
        sum_xy + loyalty * prior["xy"] - mass * step_x * step_y,
        sum_yy + loyalty * prior["yy"] - mass * step_y * step_y,
    )
    turn_to(body, cos, sin, body["major"], body["minor"])


@kernel
def _fit(piece: np.void, runs: np.ndarray, expected: np.ndarray, fitted: np.ndarray) -> None:
    """Expectation-maximisation in which a pixel may belong to two bodies at once, since one can lie on the other."""
    xs, ys = _sample(runs, piece, _POINTS_EACH * len(fitted))
    covers, covered = np.empty((len(fitted), len(xs)), f32), np.empty(len(xs), f32)
    loyalty = _LOYALTY * len(xs) / len(fitted) + 1e-6
    for _ in range(_ROUNDS):
        covered[:] = 0
        for k, body in enumerate(fitted):
            own = covers[k]
            _cover(body, body["x"] - piece["x"], body["y"] - piece["y"], xs, ys, own)
            for point in range(len(xs)):
                covered[point] += own[point] * (f32(1) - covered[point])
        for k, body in enumerate(fitted):
            own = covers[k]
            for point in range(len(xs)):
                own[point] /= covered[point]
            _move(body, expected[k], loyalty, body["x"] - piece["x"], body["y"] - piece["y"], xs, ys, own)


@kernel
def _cut(runs: np.ndarray, fitted: np.ndarray, members: np.ndarray, outcomes: np.ndarray, cut: np.ndarray) -> int:
    """Give each pixel to the likeliest body. Writes the new runs to ``cut``, and returns their number."""
    terms, count = np.empty((len(fitted), 6), f32), 0
    for k, body in enumerate(fitted):
        terms[k, 0], terms[k, 1], terms[k, 2] = _inverse(body)
        terms[k, 3], terms[k, 4], terms[k, 5] = body["x"], body["y"], math.log(determinant(body))
    for run in range(len(runs)):
        y, last = runs[run, ROW], NONE
        for x in range(runs[run, START], runs[run, STOP]):
            best, least = 0, f32(math.inf)
            for k in range(len(fitted)):
                a, b, c, size = terms[k, 0], terms[k, 1], terms[k, 2], terms[k, 5]
                right, down = f32(x) - terms[k, 3], f32(y) - terms[k, 4]
                cost = a * right * right + b * right * down + c * down * down + size
                best, least = (k, cost) if cost < least else (best, least)
            if best != last:
                cut[count, ROW], cut[count, START], cut[count, REGION] = y, x, members[best]
                count, last = count + 1, best
            cut[count - 1, STOP] = x + 1
    for run in range(count):
        outcomes[cut[run, REGION]]["area"] += cut[run, STOP] - cut[run, START]
    return count


@kernel
def _divide(
    objects: np.ndarray, members: np.ndarray, piece: np.void, runs: np.ndarray, outcomes: np.ndarray, cut: np.ndarray
) -> int:
    """Fill in the members' outcomes, write their runs to ``cut``, and return how many those are."""
    expected, fitted = objects[members], objects[members]
    area = sum_x = sum_y = 0.0
    for body in expected:
        area += body["area"]
        sum_x += body["area"] * body["x"]
        sum_y += body["area"] * body["y"]
    for body in fitted:  # they start from where they would be if they had moved as one
        body["x"] += piece["x"] - sum_x / area
        body["y"] += piece["y"] - sum_y / area
    _fit(piece, runs, expected, fitted)
    count = _cut(runs, fitted, members, outcomes, cut)

    for k, body in enumerate(fitted):
        outcome, nearest = outcomes[members[k]], math.inf
        outcome["x"], outcome["y"], outcome["peak"] = body["x"], body["y"], piece["peak"]
        outcome["xx"], outcome["xy"], outcome["yy"] = body["xx"], body["xy"], body["yy"]
        for other in range(len(fitted)):
            if other != k and squared_distance(body, fitted[other]) < nearest:
                nearest, outcome["partner"] = squared_distance(body, fitted[other]), members[other]
    return count


@inline
def _note_overlaps(
    objects: np.ndarray, members: np.ndarray, piece: np.void, usual_area: float, outcomes: np.ndarray
) -> None:
    """How much of each member would have to be hidden for all to fit. None is taken to be under ``usual_area``."""
    excess = -piece["area"]
    for row in members:
        excess += max(objects[row]["area"], usual_area)
    for row in members:
        outcomes[row]["overlap"] = min(max(excess / max(objects[row]["area"], usual_area), 0.0), 1.0)


@kernel
def part(
    objects: np.ndarray, seats: np.ndarray, hosts: np.ndarray, pieces: Pieces, usual_area: float, outcomes: np.ndarray
) -> np.ndarray:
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
            _note_overlaps(objects, members[:size], table[piece], usual_area, outcomes)
        elif row != NONE or hosts[piece] != NONE:
            row = hosts[piece] if row == NONE else row
            add_sums(pieces.sums[piece], sums[row])
            is_whole[row] |= seats[row] == piece  # a fragment does not move an object that shares its piece
            for run in range(len(own)):
                runs[count, ROW], runs[count, START], runs[count, STOP] = own[run, ROW], own[run, START], own[run, STOP]
                runs[count, REGION] = row
                count += 1
    for whole in np.flatnonzero(is_whole):
        describe(sums[whole], outcomes[whole])
    return runs[:count]
