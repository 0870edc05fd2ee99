"""Deciding whether a box tracker still sees its target, and where to look when it does not."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from gputrack.geometry import Shape

_RECENT_PACE, _USUAL_PACE = 0.5, 0.04
"""How fast two running means follow the scores."""


class Thresholds(NamedTuple):
    """The score that is needed to keep a target, to regain it where it was last, and to take it up elsewhere."""

    keep: float
    regain: float
    """These two are shares of the recent score."""
    floor: float
    floor_elsewhere: float


class Presence:
    """A target that changes its look loses score slowly, and one that is covered or cut away loses it at once."""

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds, self.recent, self.usual = thresholds, 0.45, 0.7
        self.lost = False
        self._sweep: Iterator[tuple[float, float]] | None = None

    def accepts(self, score: float, *, elsewhere: bool = False) -> bool:
        keep, regain, floor, floor_elsewhere = self._thresholds
        if elsewhere:
            return score >= max(regain * max(self.recent, self.usual), floor_elsewhere)
        return score >= max((regain if self.lost else keep) * self.recent, floor)

    def record(self, score: float | None) -> None:
        """End a frame with its score, or with None if the target was lost."""
        self.lost = score is None
        if score is not None:
            self.recent += _RECENT_PACE * (score - self.recent)
            self.usual += _USUAL_PACE * (score - self.usual)
            self._sweep = None

    def places(self, x: float, y: float, pitch: float, shape: Shape, count: int) -> list[tuple[float, float]]:
        """The next points of a search of the frame from ``(x, y)``, about ``pitch`` apart."""
        if self._sweep is None:
            self._sweep = _sweep(x, y, pitch, shape)
        return list(itertools.islice(self._sweep, count))


def _sweep(x: float, y: float, pitch: float, shape: Shape) -> Iterator[tuple[float, float]]:
    """Rings about the point. A target mostly returns nearby, so each pass starts there again and goes twice as far."""
    height, width = shape
    rings, last_ring = 2, math.ceil(math.hypot(max(x, width - x), max(y, height - y)) / pitch)
    for lap in itertools.count():
        for ring in range(1, rings + 1):
            for step in range(6 * ring):
                direction = 2 * math.pi * step / (6 * ring) + lap
                across, down = x + ring * pitch * math.cos(direction), y + ring * pitch * math.sin(direction)
                if ring == 1 or (-pitch / 2 < across < width + pitch / 2 and -pitch / 2 < down < height + pitch / 2):
                    yield min(max(across, 0), width), min(max(down, 0), height)
        rings = min(2 * rings, max(last_ring, 1))
