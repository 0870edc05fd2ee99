"""Objects that differ from the empty scene. This needs no examples."""

import cv2
import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.trackers.crowd.finder import Foreground, Necks, PieceFinder
from gputrack.trackers.crowd.limbs import Limbs
from gputrack.trackers.crowd.pieces import Pieces
from gputrack.trackers.crowd.spots import blurred
from gputrack.trackers.crowd.survey import LEAST_THRESHOLD, Survey
from gputrack.trackers.crowd.tracing import Detail
from gputrack.trackers.parts.scene import THRESHOLD, ZERO, SceneEvidence

_SCENE_EVERY = 8  # frames
_ENOUGH_TO_FADE = 4  # bodies; fewer may dim for reasons of their own
_FADING_RATE = 0.6
_MOST_FADING = 6.0
_MOST_TRACED = 1000  # bodies; tracing more would cost as much as finding them
_SHARPER = 0.25  # the blur under which outlines are traced, against that under which bodies are found
_FAINTEST_LIMB = 0.3  # of the threshold
_GRAINY = 0.04  # of the frame
_WIDEST_LIMB = 0.15  # of a body's thickness, to each side


def _is_grainy(survey: Survey) -> bool:
    """Whether the scene is full of detail, such as bedding, that would pass for limbs when it is stirred."""
    picture = np.ascontiguousarray(survey.scene.picture[::2, ::2, 0])
    detail = cv2.absdiff(picture, blurred(picture, 1.5))
    return bool(np.mean(detail > _FAINTEST_LIMB * survey.scene.threshold) > _GRAINY)


def _limbs_of(survey: Survey) -> Limbs:
    faintest = max(_FAINTEST_LIMB, LEAST_THRESHOLD * survey.noise / survey.scene.threshold)
    half_width = max(3, round(_WIDEST_LIMB * survey.thickness))
    length = survey.thickness * survey.elongation
    return Limbs(round(ZERO + faintest * (THRESHOLD - ZERO)), half_width, half_width, round(1.5 * length))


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
        self._is_traced = survey.number <= _MOST_TRACED
        self._sharp_smoothing = max(_SHARPER * survey.smoothing, min(survey.smoothing, 1.0))
        self._band = min(round(survey.smoothing), 2)
        self._limbs = None if necks is not None or _is_grainy(survey) else _limbs_of(survey)
        self._taken = np.zeros(survey.scene.picture.shape[:2], np.uint8)

    def _prepare(self, frame: Frame) -> None:
        self._scene.meter(frame)

    def _foreground(self, pixels: Buffer) -> Foreground:
        detail = self._plane("detail", (2, *pixels.shape[:2]))  # one buffer, for one download
        raw, sharp = detail[0], detail[1]
        self._scene.compare(pixels, raw)
        if self._sharp_smoothing == self._smoothing:
            self._scratch["evidence"] = sharp
        else:
            self._backend.scene.smooth(raw, self._sharp_smoothing, sharp)
            self._confine(sharp)
        foreground = self._outlined(raw, self._smoothing, self._necks)
        self._confine(raw)
        return foreground

    def detail(self) -> Detail | None:
        if not self._is_traced:
            return None
        raw, sharp = self._backend.download(self._scratch["detail"])
        return Detail(raw, sharp, self._band, self._limbs, self._taken)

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
