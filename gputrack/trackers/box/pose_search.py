"""A coarse-to-fine search over poses, from a frame's pixels to the best pose in one recorded graph."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.layouts import (
    CHROMA_CHANNEL,
    COLOUR_CODES,
    CUE_CHANNELS,
    GREY_CHANNEL,
    ODDS_CHANNEL,
    POSE_LENGTH,
    STANCE_LENGTH,
)
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.ops.resample import VIEW_LENGTH
from gputrack.trackers.parts.crop import Crop

CELLS = 20
"""Cue map cells in one target size, which is the square root of the box's area."""
CONTEXT = 1.8
"""The patch's sides over the box's."""
PATCH_POINTS, WINDOW_POWER = 18, 1.2
REACH = 1.1
"""How far the search goes, in target sizes."""
COARSE, SPREAD = 200, 0.5
PARENTS, CHILDREN, SHIFTS = 6, 48, (0.05, 0.012)
STEPS = (0.025, 0.085, 0.008)
"""The deviations of log scale, angle and log aspect between generations."""
AVERAGED = 3
PRIORS = (0.13, 0.13, 0.0, 0.0, 0.0)
CUES = (
    (0, ODDS_CHANNEL, 1, 1e-4, 0.8),
    (ODDS_CHANNEL, GREY_CHANNEL, 1, 0.05, 0.5),
    (GREY_CHANNEL, CHROMA_CHANNEL, 1, 1e-5, 0.4),
    (CHROMA_CHANNEL, CUE_CHANNELS, 0, 1e-3, 0.5),
)
MAX_ELONGATION = 8.0
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Stance(NamedTuple):
    """A rotated box about ``(x, y)``, in box coordinates."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    def moved(self, pose: np.ndarray) -> "Stance":
        x, y, scale, turn, aspect = pose[:5].tolist()
        width, height = self.width * math.exp(scale + aspect), self.height * math.exp(scale - aspect)
        return Stance(self.x + x * self.size, self.y + y * self.size, width, height, self.angle + turn)


def spiral(radii: np.ndarray, phase: float) -> np.ndarray:
    """Poses at these distances, spread evenly around the origin."""
    poses, directions = np.zeros((len(radii), POSE_LENGTH), np.float32), _GOLDEN_ANGLE * np.arange(len(radii)) + phase
    poses[:, 0], poses[:, 1] = radii * np.cos(directions), radii * np.sin(directions)
    return poses


def _grid(stretch: float) -> np.ndarray:
    sides = (round(PATCH_POINTS * stretch), round(PATCH_POINTS / stretch))
    points = np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in sides))).reshape(2, -1)
    window = np.cos(np.pi * points).prod(0) ** WINDOW_POWER
    # The corners weigh next to nothing. Dropping them leaves whole vectors of points.
    kept = np.sort(np.argsort(-window.round(9), kind="stable")[: round(0.8 * PATCH_POINTS**2 / 32) * 32])
    return np.vstack([points[:, kept], window[kept] / np.linalg.norm(window[kept])])


def _steps(rng: np.random.Generator, shift: float) -> np.ndarray:
    """Each parent stays, and takes steps in opposite pairs, so that the search has no drift of its own."""
    half = rng.normal(size=(CHILDREN // 2, 5))
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = math.sqrt(len(half)) * left @ right * (shift, shift, *STEPS)
    return np.vstack([np.zeros((PARENTS, 5)), half, -half])


class PoseSearch:
    """Cue maps around a stance, and the poses and descriptions of patches in them."""

    def __init__(self, backend: Backend, frame: Frame, stance: Stance, rng: np.random.Generator) -> None:
        self._backend, self._crop = backend, Crop(backend, frame)
        stretch = math.sqrt(min(max(stance.width / stance.height, 1 / MAX_ELONGATION), MAX_ELONGATION))
        height, width = (round(CELLS * (CONTEXT * side + 2 * REACH)) for side in (1 / stretch, stretch))
        self._planes = backend.empty((3, 2 * height + 6, 2 * width + 6))
        self._cells = backend.empty((CUE_CHANNELS, height + 2, width + 2))
        self._maps = backend.empty((height, width, CUE_CHANNELS))
        self._colours = backend.zeros((3, COLOUR_CODES))
        self._settings = backend.empty(VIEW_LENGTH + 4 + STANCE_LENGTH)
        grid = backend.upload(_grid(stretch))
        self._patches = self._maps, self._settings[VIEW_LENGTH + 4 :], grid, backend.upload(CUES)
        self.dimension = grid.shape[1] * CUE_CHANNELS

        share = np.arange(COARSE) / COARSE * (1 - math.exp(-0.5 * (REACH / SPREAD) ** 2))
        coarse = spiral(SPREAD * np.sqrt(-2 * np.log(1 - share)), rng.uniform(0, 2 * math.pi))
        self._steps = [backend.upload(_steps(rng, shift)) for shift in SHIFTS]
        self._poses = backend.upload(np.vstack([coarse, np.zeros((len(SHIFTS) * (PARENTS + CHILDREN), POSE_LENGTH))]))

    def record(self, weights: Buffer) -> Callable[[], None]:
        """The search for the filter in ``weights``, to pass to ``look``."""
        backend, view, axes = self._backend, self._settings[:VIEW_LENGTH], self._settings[VIEW_LENGTH : VIEW_LENGTH + 4]
        size, coarse = PARENTS + CHILDREN, self._poses[:COARSE]
        generations = [self._poses[first : first + size] for first in range(COARSE, len(self._poses), size)]

        def search() -> None:
            backend.resample.resample(self._crop.pixels, view, self._planes)
            backend.cues.oriented_cues(self._planes, axes, self._colours[2], self._cells, self._maps)
            backend.warp.respond(*self._patches, weights, poses := coarse)
            for steps, children in zip(self._steps, generations, strict=True):
                backend.warp.breed(poses, PARENTS, steps, children)
                backend.warp.respond(*self._patches, weights, poses := children)

        return backend.record(search)

    def look(self, frame: Frame, stance: Stance, search: Callable[[], None]) -> tuple[np.ndarray, np.ndarray]:
        """Search around ``stance``. Returns the best pose and the coarse poses, with their merits."""
        size, cos, sin = stance.size, math.cos(stance.angle), math.sin(stance.angle)
        width, height = CONTEXT * stance.width, CONTEXT * stance.height
        (rows, columns, _), shape = self._maps.shape, (self._planes.shape[1], self._planes.shape[2])
        cell_x = (math.hypot(cos * width, sin * height) + 2 * REACH * size) / columns
        cell_y = (math.hypot(sin * width, cos * height) + 2 * REACH * size) / rows
        span_x, span_y = cell_x * shape[1] / 2, cell_y * shape[0] / 2
        box = stance.x - span_x / 2, stance.y - span_y / 2, span_x, span_y
        self._crop.load(frame, Region.around(box, frame.shape, 1))
        unit_x, unit_y = size / cell_x, size / cell_y
        axes = (value / CELLS for value in (cos * unit_x, sin * unit_y, -sin * unit_x, cos * unit_y))
        settings = *self._crop.view(box, shape), *axes, unit_x, unit_y, width / size, height / size, stance.angle
        self._backend.write(self._settings, np.array((*settings, *PRIORS), np.float32))
        search()
        poses = self._backend.download(self._poses)
        last = poses[-PARENTS - CHILDREN :]
        return last[last[:, 5].argsort(kind="stable")[-AVERAGED:]].sum(0) / AVERAGED, poses[:COARSE]

    def learn_colours(self, pose: Buffer, rate: float) -> None:
        """Learn which colours belong to the target, at a pose around the stance of the last ``look``."""
        self._backend.cues.learn_colours(*self._patches[:2], pose, CONTEXT, rate, self._colours)

    def describe(self, poses: Buffer, rows: Buffer) -> None:
        """Describe patches around the stance of the last ``look``."""
        self._backend.warp.describe(*self._patches, poses, rows)
