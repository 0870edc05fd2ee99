"""Distance and rest, worked out frame by frame. docs/measurements.md states the method.

A path is cut into *stays*: frames in which the centroid keeps near its own mean. Distance is counted from one stay's
mean to the next, so jitter adds none. Places are complex numbers, x + iy.
"""

import math

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel

_REACH = 0.15  # of an object's size
_JITTER_REACH = 2.5  # of the typical step within a stay; with white jitter, five standard deviations
_REACH_BACK = 0.4  # of its size, for a step that doubles back as jitter does
_REST_SPEED = 0.01  # sizes a frame
_SHORTEST_FRAME = 0.04  # seconds; a faster camera does not raise the speed that counts as rest
_LEAST_SIZE = 13.0  # pixels; a smaller object jitters no less
_SETTLED = 5  # frames

JOURNEY = np.dtype(
    [
        # Totals. ``followed`` is the time between frames in which it was found, gaps left out.
        *((name, np.float64) for name in ("distance", "followed", "rest")),
        # The latest sighting, and the move that led to it. Steps count the frames measured, from 1.
        *(("step", np.int64), ("time", np.float64), ("place", np.complex128), ("has_strayed", np.bool_)),
        ("heading", np.complex128),
        # How far distance has been counted, and whether the object has left its first stay since the last gap.
        *(("counted_to", np.complex128), ("has_moved", np.bool_)),
        # The stay: its number, its frames, their means and the sums that fit a line through them.
        *(("stay", np.int64), ("frames", np.int64), ("began", np.float64), ("ended", np.float64)),
        *(("centre", np.complex128), ("mean_time", np.float64), ("size", np.float64)),
        *(("time_by_time", np.float64), ("time_by_place", np.complex128)),
        # The sum of its squared steps, and the place that last joined it.
        *(("shaking", np.float64), ("joined_at", np.complex128)),
    ],
    align=True,
)
RULES = np.dtype([("min_move", np.float64), ("rest_speed", np.float64), ("pixel_side", np.float64)])
"""A negative ``min_move`` or ``rest_speed`` is left to each object's size."""


@inline
def _begin_stay(journey: np.void, place: complex, time: float, size: float) -> None:
    journey["stay"] += 1
    journey["frames"], journey["centre"], journey["size"] = 1, place, size
    journey["began"] = journey["ended"] = journey["mean_time"] = time
    journey["time_by_time"], journey["time_by_place"] = 0, 0
    journey["shaking"], journey["joined_at"] = 0, place


@inline
def _join_stay(journey: np.void, place: complex, time: float) -> None:
    journey["frames"] += 1
    share, lateness = 1 / journey["frames"], time - journey["mean_time"]
    journey["mean_time"] += lateness * share
    journey["centre"] += (place - journey["centre"]) * share
    journey["time_by_time"] += lateness * (time - journey["mean_time"])
    journey["time_by_place"] += lateness * (place - journey["centre"])
    journey["shaking"] += abs(place - journey["joined_at"]) ** 2
    journey["ended"], journey["joined_at"] = time, place


@inline
def _fitted_speed(journey: np.void) -> float:
    return abs(journey["time_by_place"]) / journey["time_by_time"] if journey["time_by_time"] > 0 else 0.0


@inline
def _is_still(journey: np.void, rules: np.void) -> bool:
    """Whether the line through the stay is slow. A steady crawl also makes long stays, but is no rest."""
    if journey["time_by_time"] <= 0:
        return False
    limit = rules["rest_speed"]
    if limit < 0:
        interval = (journey["ended"] - journey["began"]) / (journey["frames"] - 1)
        limit = _REST_SPEED * journey["size"] / max(interval, _SHORTEST_FRAME)
    return _fitted_speed(journey) <= limit


@kernel
def _end_stay(journey: np.void, rules: np.void, is_last: bool) -> None:
    is_only = is_last and not journey["has_moved"]
    is_rest = (is_only or journey["frames"] >= _SETTLED) and _is_still(journey, rules)
    if is_rest:
        journey["rest"] += journey["ended"] - journey["began"]
    if is_only:
        if journey["frames"] >= _SETTLED and not is_rest:  # it crept, and the line says how far
            journey["distance"] += _fitted_speed(journey) * (journey["ended"] - journey["began"])
        return
    if journey["has_moved"] or not is_rest:  # a path that starts at rest starts from the middle of it
        journey["distance"] += abs(journey["centre"] - journey["counted_to"])
    if is_last and not is_rest:
        journey["distance"] += abs(journey["place"] - journey["centre"])
    journey["counted_to"], journey["has_moved"] = journey["centre"], True


@inline
def _reach(journey: np.void, place: complex, rules: np.void) -> float:
    """How far from the stay's mean a place may be. It widens where the centroid is seen to shake."""
    if rules["min_move"] >= 0:
        return rules["min_move"]
    typical_step = math.sqrt(journey["shaking"] / journey["frames"]) if journey["frames"] >= _SETTLED else 0.0
    doubles_back = ((place - journey["place"]) * journey["heading"].conjugate()).real < 0
    return max((_REACH_BACK if doubles_back else _REACH) * journey["size"], _JITTER_REACH * typical_step)


@inline
def _move(journey: np.void, place: complex, time: float, size: float, rules: np.void) -> None:
    if journey["has_strayed"] and abs(place - journey["centre"]) > _reach(
        journey, place, rules
    ):  # it did leave, a frame ago
        _end_stay(journey, rules, False)
        _begin_stay(journey, journey["place"], journey["time"], size)
    journey["has_strayed"], reach = False, _reach(journey, place, rules)
    if abs(place - journey["centre"]) <= reach:
        _join_stay(journey, place, time)
    elif journey["frames"] >= _SETTLED and reach > 0:  # a mask may flicker for one frame
        journey["has_strayed"] = True
    else:
        _end_stay(journey, rules, False)
        _begin_stay(journey, place, time, size)


@kernel
def advance(
    journeys: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    areas: np.ndarray,
    step: int,
    time: float,
    rules: np.void,
) -> tuple[np.ndarray, np.ndarray]:
    """Add a sighting to some journeys. Gives each one's length and time since the frame before; 0 after a gap."""
    lengths, intervals = np.zeros(len(rows)), np.zeros(len(rows))
    for index in range(len(rows)):
        journey, place = journeys[rows[index]], places[index]
        size = max(math.sqrt(areas[index]), _LEAST_SIZE) * rules["pixel_side"]
        if journey["step"] and journey["step"] == step - 1:
            lengths[index], intervals[index] = abs(place - journey["place"]), abs(time - journey["time"])
            journey["followed"] += intervals[index]
            _move(journey, place, time, size, rules)
            journey["heading"] = place - journey["place"]
        else:
            if journey["step"]:
                _end_stay(journey, rules, True)
            _begin_stay(journey, place, time, size)
            journey["counted_to"], journey["has_moved"], journey["has_strayed"] = place, False, False
            journey["heading"] = 0
        journey["step"], journey["time"], journey["place"] = step, time, place
    return lengths, intervals


def finished(journeys: np.ndarray, rules: np.void) -> np.ndarray:
    """A copy whose totals include each object's last stay."""
    journeys, rows = journeys.copy(), np.arange(len(journeys))
    # A sighting after a gap ends the stay, and adds nothing itself.
    advance(journeys, rows, np.zeros(len(rows), complex), np.zeros(len(rows)), -1, 0.0, rules)
    return journeys
