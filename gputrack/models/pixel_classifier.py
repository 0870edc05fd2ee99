"""The default mask tracker's appearance model: a quick and a slow hashed SVM, anchored by replaying a trusted frame."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.models.tuning import T
from gputrack.models.window import MOST_PIXELS
from gputrack.ops.hashing import GRIDS_PER_GROUP, HashedTables, make_grids

FEATURES = 12
"""Planes: luma and two chromas; gradient size; the means of those four; orientation (2); position (2).

Grey footage has no chroma, so its planes 5 and 6 hold wider means of luma and of gradient size.
"""
_LASTING_GROUPS = 3  # the slow SVM sees no position, which a turning target would outdate
_FIRST_STEPS = 30


def colour_cells(size: float, is_grey: bool) -> dict[int, float]:
    size *= T.cs * (T.gcs if is_grey else 1)
    return {0: size, 4: size / T.g4, 7: size / T.g7} if is_grey else {0: size, 1: size / T.chroma, 2: size / T.chroma}


def position_cells(size: float) -> dict[int, float]:
    return {10: size * T.ps, 11: size * T.ps}


def _mean_cells(size: float, texture: float, is_grey: bool) -> dict[int, float]:
    size *= T.cs * (T.gcs if is_grey else 1)
    others = {5: size / T.g5, 6: size / T.g6} if is_grey else {5: size / T.chroma, 6: size / T.chroma}
    return {4: size, **others, 7: texture * T.ts}


class PixelClassifier:
    def __init__(self, backend: Backend, rng: np.random.Generator, is_grey: bool) -> None:
        groups = [
            colour_cells(T.c1, is_grey),
            _mean_cells(T.c2, 0.7, is_grey),
            _mean_cells(T.c3, 1.05, is_grey) | {8: 0.5, 9: 0.5},
            colour_cells(T.c4, is_grey) | position_cells(T.x1 * (T.gps if is_grey else 1)),
            colour_cells(T.c5, is_grey) | position_cells(T.x2 * (T.gps if is_grey else 1)),
            _mean_cells(T.c6, 1.05, is_grey) | position_cells(T.x3 * (T.gps if is_grey else 1)),
        ]
        grids = make_grids(groups, rng)
        self._backend, self._rng = backend, rng
        self._recent, self._lasting = (
            HashedTables(backend, grids),
            HashedTables(backend, grids[: _LASTING_GROUPS * GRIDS_PER_GROUP]),
        )
        self._memory = backend.empty((FEATURES, MOST_PIXELS // 2)), backend.empty(MOST_PIXELS // 2)
        self._fresh = backend.empty((FEATURES, T.nn)), backend.empty(T.nn)
        self._replayed = backend.empty((FEATURES, T.nr)), backend.empty(T.nr)

    def score(self, features: Buffer, scores: Buffer) -> None:
        self._recent.score(features, scores[0])
        self._lasting.score(features, scores[1])

    def anchor(self, features: Buffer, labels: Buffer, forget: bool) -> None:
        """Learn a trusted frame well, and replay it from now on. ``forget`` drops all that was learned before."""
        backend = self._backend
        for tables in (self._recent, self._lasting) if forget else ():
            backend.write(tables.weights, np.zeros(tables.weights.shape, np.float32))
        backend.hashing.pick(features, labels, backend.zeros(1), *self._memory)
        for phase in self._rng.random(_FIRST_STEPS):
            backend.hashing.pick(*self._memory, backend.upload([phase]), *self._replayed)
            self._recent.learn(*self._replayed, T.r0)
            self._lasting.learn(*self._replayed, T.r0)

    def learn(self, features: Buffer, labels: Buffer, phase: Buffer) -> None:
        """One step on a sample of this frame and one on a sample of the anchor. It can be recorded."""
        self._backend.hashing.pick(features, labels, phase, *self._fresh)
        self._backend.hashing.pick(*self._memory, phase, *self._replayed)
        self._recent.learn(*self._replayed, T.rfr)
        self._recent.learn(*self._fresh, T.rf)
        self._lasting.learn(*self._fresh, T.rs)
        self._lasting.learn(*self._replayed, T.rsr)
