"""Which patches of the median picture are objects at rest, and which are scenery.

What moves is the best guide. What stands still is an object too if it leaves its place at some time, or if it is like
the movers and the scene is otherwise plain. If nothing moves, whatever stands out from its surroundings is an object.
"""

from typing import NamedTuple

import numpy as np

from gputrack.trackers.crowd.sides import VACATED, Sided, still_kind
from gputrack.trackers.crowd.spots import (
    EDGE,
    Kind,
    Spots,
    excess_over,
    typical_kind,
    widened,
)

_WHOLLY_VACATED = 0.6  # the same amid clutter, such as bedding, whose edges shift
_CLUTTER = 0.01  # the share of the frame that still non-objects may cover in a plain scene
_LIKE_A_MOVER = 0.7  # of the movers' contrast


class Resting(NamedTuple):
    """The objects in the median picture."""

    mask: np.ndarray
    number: int
    kind: Kind
    """Of the objects that move freely if ``some_move``, and otherwise of these."""
    some_move: bool
    is_cluttered: bool
    """Much that stands out is scenery, so being like the movers does not make a patch an object."""


def _are_fringes(movers: list[np.ndarray], moving: Kind, at_rest: np.ndarray, still: Kind) -> bool:
    """Whether what changes may be only a part of what rests: twitching legs, growing tips, or cells that bleach."""
    at_rest = widened(at_rest, 2)  # an edge that shakes changes the pixels beside it
    changed = [excess > EDGE * moving.contrast for excess in movers]
    in_place = sum(np.count_nonzero(each & at_rest) for each in changed) / sum(map(np.count_nonzero, changed))
    return moving.area < 0.5 * still.area or in_place > 0.5


def find_resting(
    view: Sided, sigma: float, noise: float, edge: float, count: int | None, is_cluttered: bool
) -> Resting | None:
    """None if nothing stands out, moving or still. ``is_cluttered`` is what a sharper look has shown."""
    still, excess = still_kind(view, sigma)
    movers = view.movers(sigma)
    moving = typical_kind(movers, noise)
    if moving is not None and still is not None and _are_fringes(movers, moving, excess > EDGE * still.contrast, still):
        away = ~widened(excess > EDGE * still.contrast, 2 + 0.5 * np.sqrt(still.area))
        moving = typical_kind([each * away for each in movers], noise)
        if moving is not None and (moving.number < 0.6 or moving.contrast < 0.35 * still.contrast):
            moving = None
    if (kind := moving or still) is None:
        return None

    threshold = edge * kind.contrast
    spots = Spots.above(excess, threshold)
    vacated = view.vacated(spots, sigma, threshold)
    is_vacated = vacated > VACATED
    is_strong = spots.peaks > _LIKE_A_MOVER * kind.contrast
    if moving is None:
        chosen = (is_vacated | ~spots.is_wall) & (spots.areas > 0.1 * kind.area)
    else:
        is_alike = ~spots.is_wall & is_strong & (spots.areas > 0.5 * kind.area)
        chosen = is_vacated & ~spots.is_wall & is_strong & (spots.areas > 0.25 * kind.area)
        # Two large animals at rest are not clutter. But all that is on the other side of the floor is.
        sleepers = np.sort(spots.areas[is_alike & ~is_vacated])[-2:].sum()
        opposite = Spots.above(excess_over(view.floor, view.median, sigma), threshold)
        clutter = spots.areas[~is_vacated & ~spots.is_wall].sum() - sleepers + opposite.areas[~opposite.is_wall].sum()
        is_cluttered |= bool(clutter > _CLUTTER * excess.size)
        if is_cluttered:
            chosen &= vacated > _WHOLLY_VACATED
        else:
            is_alike &= spots.peaks > _LIKE_A_MOVER * (still or moving).contrast
            unmoved = np.flatnonzero(is_alike & ~chosen & ~spots.on_border)
            wanted = len(unmoved) if count is None else max(0, round(count - kind.number - chosen.sum() + 0.3))
            chosen[unmoved[np.argsort(-spots.peaks[unmoved])][:wanted]] = True
    # With their faint rims, but not with a wall that one of them lies against.
    mask = widened(spots.mask(chosen), 2 + 0.15 * np.sqrt(kind.area)) & ~spots.mask(~chosen)
    return Resting(mask, int(chosen.sum()), kind, moving is not None, is_cluttered)
