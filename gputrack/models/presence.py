"""Deciding whether a box tracker still sees its target, and where to look when it does not."""

import math

from gputrack.geometry import Shape

_PACE = 0.05
"""How fast the usual score follows the scores."""


class Presence:
    """Compares scores with the target's usual one. Regaining a target takes a higher share of it than keeping it."""

    def __init__(self, keep: float, regain: float, usual: float) -> None:
        self._keep, self._regain, self.usual = keep, regain, usual
        self.frames_lost, self._visited = 0, 0

    def accepts(self, score: float, *, elsewhere: bool = False) -> bool:
        return score >= self.usual * (self._regain if elsewhere or self.frames_lost else self._keep)

    def record(self, score: float | None) -> None:
        """End a frame with its score, or with None if the target was lost."""
        if score is None:
            self.frames_lost += 1
        else:
            self.usual += _PACE * (score - self.usual)
            self.frames_lost = self._visited = 0

    def places(self, x: float, y: float, pitch: float, shape: Shape, count: int) -> list[tuple[float, float]]:
        """The next points of a spiral from ``(x, y)``, about ``pitch`` apart, which covers the frame and starts again."""
        height, width = shape
        farthest = math.hypot(max(x, width - x), max(y, height - y))
        places: list[tuple[float, float]] = []
        for _ in range(64 * count):
            self._visited += 1
            radius, direction = pitch * math.sqrt((self._visited + 1) / math.pi), self._visited * 2.399963
            place = x + radius * math.cos(direction), y + radius * math.sin(direction)
            if radius > farthest + pitch:
                self._visited = 0
                break
            if -pitch / 2 < place[0] < width + pitch / 2 and -pitch / 2 < place[1] < height + pitch / 2:
                places.append(place)
            if len(places) == count:
                break
        return places
