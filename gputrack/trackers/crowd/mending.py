"""Undoing swaps. For a few frames after two objects part, their size and look are compared with their old ones."""

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.trackers.crowd.records import NONE, TRAITS
from gputrack.trackers.crowd.seating import trait_cost

VERDICT_AFTER = 8
"""Frames apart."""
_KNOWN_AFTER = 5  # lone frames before an object's traits can be trusted
_CONVINCING = 5.0  # the cost that a swap must save


@inline
def _saving(a: np.void, b: np.void, spreads: np.ndarray) -> float:
    kept = trait_cost(a["new_traits"], a["traits"], spreads) + trait_cost(b["new_traits"], b["traits"], spreads)
    return kept - trait_cost(a["new_traits"], b["traits"], spreads) - trait_cost(b["new_traits"], a["traits"], spreads)


@kernel
def find_swaps(objects: np.ndarray, outcomes: np.ndarray, habits: np.void) -> list[tuple[int, int, int]]:
    """Note the traits of objects that have just parted. Returns two rows and their frames apart, for each swap.

    Call it before the objects are updated. They are sorted by id.
    """
    for row in range(len(objects)):
        each, found = objects[row], outcomes[row]
        if found["partner"] != NONE or found["area"] == 0:
            each["apart"] = 0
        elif each["touching"] or each["apart"]:
            each["apart"] += 1
            for trait in range(TRAITS):
                each["new_traits"][trait] += (found["traits"][trait] - each["new_traits"][trait]) / each["apart"]
    swaps, ids = [], objects["id"]
    for row in range(len(objects)):
        a = objects[row]
        if a["apart"] < VERDICT_AFTER:
            continue
        other = min(np.searchsorted(ids, a["partner"]), len(objects) - 1)
        b = objects[other]
        parted_together = b["id"] == a["partner"] and b["partner"] == a["id"] and b["apart"] == a["apart"]
        is_known = min(a["lone"], b["lone"]) >= VERDICT_AFTER + _KNOWN_AFTER
        if parted_together and is_known and _saving(a, b, habits["spreads"]) > _CONVINCING:
            swaps.append((row, other, a["apart"]))
        a["apart"] = 0
    return swaps


def swap(objects: np.ndarray, first: int, second: int) -> None:
    """Exchange two objects' places. Each keeps its id and what is known of its look."""
    for field in ("x", "y", "xx", "xy", "yy", "step_x", "step_y", "major", "minor", "area"):
        objects[field][[first, second]] = objects[field][[second, first]]
