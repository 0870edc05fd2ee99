"""The default mask tracker's kernels for one frame, in order, at one working shape. Lengths are in working pixels."""

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS, fields, span
from gputrack.frame import Frame
from gputrack.geometry import Shape
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.flow import FlowSolver
from gputrack.trackers.outline.pixel_classifier import FEATURES, TEXTURE, PixelClassifier
from gputrack.trackers.outline.window import MOST_PIXELS
from gputrack.trackers.parts.crop import Crop

COLOUR_WEIGHTS = {
    "recent": 1.6,
    "lasting": 0.6,
    "score_limit": 1.9,
    "prior": 0.59,
    "error_scale": 13.0,
    "motion": 1.8,
    "motion_low": -2.4,
    "motion_high": 1.1,
    "motion_pivot": 0.56,
    "match": 0.8,
    "distance_slope": 0.11,
    "distance_free": 5.9,
    "distance_limit": 0.98,
    "bias": 0.044,
    "length": 3.0,
    "length_floor": 0.035,
    "contrast_scale": 0.47,
}
GREY_WEIGHTS = COLOUR_WEIGHTS | {
    "recent": 1.3,
    "lasting": 0.55,
    "motion": 1.5,
    "match": 0.98,
    "bias": 0.066,
    "length": 3.9,
}

_PLANES = 37
_FLOW_SMOOTHNESS = 0.52  # little, since the flow's edges matter more here than its flat areas
_DISTANCE_LIMIT = 16
_NEAR, _CLEAR = 2.0, 3.5  # distances from the carried mask: its rim, and sure background
_FIT_STRIDE, _FIT_ROUNDS = 6, 8
_CONTOUR_STEPS = 16
_EDGE_PULL, _EDGE_NOISE = 1.0, 20.0
_VETO, _VETO_REACH = 0.48, 2.3  # motion evidence that stops a pixel being learned, and how far from the mask it can
_ANY = 1e9


class Workspace:
    """One object's buffers, which its stages of every shape share."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, is_grey: bool) -> None:
        self.backend, self.is_grey, self.classifier = backend, is_grey, PixelClassifier(backend, rng, is_grey)
        self.crops = Crop(backend, frame), Crop(backend, frame)
        """This frame and the last accepted one, by turns."""
        self.planes, self.last_mask = backend.empty(_PLANES * MOST_PIXELS), backend.empty(MOST_PIXELS)
        self.settings = backend.empty(len(fields(SETTINGS)))
        self.weights = backend.upload([(GREY_WEIGHTS if is_grey else COLOUR_WEIGHTS)[name] for name in fields(WEIGHTS)])
        self.results = backend.empty(MEASURES.itemsize + frame.shape[0] * frame.shape[1], np.uint8)
        """Bytes: the measures and then the window's coverage, so that one download brings both."""


