"""The edge indicator g, and the weights that the DGACM paper builds from it."""

import cv2
import numpy as np

from gputrack.backends.cpu.jit import f32, loop


@loop
def luminance(pixels: np.ndarray, gain: float, offset: float, grey: np.ndarray) -> None:
    source, target, scale, shift = pixels.reshape(-1), grey.reshape(-1), f32(gain), f32(offset)
    if pixels.shape[2] == 3:
        for i in range(target.size):
            red, green, blue = f32(source[3 * i]), f32(source[3 * i + 1]), f32(source[3 * i + 2])
            target[i] = (f32(0.299) * red + f32(0.587) * green + f32(0.114) * blue) * scale + shift
    else:
        for i in range(target.size):
            target[i] = f32(source[i]) * scale + shift


@loop
def _stopping_function(smooth: np.ndarray, g: np.ndarray) -> None:
    height, width = g.shape
    for y in range(height):
        inner = 0 < y < height - 1  # a mirrored border has no gradient across it
        above, row, below, out = smooth[y - inner], smooth[y], smooth[y + inner], g[y]
        for x in range(width - 2):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            out[x + 1] = f32(4) / (f32(4) + dx * dx + dy * dy)
        for x in (0, width - 1):
            out[x] = f32(4) / (f32(4) + (below[x] - above[x]) ** 2)


def indicator(grey: np.ndarray, taps: np.ndarray, g: np.ndarray) -> None:
    _stopping_function(cv2.sepFilter2D(grey, -1, taps, taps), g)


@loop
def paper_weights(
    g: np.ndarray,
    g_classified: np.ndarray,
    classified: np.ndarray,
    opened: np.ndarray,
    alpha: float,
    beta: float,
    balloon: float,
    fields: np.ndarray,
) -> None:
    """``fields`` receives the first φ, the edge weight (Eq. 7, 9 and 16) and the area weight."""
    for y in range(g.shape[0]):
        for x in range(g.shape[1]):
            g_opened = g[y, x] if opened[y, x] else f32(1)
            g_region = g_classified[y, x] + (g[y, x] - f32(1) if classified[y, x] else f32(0))
            fields[0, y, x] = f32(-2) if opened[y, x] else f32(2)
            fields[1, y, x] = f32(alpha) * g_opened + f32(beta) * max(g_region, f32(0))
            fields[2, y, x] = f32(balloon) * g[y, x]
