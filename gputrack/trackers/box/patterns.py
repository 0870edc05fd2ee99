"""An object's fixed patterns: the shape of its cue maps, the points of its patch, and the poses that are tried."""

import math

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from gputrack.backends.layouts import BLUE_CHANNEL, GREY_CHANNEL, ODDS_CHANNEL, RED_CHANNEL
from gputrack.backends.records import CUE, POSE
from gputrack.geometry import Shape

CELLS = 20
"""Cue map cells in one target size, which is the square root of the box's area."""
CONTEXT = 1.8
"""The patch's sides over the box's."""
REACH = 1.1
"""How far the search goes, in target sizes."""
MOST_STRETCH = math.sqrt(8)
"""The square root of the most that maps and patches follow a box's aspect."""
PATCH_POINTS, WINDOW_POWER = 18, 1.2
POINTS = round(0.8 * PATCH_POINTS**2 / 32) * 32
"""A patch's corners weigh next to nothing. Dropping them leaves whole vectors of points."""
COARSE, SPREAD = 200, 0.5
PARENTS, CHILDREN = 6, 48
GENERATION = PARENTS + CHILDREN
FIRST_SHIFT, SECOND_SHIFT = 0.05, 0.012
STEPS = (0.025, 0.085, 0.008)
"""The deviations of log scale, angle and log aspect between generations."""
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
CUES = np.array(
    [
        (0, ODDS_CHANNEL, True, 1e-4, 0.8),
        (ODDS_CHANNEL, GREY_CHANNEL, True, 0.05, 0.5),
        (GREY_CHANNEL, RED_CHANNEL, True, 1e-5, 0.4),
        (RED_CHANNEL, BLUE_CHANNEL + 1, False, 1e-3, 0.5),
    ],
    CUE,
)


def stretch_of(width: float, height: float) -> float:
    return min(max(math.sqrt(width / height), 1 / MOST_STRETCH), MOST_STRETCH)


def maps_shape(stretch: float) -> Shape:
    return round(CELLS * (CONTEXT / stretch + 2 * REACH)), round(CELLS * (CONTEXT * stretch + 2 * REACH))


def patch_grid(stretch: float) -> np.ndarray:
    sides = (round(PATCH_POINTS * stretch), round(PATCH_POINTS / stretch))
    points = np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in sides))).reshape(2, -1)
    window = np.cos(np.pi * points).prod(0) ** WINDOW_POWER
    kept = np.sort(np.argsort(-window.round(9), kind="stable")[:POINTS])
    return np.vstack([points[:, kept], window[kept] / np.linalg.norm(window[kept])])


def coarse_poses(rng: np.random.Generator) -> np.ndarray:
    """A spiral that thins out like a Gaussian."""
    share = np.arange(COARSE) / COARSE * (1 - math.exp(-0.5 * (REACH / SPREAD) ** 2))
    radii, directions = SPREAD * np.sqrt(-2 * np.log(1 - share)), GOLDEN_ANGLE * np.arange(COARSE)
    directions += rng.uniform(0, 2 * math.pi)
    poses = np.zeros(COARSE, POSE)
    poses["x"], poses["y"] = radii * np.cos(directions), radii * np.sin(directions)
    return poses


def steps(rng: np.random.Generator, shift: float) -> np.ndarray:
    """Each parent stays, and takes steps in opposite pairs, so that the search has no drift of its own."""
    left, _, right = np.linalg.svd(rng.normal(size=(CHILDREN // 2, 5)), full_matrices=False)
    half = math.sqrt(CHILDREN // 2) * left @ right * (shift, shift, *STEPS)
    return unstructured_to_structured(np.pad(np.vstack([half, -half]), ((PARENTS, 0), (0, 1))), POSE)