class Stage:
    """``turn`` says which of the crops is the frame. ``segment`` and ``learn`` can be recorded."""

    def __init__(self, space: Workspace, shape: Shape) -> None:
        self._space, self._backend, size = space, space.backend, shape[0] * shape[1]
        self._flow_solver = FlowSolver(space.backend, shape, 0, _FLOW_SMOOTHNESS)
        p = space.planes[: _PLANES * size].reshape((_PLANES, *shape))
        self._features, self._rgb, self._scratch, self._pair = p[:FEATURES], p[12:15], p[15:18], p[18:20]
        self._flow, self._scores, self._flow_and_scores, self._look = p[20:22], p[22:24], p[20:24], p[22:25]
        self._carried, self._distance, self._residual, self._errors = p[25], p[26], p[27], p[28:30]
        self.costs, self.motion, self.force, self.mask, self._labels = p[30:32], p[32:34], p[34], p[35], p[36]
        self.samples, self.last_mask = self._features.reshape((FEATURES, size)), space.last_mask[:size].reshape(shape)
        self._measures = space.results[: MEASURES.itemsize].view(np.float32)
        self._records = space.weights, space.settings, self._measures
        parts = ("carried", "near", "far", "all", "mask", "affine", "target", "other")
        self._measure = {name: self._measures[span(MEASURES, name)] for name in parts}
        self._setting = {name: space.settings[span(SETTINGS, name)] for name in ("now", "before", "phase")}

    def segment(self, turn: int) -> None:
        self._resample(turn)
        self._find_motion()
        self._describe()
        self._decide()
        self.refine(turn)

    def refine(self, turn: int) -> None:
        """Measure the mask, and bring it to the frame's resolution."""
        space, b = self._space, self._backend
        b.summary.summarise(self.mask, 0.5, _ANY, self._look, self._measure["mask"])
        pictures, coverage = (space.crops[turn].pixels, self._rgb, self.mask), space.results[MEASURES.itemsize :]
        b.refine.refine(space.settings, self._measures, *pictures, _EDGE_PULL, _EDGE_NOISE, coverage)

    def learn(self) -> None:
        self._backend.evidence.label(self.mask, self.motion[0], self._distance, _VETO, _VETO_REACH, self._labels)
        self._space.classifier.learn(self.samples, self._labels.reshape(-1), self._setting["phase"])

    def anchor(self) -> None:
        """Learn the mask afresh, and measure how it then scores."""
        b, classifier = self._backend, self._space.classifier
        b.evidence.label(self.mask, self.motion[0], self._distance, _ANY, 0.0, self._labels)
        classifier.anchor(self.samples, self._labels.reshape(-1))
        classifier.score(self.samples, self._scores.reshape((2, -1)))
        b.summary.summarise(self.mask, 0.5, _ANY, self._look, self._measure["mask"])

    def _resample(self, turn: int) -> None:
        b, crops = self._backend, self._space.crops
        b.resample.resample(crops[1 - turn].pixels, self._setting["before"], self._rgb)
        b.features.luma_chroma(self._rgb, self._pair[1:])
        b.resample.resample(crops[turn].pixels, self._setting["now"], self._rgb)
        b.features.luma_chroma(self._rgb, self._features[:3])
        b.copy(self._features[0], self._pair[0])

    def _find_motion(self) -> None:
        space, b, measure, changes = self._space, self._backend, self._measure, self._scratch
        self._flow_solver.solve(self._pair, self._flow)
        b.evidence.carry(space.settings, space.last_mask, self._pair, self._flow, self._carried, changes)
        b.distance.to_positive(self._carried, _DISTANCE_LIMIT, self._distance)
        b.summary.summarise(self._carried, 0.0, _ANY, changes[:0], measure["carried"])
        b.summary.summarise(self._distance, 0.0, _NEAR, changes, measure["near"])
        b.summary.summarise(self._distance, _CLEAR, _ANY, changes[2:], measure["far"])
        b.summary.fit_affine(self._distance, _CLEAR, self._flow, _FIT_STRIDE, _FIT_ROUNDS, measure["affine"])
        b.evidence.follow_background(self._measures, self._pair, self._flow, self._residual, changes[2])
        b.blur.box(changes[1:], 1, self._errors)
        b.summary.median(self._distance, 0.0, 0.5, self._residual, measure["target"])
        b.summary.median(self._distance, _CLEAR, _ANY, self._residual, measure["other"])
        b.evidence.weigh_motion(*self._records, self._residual, self._errors, self.motion)

    def _describe(self) -> None:
        b, f, tensor = self._backend, self._features, self._scratch
        b.features.differentiate(f[:3], f[3], tensor, self.costs)
        b.blur.box(f[:4], 2, f[4:8])
        b.blur.box(tensor, 3, f[8:11])
        if self._space.is_grey:
            b.blur.box(f[:1], 7, f[5:6])
            b.blur.box(f[3:4], 6, f[6:7])
        b.features.finish(self._space.settings, self._measures, f)
        b.copy(f[TEXTURE], self._look[2])
        b.summary.summarise(self._distance, 0.0, _ANY, self.costs, self._measure["all"])

    def _decide(self) -> None:
        b = self._backend
        self._space.classifier.score(self.samples, self._scores.reshape((2, -1)))
        evidence = self._carried, self._distance, self._errors[0], self.motion, self._scores
        b.evidence.fuse(*self._records, *evidence, self.costs, self.force)
        b.contour.solve(self.force, self.costs, _CONTOUR_STEPS, *STEP_SIZES, self.mask)
        b.summary.summarise(self._carried, 0.0, _ANY, self._flow_and_scores, self._measure["carried"])
