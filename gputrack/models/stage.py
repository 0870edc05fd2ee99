"""The default mask tracker's kernels for one frame, in order, at one working shape."""

from dataclasses import dataclass

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS, span
from gputrack.geometry import Shape
from gputrack.models.crop import Crop
from gputrack.models.pixel_classifier import FEATURES, PixelClassifier
from gputrack.models.tuning import T
from gputrack.models.window import MOST_PIXELS
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.flow import FlowSolver

PLANES = 37
_EVERYWHERE = 1e9


@dataclass(frozen=True)
class Workspace:
    """One object's buffers, which the stages of all shapes share."""

    backend: Backend
    classifier: PixelClassifier
    is_grey: bool
    crops: tuple[Crop, Crop]
    """This frame and the last accepted one, by turns."""
    planes: Buffer
    last_mask: Buffer
    settings: Buffer
    weights: Buffer
    results: Buffer
    """Bytes: the measures and then the window's coverage, so that one download brings both."""


def allocate(backend: Backend, classifier: PixelClassifier, is_grey: bool, crops: tuple[Crop, Crop]) -> Workspace:
    weights = backend.upload([getattr(T, name) + is_grey * T.gbias if name == "bias" else getattr(T, name) * (getattr(T, "g" + name, 1) if is_grey else 1) for name in WEIGHTS.names or ()])
    results = backend.empty(MEASURES.itemsize + crops[0].pixels.size // 3, np.uint8)
    buffers = backend.empty(PLANES * MOST_PIXELS), backend.empty(MOST_PIXELS), backend.empty(len(SETTINGS))
    return Workspace(backend, classifier, is_grey, crops, *buffers, weights, results)


class Stage:
    def __init__(self, space: Workspace, shape: Shape) -> None:
        self._space, self._flow_solver, size = space, FlowSolver(space.backend, shape, 0, float(T.reg)), shape[0] * shape[1]
        p = space.planes[: PLANES * size].reshape((PLANES, *shape))
        self.features, self._rgb, self._scratch, self._pair = p[:FEATURES], p[12:15], p[15:19], p[19:21]
        self._flow, self._scores, self._flow_and_scores = p[21:23], p[23:25], p[21:25]
        self._carried, self._distance, self._residual, self._errors = p[25], p[26], p[27], p[28:30]
        self.costs, self.motion, self.force, self.mask, self._labels = p[30:32], p[32:34], p[34], p[35], p[36]
        self.samples = self.features.reshape((FEATURES, size))
        self.last_mask = space.last_mask[:size].reshape(shape)
        measures = self._measures = space.results[: MEASURES.itemsize].view(np.float32)
        names = ("carried", "near", "all", "mask", "affine", "target", "other")
        self._measure = {name: measures[span(MEASURES, name)] for name in names}
        self._setting = {name: space.settings[span(SETTINGS, name)] for name in ("now", "before", "phase")}

    def observe(self, now: Buffer, before: Buffer) -> None:
        """From two raw crops to features and motion evidence."""
        self._resample(now, before)
        self._find_motion()
        self._describe()

    def decide(self, now: Buffer) -> None:
        """Score the pixels, find the contour, and refine it at the frame's resolution."""
        space, b, measure = self._space, self._space.backend, self._measure
        space.classifier.score(self.samples, self._scores.reshape((2, -1)))
        evidence = self._carried, self._distance, self._errors[0], self.motion, self._scores
        b.evidence.fuse(space.weights, space.settings, self._measures, *evidence, self.costs, self.force)
        b.contour.solve(self.force, self.costs, T.it, *STEP_SIZES, self.mask)
        b.summary.summarise(self._carried, 0.0, _EVERYWHERE, self._flow_and_scores, measure["carried"])
        self.refine(now)

    def refine(self, now: Buffer) -> None:
        space, b = self._space, self._space.backend
        b.summary.summarise(self.mask, 0.5, _EVERYWHERE, self._scores, self._measure["mask"])
        coverage = space.results[MEASURES.itemsize :]
        b.refine.refine(
            space.settings, self._measures, now, self._rgb, self.mask, float(T.pull), float(T.noise), coverage
        )

    def learn(self) -> None:
        self._space.backend.evidence.label(self.mask, self.motion[0], self._distance, float(T.vd), T.veto, self._labels)
        self._space.classifier.learn(self.samples, self._labels.reshape(-1), self._setting["phase"])

    def anchor(self, forget: bool) -> None:
        self._space.backend.evidence.label(self.mask, self.motion[0], self._distance, 0.0, _EVERYWHERE, self._labels)
        self._space.classifier.anchor(self.samples, self._labels.reshape(-1), forget)
        self._space.classifier.score(self.samples, self._scores.reshape((2, -1)))
        self._space.backend.summary.summarise(self.mask, 0.5, _EVERYWHERE, self._scores, self._measure["mask"])

    def _resample(self, now: Buffer, before: Buffer) -> None:
        b = self._space.backend
        b.resample.resample(before, self._setting["before"], self._rgb)
        b.features.luma_chroma(self._rgb, self._pair[1:])
        b.resample.resample(now, self._setting["now"], self._rgb)
        b.features.luma_chroma(self._rgb, self.features[:3])
        b.copy(self.features[0], self._pair[0])

    def _find_motion(self) -> None:
        space, b, measure, changes = self._space, self._space.backend, self._measure, self._scratch[:3]
        self._flow_solver.solve(self._pair, self._flow)
        b.evidence.carry(space.settings, space.last_mask, self._pair, self._flow, self._carried, changes)
        b.distance.to_positive(self._carried, T.dlim, self._distance)
        b.summary.summarise(self._carried, 0.0, _EVERYWHERE, changes[:0], measure["carried"])
        b.summary.summarise(self._distance, 0.0, 2.0, changes, measure["near"])
        b.summary.fit_affine(self._distance, 3.0, self._flow, T.fit, 8, measure["affine"])
        b.evidence.follow_background(self._measures, self._pair, self._flow, self._residual, changes[2])
        b.blur.box(changes[1:], 1, self._errors)
        b.summary.median(self._distance, 0.0, 0.5, self._residual, measure["target"])
        b.summary.median(self._distance, 3.5, _EVERYWHERE, self._residual, measure["other"])
        b.evidence.weigh_motion(
            space.weights, space.settings, self._measures, self._residual, self._errors, self.motion
        )

    def _describe(self) -> None:
        space, b, f, tensor = self._space, self._space.backend, self.features, self._scratch[:3]
        b.features.differentiate(f[:3], f[3], tensor, self.costs)
        b.blur.box(f[:4], 2, f[4:8])
        b.blur.box(tensor, 3, f[8:11])
        if space.is_grey:
            b.blur.box(f[:1], 7, f[5:6])
            b.blur.box(f[3:4], 6, f[6:7])
        b.features.finish(space.settings, self._measures, f)
        b.summary.summarise(self._distance, 0.0, _EVERYWHERE, self.costs, self._measure["all"])
