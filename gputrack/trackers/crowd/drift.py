"""Cells that jump together, as when a colony slips or the stage shifts, are matched by their neighbourhoods."""

import math

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.ellipses import lengths, near_pairs
from gputrack.trackers.crowd.records import NONE

_UNSETTLED = 0.08  # the share of cells that must fit badly before a drift is looked for
_REACH = 3.0  # body lengths
_NEIGHBOURS = 9
_LEAST_NEIGHBOURS = 4
_TOLERANCE = 0.2  # body lengths by which neighbours' shifts may differ
_CLEAR_GAIN = 0.15  # of the mean fit, which is at most 1


@kernel
def is_unsettled(objects: np.ndarray, seats: np.ndarray, table: np.ndarray) -> bool:
    misfits = 0
    for row in range(len(objects)):
        each, piece = objects[row], table[seats[row]]
        is_far = (each["x"] - piece["x"]) ** 2 + (each["y"] - piece["y"]) ** 2 > 0.1 * each["area"]
        misfits += each["missed"] == 0 and (seats[row] == NONE or is_far)
    return misfits >= max(_LEAST_NEIGHBOURS, _UNSETTLED * len(objects))


@kernel
def _fit(group: np.ndarray, shift: np.ndarray, offers: np.ndarray, starts: np.ndarray, tolerance: float) -> float:
    """How well some objects land on pieces of their own size, if all are shifted. Offers are (x, y, likeness)."""
    total = 0.0
    for row in group:
        best = 0.0
        for offer in range(starts[row], starts[row + 1]):
            miss = ((offers[offer, 0] - shift[0]) ** 2 + (offers[offer, 1] - shift[1]) ** 2) / tolerance**2
            best = max(best, offers[offer, 2] / (1 + miss * miss))
        total += best
    return total / len(group)


@kernel
def follow_drift(objects: np.ndarray, table: np.ndarray) -> None:
    """Shift each object by what fits it and its nearest neighbours best, if that is clearly better than no shift."""
    size, rows = np.median(lengths(objects)), np.arange(len(objects) + 1)
    pairs = near_pairs(objects, np.full(len(objects), _REACH * size), table, np.zeros(len(table)))
    starts, offers = np.searchsorted(pairs[:, 0], rows), np.empty((len(pairs), 3))
    for pair in range(len(pairs)):
        each, piece = objects[pairs[pair, 0]], table[pairs[pair, 1]]
        offers[pair, 0], offers[pair, 1] = piece["x"] - each["x"], piece["y"] - each["y"]
        offers[pair, 2] = 1 / (1 + (math.log(piece["area"] / each["area"]) / 0.2) ** 2)

    near = near_pairs(objects, np.full(len(objects), 2 * _REACH * size), objects, np.zeros(len(objects)))
    near_starts, shifts = np.searchsorted(near[:, 0], rows), np.zeros((len(objects), 2))
    xs, ys, groups = objects["x"], objects["y"], []
    for row in range(len(objects)):
        others = near[near_starts[row] : near_starts[row + 1], 1]
        group = others[np.argsort((xs[others] - xs[row]) ** 2 + (ys[others] - ys[row]) ** 2)[:_NEIGHBOURS]]
        groups.append(group)
        if len(group) < _LEAST_NEIGHBOURS:
            continue
        best = _fit(group, shifts[row], offers, starts, _TOLERANCE * size) + _CLEAR_GAIN
        for offer in range(starts[row], starts[row + 1]):
            if offers[offer, 2] > 0.2 and best < 1:
                fit = _fit(group, offers[offer], offers, starts, _TOLERANCE * size)
                if fit > best:
                    best, shifts[row, 0], shifts[row, 1] = fit, offers[offer, 0], offers[offer, 1]

    for row in range(len(objects)):  # the neighbours' median outvotes a chance fit
        each, right, down = objects[row], np.median(shifts[groups[row], 0]), np.median(shifts[groups[row], 1])
        each["x"], each["last_x"] = each["x"] + right, each["last_x"] + right
        each["y"], each["last_y"] = each["y"] + down, each["last_y"] + down
