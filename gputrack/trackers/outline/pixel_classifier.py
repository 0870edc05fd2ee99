"""The default mask tracker's appearance model: a quick and a slow hashed SVM, anchored by replaying a trusted frame."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.ops.hashing import GRIDS_PER_GROUP, HashedTables, make_grids

LUMA, CR, CB, GRADIENT, MEAN_LUMA, MEAN_CR, MEAN_CB, TEXTURE, COSINE, SINE, X, Y = range(12)
FEATURES = 12
WIDE_LUMA, WIDE_TEXTURE = MEAN_CR, MEAN_CB
"""Grey footage has no chroma, so these planes hold means over a wider square."""

_LASTING_GROUPS = 3  # the slow SVM sees no position, which a turning target would outdate
_REMEMBERED, _REPLAYED, _FRESH = 32768, 2000, 3008  # samples: of the anchor, and in a step on it and on a new frame
_ANCHOR_STEPS, _ANCHOR_RATE = 30, 0.02
_RECENT_RATES, _LASTING_RATES = (0.016, 0.015), (0.0059, 0.01)  # on a new frame, and on the anchor


def colour_cells(size: float, is_grey: bool) -> dict[int, float]:
    """Cell sizes by feature, for cells about ``size`` grey levels wide."""
    if is_grey:
        return {LUMA: 1.2 * size, MEAN_LUMA: 5.4 * size, TEXTURE: 0.091 * size}
    return {LUMA: size, CR: 1.6 * size, CB: 1.6 * size}


def position_cells(size: float) -> dict[int, float]:
    """``size`` is in target sizes, the square root of its area."""
    return {X: size, Y: size}


def _mean_cells(size: float, texture: float, is_grey: bool) -> dict[int, float]:
    if is_grey:
        return {MEAN_LUMA: 1.2 * size, WIDE_LUMA: 1.7 * size, WIDE_TEXTURE: 0.016 * size, TEXTURE: texture}
    return {MEAN_LUMA: size, MEAN_CR: 1.6 * size, MEAN_CB: 1.6 * size, TEXTURE: texture}


class PixelClassifier:
    def __init__(self, backend: Backend, rng: np.random.Generator, is_grey: bool) -> None:
        reach = 0.65 if is_grey else 1.0  # grey levels say less than colours, so position has to say more
        groups = [
            colour_cells(9.4, is_grey),
            _mean_cells(19.0, 0.79, is_grey),
            _mean_cells(40.0, 1.2, is_grey) | {COSINE: 0.5, SINE: 0.5},
            colour_cells(26.0, is_grey) | position_cells(0.23 * reach),
            colour_cells(28.0, is_grey) | position_cells(0.93 * reach),
            _mean_cells(28.0, 1.2, is_grey) | position_cells(1.3 * reach),
        ]
        grids = make_grids(groups, rng)
        self._backend, self._rng = backend, rng
        self._svms = HashedTables(backend, grids), HashedTables(backend, grids[: _LASTING_GROUPS * GRIDS_PER_GROUP])
        self._memory, self._replayed, self._fresh = (
            (backend.empty((FEATURES, count)), backend.empty(count)) for count in (_REMEMBERED, _REPLAYED, _FRESH)
        )

    def score(self, features: Buffer, scores: Buffer) -> None:
        """The quick SVM's scores, and then the slow one's."""
        for index, svm in enumerate(self._svms):
            svm.score(features, scores[index])

    def anchor(self, features: Buffer, labels: Buffer) -> None:
        """Start afresh from a trusted frame, and replay it from now on."""
        backend, phases = self._backend, self._backend.upload(self._rng.random((_ANCHOR_STEPS, 1)))
        backend.hashing.pick(features, labels, phases[0], *self._memory)
        for svm in self._svms:
            svm.forget()
        for step in range(_ANCHOR_STEPS):
            backend.hashing.pick(*self._memory, phases[step], *self._replayed)
            for svm in self._svms:
                svm.learn(*self._replayed, _ANCHOR_RATE)

    def learn(self, features: Buffer, labels: Buffer, phase: Buffer) -> None:
        """One step on a sample of this frame and one on a sample of the anchor. It can be recorded."""
        (recent, lasting), pick = self._svms, self._backend.hashing.pick
        pick(features, labels, phase, *self._fresh)
        pick(*self._memory, phase, *self._replayed)
        # Each takes its last step on what it should favour.
        recent.learn(*self._replayed, _RECENT_RATES[1])
        recent.learn(*self._fresh, _RECENT_RATES[0])
        lasting.learn(*self._fresh, _LASTING_RATES[0])
        lasting.learn(*self._replayed, _LASTING_RATES[1])
