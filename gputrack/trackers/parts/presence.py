"""Deciding whether a box tracker still sees its target.

A target that changes its look loses score slowly, and one that is covered or cut away loses it at once. The functions
work on a ``Presence`` or, compiled by Numba, on a record with the same fields.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

_RECENT_PACE, _USUAL_PACE = 0.5, 0.04


class Thresholds(NamedTuple):
    """The score that is needed to keep a target, to regain it where it was last, and to take it up elsewhere."""

    keep: float
    regain: float
    """These two are shares of the recent score."""
    floor: float
    floor_elsewhere: float


@dataclass
class Presence:
    """Two running means of the score."""

    recent: float = 0.45
    usual: float = 0.7
    is_lost: bool = False


def accepts(presence: Any, thresholds: Thresholds, score: float, is_elsewhere: bool) -> bool:
    if is_elsewhere:
        return score >= max(thresholds.regain * max(presence.recent, presence.usual), thresholds.floor_elsewhere)
    share = thresholds.regain if presence.is_lost else thresholds.keep
    return score >= max(share * presence.recent, thresholds.floor)


def end_frame(presence: Any, is_found: bool, score: float) -> None:
    presence.is_lost = not is_found
    if is_found:
        presence.recent += _RECENT_PACE * (score - presence.recent)
        presence.usual += _USUAL_PACE * (score - presence.usual)
