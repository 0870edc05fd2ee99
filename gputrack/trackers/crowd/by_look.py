"""Objects that only their colour or texture sets apart. As in DGACM, an SVM scores pixels for a contour."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.region_layout import SceneTerm
from gputrack.frame import Frame
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.edges import gaussian_taps
from gputrack.ops.hashing import SAMPLE_MULTIPLE, HashedTables, make_grids
from gputrack.ops.resample import describe_view
from gputrack.trackers.crowd.finder import Foreground, Necks, PieceFinder
from gputrack.trackers.parts.scene import THRESHOLD, ZERO, Levels

_RED, _GREEN, _BLUE, _FLATNESS, _MEAN_RED, _MEAN_GREEN, _MEAN_BLUE, _MEAN_FLATNESS = range(8)
_OWN_FEATURES = 4
_GROUPS: list[dict[int, float]] = [
    {_RED: 24, _GREEN: 24, _BLUE: 24},
    {_MEAN_RED: 24, _MEAN_GREEN: 24, _MEAN_BLUE: 24, _MEAN_FLATNESS: 0.12},
    {_GREEN: 32, _MEAN_GREEN: 32, _FLATNESS: 0.3},
    {_MEAN_GREEN: 64, _MEAN_FLATNESS: 0.06},
]
_STEPS, _BATCH, _RATE = 40, 2048, 0.02
_EDGE_SCALE = 0.15  # levels are scaled by this before the edge indicator, so that noise is flat
_CUT_COST, _CONTOUR_STEPS = 2.0, 16


class LookFinder(PieceFinder):
    """``inside`` is a bool mask of the examples, ``near`` of what may be a part of them, and ``size`` their width."""

    def __init__(
        self,
        backend: Backend,
        arena: np.ndarray | None,
        frame: Frame,
        inside: np.ndarray,
        near: np.ndarray,
        size: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(backend, arena)
        self._size, self._levels = size, Levels.of([frame])
        height, width = frame.shape
        self._shape = -(-height // SAMPLE_MULTIPLE) * SAMPLE_MULTIPLE, width  # the SVM takes whole vectors
        view = describe_view(frame.pixels.shape, (0, 0, *self._shape[::-1]), self._shape, *self._levels.under(1.0))
        self._view, self._taps = backend.upload(view, view.dtype), backend.upload(gaussian_taps(0.6))
        terms = np.zeros(len(SceneTerm))
        terms[[SceneTerm.GAIN, SceneTerm.SIDE, SceneTerm.SCALE, SceneTerm.ZERO]] = 1, 1, 2 * (THRESHOLD - ZERO), ZERO
        self._terms, self._black = backend.upload(terms), backend.zeros((height, width, 1), np.uint8)
        self._svm = HashedTables(backend, make_grids(_GROUPS, rng))

        features = backend.download(self._features(backend.upload(frame.pixels, frame.pixel_type)))
        features = features[:, :height].reshape(len(features), -1)
        # The other objects are among the negatives, but they are outvoted there, since they are like the positives.
        positives, negatives = np.flatnonzero(inside), np.flatnonzero(~near if (~near).any() else ~inside)
        labels = backend.upload(np.repeat([1, -1], _BATCH // 2))
        for _ in range(_STEPS if len(negatives) else 0):
            picked = np.append(rng.choice(positives, _BATCH // 2), rng.choice(negatives, _BATCH // 2))
            self._svm.learn(backend.upload(features[:, picked]), labels, _RATE)

    def _features(self, pixels: Buffer) -> Buffer:
        backend = self._backend
        features = self._plane("features", (2 * _OWN_FEATURES, *self._shape), np.float32)
        dimmed = self._plane("dimmed", self._shape, np.float32)
        backend.resample.resample(pixels.reshape(-1), self._view, features[:_FLATNESS].reshape((1, _FLATNESS, -1)))
        backend.edges.luminance(features[_GREEN].reshape((*self._shape, 1)), _EDGE_SCALE, 0.0, dimmed)
        backend.edges.indicator(dimmed, self._taps, features[_FLATNESS])
        backend.blur.box(features[:_OWN_FEATURES], max(1, round(self._size / 8)), features[_OWN_FEATURES:])
        return features

    def _foreground(self, pixels: Buffer) -> Foreground:
        backend, (height, width) = self._backend, pixels.shape[:2]
        force, inside = (self._plane(name, self._shape, np.float32) for name in ("force", "inside"))
        costs, raw = self._plane("costs", (2, *self._shape), np.float32), self._plane("raw", (height, width))
        features = self._features(pixels)
        self._svm.score(features.reshape((len(features), -1)), force.reshape(-1))
        for axis in range(2):  # a cut is cheap along an edge
            backend.edges.luminance(features[_FLATNESS].reshape((*self._shape, 1)), _CUT_COST, 0.0, costs[axis])
        backend.contour.solve(force, costs, _CONTOUR_STEPS, *STEP_SIZES, inside)
        backend.scene.compare(inside[:height].reshape((height, width, 1)), self._black, self._terms, raw)
        return self._outlined(raw, 1.0, Necks.between(1.4 * self._size, are_round=False))
