"""Square blocks on a regular grid, over an image of colour codes ``(H, W, 1)``."""

import numpy as np

from gputrack.backends.cpu.jit import f32, kernel, loop


@loop
def describe(codes: np.ndarray, size: int, stride: int, histograms: np.ndarray) -> None:
    """``histograms`` is ``(rows, columns, bins)``."""
    share = f32(1 / size**2)
    for row in range(histograms.shape[0]):
        for column in range(histograms.shape[1]):
            histogram = histograms[row, column]
            for b in range(histogram.size):
                histogram[b] = 0
            for y in range(row * stride, row * stride + size):
                line = codes[y, column * stride :]
                for x in range(size):
                    histogram[line[x, 0]] += share


@kernel
def score(codes: np.ndarray, size: int, stride: int, weights: np.ndarray, scores: np.ndarray) -> None:
    """A linear model of each block's histogram, with the bias last: the block's mean of its pixels' weights."""
    height, width, _ = codes.shape
    pixels, sums = np.empty((size, width), f32), np.empty(width, f32)
    share, bias = f32(1 / size**2), weights[-1]
    for y in range(min(height, (len(scores) - 1) * stride + size)):
        line = pixels[y % size]
        for x in range(width):
            line[x] = weights[codes[y, x, 0]]
        if y + 1 < size or (y + 1 - size) % stride:
            continue
        for x in range(width):
            sums[x] = 0
        for k in range(size):
            for x in range(width):
                sums[x] += pixels[k, x]
        for column in range(scores.shape[1]):
            total = f32(0)
            for value in sums[column * stride : column * stride + size]:
                total += value
            scores[(y + 1 - size) // stride, column] = total * share + bias


@kernel
def paint(scores: np.ndarray, size: int, stride: int, mask: np.ndarray) -> None:
    """255 where the block with the nearest centre scores above 0, and 0 elsewhere."""
    columns = np.empty(mask.shape[1], np.uint32)
    for x in range(columns.size):
        columns[x] = min(max((2 * x + stride - size + 1) // (2 * stride), 0), scores.shape[1] - 1)
    for y in range(mask.shape[0]):
        line = scores[min(max((2 * y + stride - size + 1) // (2 * stride), 0), scores.shape[0] - 1)]
        for x in range(columns.size):
            mask[y, x] = 255 if line[columns[x]] > 0 else 0
