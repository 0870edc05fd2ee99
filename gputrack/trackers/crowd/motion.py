"""Predicting where objects will be, and learning from where they were found."""

import math

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.trackers.crowd.ellipses import direction, turn_to, variances
from gputrack.trackers.crowd.records import HABITS, NONE, TRAITS

_LEAST_SPREADS = np.array([0.03, 1.5, 1.5, 1.0, 1.0])
_FIRST_SPREADS = np.array([0.15, 8.0, 8.0, 4.0, 4.0])
_HABIT_MEMORY = 400.0  # lone bodies
_TRAIT_MEMORY = 20  # frames
_SIZE_RATE = 0.3
_COASTING = 0.85  # of its step that an unseen object keeps
_NO_ROOM = 0.7  # the overlap at which an object counts as squeezed


def first_habits(area: float) -> np.ndarray:
    """One record of ``HABITS``, for bodies of about this area."""
    habits = np.zeros(1, HABITS)
    habits["stride"], habits["inertia"], habits["spreads"], habits["seen"] = (
        0.4 * math.sqrt(area),
        0.5,
        _FIRST_SPREADS,
        10,
    )
    return habits


@kernel
def predict(objects: np.ndarray, habits: np.void) -> None:
    for each in objects:
        each["last_x"], each["last_y"] = each["x"], each["y"]
        each["x"] += habits["inertia"] * each["step_x"]
        each["y"] += habits["inertia"] * each["step_y"]


@kernel
def start(objects: np.ndarray, bodies: np.ndarray) -> None:
    """Make zeroed objects the likenesses of as many pieces."""
    for each, body in zip(objects, bodies):  # noqa: B905 - Numba's zip has no strict
        each["x"], each["y"], each["last_x"], each["last_y"] = body["x"], body["y"], body["x"], body["y"]
        each["xx"], each["xy"], each["yy"] = body["xx"], body["xy"], body["yy"]
        each["major"], each["minor"] = variances(body)
        each["area"] = body["area"]
        for trait in range(TRAITS):
            each["traits"][trait] = body["traits"][trait]


@kernel
def learn_habits(objects: np.ndarray, outcomes: np.ndarray, habits: np.void) -> None:
    """From the objects that were alone in this frame and the last."""
    count, error, products, squares, changes = 0, 0.0, 0.0, 0.0, np.zeros(TRAITS)
    for row in range(len(objects)):
        each, found = objects[row], outcomes[row]
        if found["area"] == 0 or found["partner"] != NONE or each["missed"] or each["touching"] or not each["lone"]:
            continue
        count += 1
        error += math.sqrt((found["x"] - each["x"]) ** 2 + (found["y"] - each["y"]) ** 2)
        step_x, step_y = found["x"] - each["last_x"], found["y"] - each["last_y"]
        weight = 1 / (habits["stride"] + math.sqrt(each["step_x"] ** 2 + each["step_y"] ** 2))  # tames wrong links
        products += weight * (step_x * each["step_x"] + step_y * each["step_y"])
        squares += weight * (each["step_x"] ** 2 + each["step_y"] ** 2)
        for trait in range(TRAITS):
            changes[trait] += min(abs(found["traits"][trait] - each["traits"][trait]), 4 * habits["spreads"][trait])
    if not count:
        return
    habits["seen"] = min(habits["seen"], max(_HABIT_MEMORY, 3.0 * count)) + count
    rate = count / habits["seen"]
    habits["stride"] += rate * (max(error / count, 0.3) - habits["stride"])
    habits["step_products"] += rate * (products / count - habits["step_products"])
    habits["step_squares"] += rate * (squares / count - habits["step_squares"])
    if habits["step_squares"] > 0:
        habits["inertia"] = min(max(habits["step_products"] / habits["step_squares"], 0.0), 1.0)
    for trait in range(TRAITS):
        spread = max(1.25 * changes[trait] / count, _LEAST_SPREADS[trait])  # a Gaussian's, from its mean deviation
        habits["spreads"][trait] += rate * (spread - habits["spreads"][trait])


@inline
def _learn_alone(each: np.void, found: np.void) -> None:
    each["lone"] += 1
    # A body that is suddenly far larger or smaller is probably not one whole body.
    trust = 1.0 if each["lone"] < 4 or 0.7 < found["area"] / each["area"] < 1.4 else 0.25
    rate, (major, minor) = trust * max(_SIZE_RATE, 1 / each["lone"]), variances(found)
    each["area"] += rate * (found["area"] - each["area"])
    each["major"] += rate * (major - each["major"])
    each["minor"] += rate * (minor - each["minor"])
    if not each["apart"]:
        for trait in range(TRAITS):
            change = found["traits"][trait] - each["traits"][trait]
            each["traits"][trait] += change / min(each["lone"], _TRAIT_MEMORY)


@kernel
def update(objects: np.ndarray, outcomes: np.ndarray) -> None:
    for row in range(len(objects)):
        each, found = objects[row], outcomes[row]
        is_shared = found["partner"] != NONE
        each["age"] += 1
        if found["area"] == 0 and not is_shared:
            each["missed"] += 1
            each["step_x"] *= _COASTING
            each["step_y"] *= _COASTING
            continue
        # The centre of a body that is partly hidden, or was, is too rough to take a whole step from.
        rate = 0.3 if each["missed"] else 0.5 if is_shared or each["touching"] else 0.8
        each["step_x"] += rate * ((found["x"] - each["last_x"]) / (1 + each["missed"]) - each["step_x"])
        each["step_y"] += rate * ((found["y"] - each["last_y"]) / (1 + each["missed"]) - each["step_y"])
        each["x"], each["y"], each["missed"] = found["x"], found["y"], 0
        each["squeezed"] = each["squeezed"] + 1 if found["overlap"] > _NO_ROOM else 0
        if is_shared:
            each["overlap"] = max(each["overlap"] * (each["touching"] > 0), found["overlap"])
            each["touching"] += 1
            each["partner"] = objects[found["partner"]]["id"]
        else:
            each["touching"] = 0
            _learn_alone(each, found)
        cos, sin = direction(found["xx"], found["xy"], found["yy"])
        turn_to(each, cos, sin, each["major"], each["minor"])
