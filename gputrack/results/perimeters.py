"""The lengths of borders with their pixel staircase taken out, by Douglas and Peucker's method."""

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel

_STAIRCASE = 1.0  # pixels by which a border may be straightened
_CLEARLY = 1 + 1e-12  # ties are common on a grid, and rounding must not decide them


@inline
def _farthest(ring: np.ndarray, first: int, last: int) -> tuple[int, float]:
    """Of the corners between two of a ring's, the one farthest from their chord, and its squared distance.

    Indices go on round the ring.
    """
    start, end = ring[first % len(ring)], ring[last % len(ring)]
    across, down = end[0] - start[0], end[1] - start[1]
    chord, farthest, most = across**2 + down**2, first, 0.0
    for index in range(first + 1, last):
        corner = ring[index % len(ring)]
        x, y = corner[0] - start[0], corner[1] - start[1]
        along = x * across + y * down
        if along <= 0:
            distance = float(x**2 + y**2)
        elif along >= chord:
            distance = float((x - across) ** 2 + (y - down) ** 2)
        else:
            distance = float(x * down - y * across) ** 2 / chord
        if distance > most * _CLEARLY:
            farthest, most = index, distance
    return farthest, most


@kernel
def smoothed_lengths(points: np.ndarray, stops: np.ndarray, pixel_width: float, pixel_height: float) -> np.ndarray:
    """Of each closed ring of ``(x, y)`` points. The rings lie end to end, and end at ``stops``."""
    lengths, waiting = np.zeros(len(stops)), np.empty(len(points) + 2, np.int64)
    for index in range(len(stops)):
        ring = points[stops[index - 1] if index else 0 : stops[index]]
        first = 0
        for _ in range(2):  # to start at one of the shape's tips
            first = _farthest(ring, first, first + len(ring))[0] % len(ring)
        waiting[0], depth = first + len(ring), 1
        while depth:  # ``waiting`` has the corners still to be reached, the nearest on top
            last = waiting[depth - 1]
            farthest, distance = _farthest(ring, first, last)
            if distance > _STAIRCASE**2 * _CLEARLY:
                waiting[depth], depth = farthest, depth + 1
            else:
                start, end = ring[first % len(ring)], ring[last % len(ring)]
                lengths[index] += np.hypot((end[0] - start[0]) * pixel_width, (end[1] - start[1]) * pixel_height)
                first, depth = last, depth - 1
    return lengths
