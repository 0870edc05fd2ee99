"""Area resampling of interleaved pixels to float planes, rows first and then columns."""

import math

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel


@inline
def _overlap(index: int, low: float, span: float) -> np.float32:
    return f32(max(min(index + 1, low + span) - max(index, low), 0.0) / span)


@kernel
def resample(source: np.ndarray, view: np.ndarray, planes: np.ndarray) -> None:
    """``source`` is flat and ``planes`` is ``(1|3, h, w)``; ``ops.resample.describe_view`` makes ``view``."""
    source_width, source_height, channels = int(view[0]), int(view[1]), int(view[2])
    span_x, span_y, gain, offset = max(view[5], 1.0), max(view[6], 1.0), view[7], view[8]
    count, height, width = planes.shape
    taps = math.ceil(span_x) + 1
    starts, weights = np.empty((width, taps), np.uint32), np.empty((width, taps), f32)
    for x in range(width):
        left = view[3] + (x + 0.5) * view[5] - 0.5 * span_x
        for tap in range(taps):
            column = math.floor(left) + tap
            starts[x, tap] = min(max(column, 0), source_width - 1) * channels
            weights[x, tap] = _overlap(column, left, span_x) * gain

    first, last = int(starts[0, 0]), int(starts[width - 1, taps - 1]) + channels
    line = np.empty(source_width * channels, f32)
    needed = line[first:last]
    green, blue = np.uint32(min(1, channels - 1)), np.uint32(min(2, channels - 1))
    for y in range(height):
        top = view[4] + (y + 0.5) * view[6] - 0.5 * span_y
        for i in range(needed.size):
            needed[i] = 0
        for row in range(math.floor(top), math.ceil(top + span_y)):
            pixels = source[min(max(row, 0), source_height - 1) * source_width * channels + first :]
            weight = _overlap(row, top, span_y)
            for i in range(needed.size):
                needed[i] += weight * f32(pixels[i])
        for x in range(width):
            r = g = b = offset
            for tap in range(taps):
                start, weight = starts[x, tap], weights[x, tap]
                r += weight * line[start]
                g += weight * line[start + green]
                b += weight * line[start + blue]
            planes[0, y, x] = r
            if count == 3:
                planes[1, y, x], planes[2, y, x] = g, b
