"""The minimum barrier distance: how much the colour must vary along any path from outside a box to a pixel.

Background inside a box is mostly continuous with what lies round it, and the object is not.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, loop

_UNREACHED = f32(1e6)


@inline
def _try_path(
    colours: np.ndarray, lowest: np.ndarray, highest: np.ndarray, barriers: np.ndarray, source: tuple, pixel: tuple
) -> None:
    """Extend the best path to ``source`` by one step, if that beats the pixel's own."""
    if barriers[source] >= barriers[pixel]:
        return
    colour, low, high, barrier = colours[pixel], lowest[source], highest[source], f32(0)
    for channel in range(len(colour)):
        barrier += max(high[channel], colour[channel]) - min(low[channel], colour[channel])
    if barrier < barriers[pixel]:
        barriers[pixel] = barrier
        for channel in range(len(colour)):
            lowest[pixel][channel] = min(low[channel], colour[channel])
            highest[pixel][channel] = max(high[channel], colour[channel])


@loop
def _sweep(colours: np.ndarray, lowest: np.ndarray, highest: np.ndarray, barriers: np.ndarray, step: int) -> None:
    """From the top left if ``step`` is 1, and from the bottom right if it is −1."""
    height, width = barriers.shape
    for row in range(height):
        y = row if step > 0 else height - 1 - row
        for column in range(width):
            x = column if step > 0 else width - 1 - column
            if row:
                _try_path(colours, lowest, highest, barriers, (y - step, x), (y, x))
            if column:
                _try_path(colours, lowest, highest, barriers, (y, x - step), (y, x))


def barrier_distance(colours: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """By raster sweeps over ``(H, W, channels)``. It is 0 everywhere if nothing lies outside."""
    lowest, highest = colours.copy(), colours.copy()
    barriers = np.where(inside, _UNREACHED, f32(0))
    for step in (1, -1, 1, -1):
        _sweep(colours, lowest, highest, barriers, step)
    return np.where(barriers < _UNREACHED, barriers, f32(0))
