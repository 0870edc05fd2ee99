"""Geometry of records that have a centre ``x, y`` and a covariance ``xx, xy, yy``."""

import math

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel

RIM = 4.0
"""The squared Mahalanobis distance of a filled ellipse's edge."""


@inline
def variances(body: np.void) -> tuple[float, float]:
    """Along the major axis and the minor."""
    mean, half_gap = (body["xx"] + body["yy"]) / 2, math.sqrt(((body["xx"] - body["yy"]) / 2) ** 2 + body["xy"] ** 2)
    return mean + half_gap, max(mean - half_gap, 1 / 12)


@inline
def length(body: np.void) -> float:
    return 4 * math.sqrt(variances(body)[0])


@inline
def direction(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The unit vector along the major axis."""
    along = (xx - yy) / 2 + math.sqrt(((xx - yy) / 2) ** 2 + xy**2)
    norm = math.sqrt(along**2 + xy**2)
    return (along / norm, xy / norm) if norm > 1e-9 else (0.0, 1.0)


@inline
def turn_to(body: np.void, cos: float, sin: float, major: float, minor: float) -> None:
    body["xx"] = major * cos * cos + minor * sin * sin
    body["xy"] = (major - minor) * cos * sin
    body["yy"] = major * sin * sin + minor * cos * cos


@inline
def determinant(body: np.void) -> float:
    return body["xx"] * body["yy"] - body["xy"] ** 2


@inline
def depth(body: np.void, x: float, y: float) -> float:
    """The squared Mahalanobis distance of a point."""
    right, down = x - body["x"], y - body["y"]
    return (body["yy"] * right**2 - 2 * body["xy"] * right * down + body["xx"] * down**2) / determinant(body)


@inline
def unlikeness(a: np.void, b: np.void) -> float:
    """How much two shapes differ in direction and elongation, whatever their sizes: 0 if they do not."""
    mixed = a["xx"] * b["yy"] + a["yy"] * b["xx"] - 2 * a["xy"] * b["xy"]
    return math.log(0.5 + mixed / (4 * math.sqrt(determinant(a) * determinant(b))))


@inline
def squared_distance(a: np.void, b: np.void) -> float:
    return (a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2


@kernel
def near_pairs(first: np.ndarray, reaches: np.ndarray, second: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """Rows of ``(i, j)``, by rising i, where the centres are within ``reaches[i] + extents[j]``.

    Each of ``second`` is entered in every cell of a grid that its extent covers, so the cost follows the pairs.
    """
    pairs, count = np.empty((8 * len(first) + 16, 2), np.int64), 0
    if not len(first) or not len(second):
        return pairs[:0]
    left, top = second["x"].min(), second["y"].min()
    width, height = second["x"].max() - left + 1, second["y"].max() - top + 1
    cell = max(1.5 * reaches.mean(), math.sqrt(width * height / len(second)), 1.0)
    columns, rows = int(width / cell) + 1, int(height / cell) + 1

    def cells(centre: float, reach: float, limit: int) -> range:
        low, high = int((centre - reach) / cell), int((centre + reach) / cell)
        return range(min(max(low, 0), limit - 1), min(max(high, 0), limit - 1) + 1)

    entries = 0
    for j in range(len(second)):
        across, down = cells(second[j]["x"] - left, extents[j], columns), cells(second[j]["y"] - top, extents[j], rows)
        entries += len(across) * len(down)
    heads, items, links = np.full((rows, columns), -1), np.empty(entries, np.int64), np.empty(entries, np.int64)
    for j in range(len(second)):
        for row in cells(second[j]["y"] - top, extents[j], rows):
            for column in cells(second[j]["x"] - left, extents[j], columns):
                entries -= 1
                items[entries], links[entries], heads[row, column] = j, heads[row, column], entries

    met = np.full(len(second), -1)
    for i in range(len(first)):
        if count + len(second) > len(pairs):
            pairs = np.concatenate((pairs, np.empty((len(pairs) + len(second), 2), np.int64)))
        for row in cells(first[i]["y"] - top, reaches[i], rows):
            for column in cells(first[i]["x"] - left, reaches[i], columns):
                entry = heads[row, column]
                while entry >= 0:
                    j, entry = items[entry], links[entry]
                    if met[j] != i and squared_distance(first[i], second[j]) <= (reaches[i] + extents[j]) ** 2:
                        pairs[count, 0], pairs[count, 1], met[j] = i, j, i
                        count += 1
    return pairs[:count]


@kernel
def lengths(bodies: np.ndarray) -> np.ndarray:
    return np.array([length(body) for body in bodies], np.float64)


@kernel
def at_border(bodies: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Which are within half of their length of the frame's border."""
    (height, width), result = shape, np.empty(len(bodies), np.bool_)
    for row, body in enumerate(bodies):
        result[row] = min(body["x"], body["y"], width - 1 - body["x"], height - 1 - body["y"]) < 0.5 * length(body)
    return result
