"""Objects that differ from the empty scene. This needs no examples."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.trackers.crowd.finder import Foreground, Necks, PieceFinder
from gputrack.trackers.crowd.pieces import Pieces
from gputrack.trackers.crowd.survey import LEAST_THRESHOLD, Survey
from gputrack.trackers.parts.scene import THRESHOLD, ZERO, SceneEvidence

_SCENE_EVERY = 8  # frames
_ENOUGH_TO_FADE = 4  # bodies; fewer may dim for reasons of their own
_FADING_RATE = 0.6
_MOST_FADING = 6.0


class ContrastFinder(PieceFinder):
    def __init__(self, backend: Backend, arena: np.ndarray | None, survey: Survey, necks: Necks | None) -> None:
        super().__init__(backend, arena)
        self._scene = SceneEvidence(backend, survey.scene)
        self._smoothing = survey.smoothing
        self._necks = necks
        first = survey.scene.threshold
        self._thresholds = min(max(first / _MOST_FADING, LEAST_THRESHOLD * survey.noise), first), first * _MOST_FADING
        self._usual_contrast = survey.contrast / first * (THRESHOLD - ZERO)
        self._may_fade = necks is not None and survey.number >= _ENOUGH_TO_FADE
        self._frames = 0

    def _prepare(self, frame: Frame) -> None:
        self._scene.meter(frame)

    def _foreground(self, pixels: Buffer) -> Foreground:
        raw = self._plane("raw", pixels.shape[:2])
        self._scene.compare(pixels, raw)
        return self._outlined(raw, self._smoothing, self._necks)

    def learn(self, pieces: Pieces, is_body: np.ndarray) -> None:
        self._frames += 1
        if self._frames % _SCENE_EVERY == 0:
            self._scene.learn(self._scratch["pixels"], self._scratch["evidence"])
        if self._may_fade and is_body.any():
            # The threshold follows the bodies as they bleach. As in the survey, specks have no say.
            contrasts, areas = pieces.table["peak"] - ZERO, pieces.table["area"] * is_body
            change = np.average(contrasts, weights=areas * contrasts**2 + 1e-9) / self._usual_contrast
            lowest, highest = self._thresholds
            self._scene.threshold = min(max(self._scene.threshold * change**_FADING_RATE, lowest), highest)
