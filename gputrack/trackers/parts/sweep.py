"""Where a box tracker looks for a lost target."""

import math

from gputrack.geometry import Shape


class Sweep:
    """Rings of places about ``(x, y)``, ``pitch`` apart.

    A target mostly returns nearby, so each lap starts at the innermost ring again and goes twice as far.
    """

    def __init__(self, x: float, y: float, pitch: float, shape: Shape) -> None:
        self._x, self._y, self._pitch, (self._height, self._width) = x, y, pitch, shape
        farthest = math.hypot(max(x, self._width - x), max(y, self._height - y))
        self._last_ring = max(math.ceil(farthest / pitch), 1)
        self._lap, self._rings, self._ring, self._step = 0, 2, 1, 0

    def next_place(self) -> tuple[float, float]:
        while True:
            ring, rim = self._ring, self._pitch / 2
            direction = 2 * math.pi * self._step / (6 * ring) + self._lap
            x = self._x + ring * self._pitch * math.cos(direction)
            y = self._y + ring * self._pitch * math.sin(direction)
            self._move_on()
            if ring == 1 or (-rim < x < self._width + rim and -rim < y < self._height + rim):
                return min(max(x, 0), self._width), min(max(y, 0), self._height)

    def _move_on(self) -> None:
        self._step += 1
        if self._step == 6 * self._ring:
            self._ring, self._step = self._ring + 1, 0
        if self._ring > self._rings:
            self._lap, self._ring, self._rings = self._lap + 1, 1, min(2 * self._rings, self._last_ring)
