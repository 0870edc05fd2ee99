"""Loops over the rows of pixels that a frame's objects cover."""

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.backends.planes import HALF_COVERED

RUN = np.dtype([(name, np.int32) for name in ("owner", "row", "start", "stop")])
"""Pixels ``start`` to ``stop - 1`` of a row of the frame. ``owner`` is the object's place among the frame's."""
MOMENTS = np.dtype([(name, np.float64) for name in ("area", "x", "y", "xx", "xy", "yy")])
"""The pixel count, the sums of the coordinates, and the second moments about the centroid times the area squared."""


@kernel
def decode(regions: np.ndarray, spans: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The runs of ``PackedEstimates``, object by object."""
    most = (spans[:, 1] - spans[:, 0]).sum() + (regions[:, 3] - regions[:, 1]).sum()
    runs, count = np.empty(most, RUN), 0
    for owner in range(len(regions)):
        left, row, right = regions[owner, 0], regions[owner, 1], regions[owner, 2]
        column, is_open = left, False
        for index in range(spans[owner, 0], spans[owner, 1]):
            remaining, is_covered = lengths[index], values[index] > HALF_COVERED
            while remaining > 0:
                step = min(remaining, right - column)
                if is_covered and not is_open:
                    run = runs[count]
                    run["owner"], run["row"], run["start"] = owner, row, column
                    count += 1
                column, remaining, is_open = column + step, remaining - step, is_covered
                if is_covered:
                    runs[count - 1]["stop"] = column
                if column == right:
                    row, column, is_open = row + 1, left, False
    return runs[:count]


@kernel
def find_moments(runs: np.ndarray, moments: np.ndarray) -> None:
    """``moments`` start as zeros."""
    for run in runs:
        sums, length = moments[run["owner"]], run["stop"] - run["start"]
        sums["area"] += length
        sums["x"] += length * (run["start"] + run["stop"] - 1) / 2
        sums["y"] += length * run["row"]
    for run in runs:
        sums, length = moments[run["owner"]], run["stop"] - run["start"]
        # Times the area, so that they are exact and a symmetric shape has no orientation by rounding.
        across = (run["start"] + run["stop"] - 1) / 2 * sums["area"] - sums["x"]
        down = run["row"] * sums["area"] - sums["y"]
        sums["xx"] += length * (across**2 + (length**2 - 1) * sums["area"] ** 2 / 12)
        sums["xy"] += length * across * down
        sums["yy"] += length * down**2


@kernel
def add_pixels(runs: np.ndarray, pixels: np.ndarray, sums: np.ndarray) -> None:
    """Add each object's ``(H, W, C)`` pixels to its row of ``sums``."""
    for run in runs:
        for channel in range(pixels.shape[2]):
            line, total = pixels[run["row"], run["start"] : run["stop"], channel], 0.0
            for value in line:
                total += value
            sums[run["owner"], channel] += total


@kernel
def paint(runs: np.ndarray, values: np.ndarray, shifts: np.ndarray, image: np.ndarray) -> None:
    """Fill each object, moved by its ``(x, y)`` shift, with its value. Where objects overlap, the first shows."""
    for run in runs[::-1]:
        right, down = shifts[run["owner"], 0], shifts[run["owner"], 1]
        image[run["row"] + down, run["start"] + right : run["stop"] + right] = values[run["owner"]]
