"""Tails, legs and antennae: too faint to find an animal by, but a part of its outline.

A limb is a ridge of evidence that leads away from a body. A shadow is too broad to be a ridge, and the blur round a
body leads nowhere.
"""

from typing import NamedTuple

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.backends.region_layout import RunField
from gputrack.trackers.crowd.pieces import REGION, ROW, START, STOP
from gputrack.trackers.parts.scene import ZERO

FREE, BODY, _SEARCHED, ROOT, LIMB = range(5)
"""What has taken a pixel. A root is the part of a limb that lies in its body's glare."""
_RUN_FIELDS = len(RunField)
_MOST_STEPS = 3  # for each pixel of a body
_SIDE_HEIGHT = 0.5  # of a ridge's crest, at most
_STEP = np.dtype([("y", "i8"), ("x", "i8"), ("owner", "i8"), ("depth", "i8"), ("before", "i8"), ("leads_on", "i8")])
"""A pixel that the search has reached, ``depth`` steps from its owner's body by way of the step ``before``."""


class Limbs(NamedTuple):
    """What counts as a limb. Lengths are in pixels."""

    floor: int
    """The evidence that it must exceed."""
    half_width: int
    shortest: int
    longest: int


@inline
def is_ridge(evidence: np.ndarray, y: int, x: int, half_width: int) -> bool:
    """Whether the evidence falls away on both sides of a pixel, in some direction."""
    height, width = evidence.shape
    if not (half_width <= y < height - half_width and half_width <= x < width - half_width):
        return False
    highest_side, slant = ZERO + _SIDE_HEIGHT * (np.int64(evidence[y, x]) - ZERO), int(0.7 * half_width + 0.7)
    for down, right in ((0, half_width), (half_width, 0), (slant, slant), (slant, -slant)):
        if max(evidence[y + down, x + right], evidence[y - down, x - right]) < highest_side:
            return True
    return False


@inline
def _spread(
    evidence: np.ndarray,
    limbs: Limbs,
    taken: np.ndarray,
    steps: np.ndarray,
    count: int,
    y: int,
    x: int,
    owner: int,
    before: int,
) -> int:
    """Add the pixels round ``(y, x)`` to the first ``count`` steps, and return their new number.

    Close to the body any faint pixel will do, since its glare hides a ridge.
    """
    depth = 1 if before < 0 else steps[before]["depth"] + 1
    for row in range(max(y - 1, 0), min(y + 2, taken.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, taken.shape[1])):
            is_open = taken[row, column] == FREE and evidence[row, column] > limbs.floor and count < len(steps)
            if is_open and (depth < limbs.shortest or is_ridge(evidence, row, column, limbs.half_width)):
                step = steps[count]
                step["y"], step["x"], step["owner"] = row, column, owner
                step["depth"], step["before"], step["leads_on"] = (
                    depth,
                    before,
                    depth > limbs.shortest + limbs.half_width,
                )
                taken[row, column] = _SEARCHED
                count += 1
    return count


@inline
def _touches_limb(taken: np.ndarray, y: int, x: int) -> bool:
    """Not for a pixel on the frame's border, which no ridge is."""
    return bool(max(taken[y - 1, x], taken[y + 1, x], taken[y, x - 1], taken[y, x + 1]) >= ROOT)


@kernel
def grow_limbs(runs: np.ndarray, evidence: np.ndarray, limbs: Limbs, taken: np.ndarray) -> np.ndarray:
    """A run for each pixel of the limbs of the bodies in ``runs``. It is marked in ``taken``, as the bodies must be."""
    steps, count = np.empty(_MOST_STEPS * (runs[:, STOP] - runs[:, START]).sum(), _STEP), 0
    for run in runs:
        y, above, below = run[ROW], max(run[ROW] - 1, 0), min(run[ROW] + 1, len(taken) - 1)
        for x in range(run[START], run[STOP]):
            if x == run[START] or x == run[STOP] - 1 or taken[above, x] != BODY or taken[below, x] != BODY:
                count = _spread(evidence, limbs, taken, steps, count, y, x, run[REGION], -1)
    done = 0
    while done < count and steps[done]["depth"] < limbs.longest:  # breadth first, so a limb goes to the nearer body
        step = steps[done]
        count = _spread(evidence, limbs, taken, steps, count, step["y"], step["x"], step["owner"], done)
        done += 1

    grown, kept = np.empty((count, _RUN_FIELDS), np.int32), 0
    for step in steps[:count][::-1]:
        y, x = step["y"], step["x"]
        is_flank = is_ridge(evidence, y, x, limbs.half_width) and _touches_limb(taken, y, x)
        if not (step["leads_on"] or is_flank):
            taken[y, x] = FREE
            continue
        if step["leads_on"] and step["before"] >= 0:
            steps[step["before"]]["leads_on"] = True
        taken[y, x] = ROOT if step["depth"] <= limbs.shortest else LIMB
        grown[kept, ROW], grown[kept, START], grown[kept, STOP], grown[kept, REGION] = y, x, x + 1, step["owner"]
        kept += 1
    return grown[:kept]
