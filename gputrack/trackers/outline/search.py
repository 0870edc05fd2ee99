"""Looking for a lost target."""

import math
from dataclasses import replace

import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Region, centre_of, overlap_area
from gputrack.results.estimate import Outline
from gputrack.trackers.outline.confidence import Confidence
from gputrack.trackers.outline.segmenter import Reading, Segmenter
from gputrack.trackers.parts.particle_filter import ParticleFilter

_TEMPLATE_SIZE = 40  # frames are thinned until the target is about this many pixels across
_PARTICLES, _SHARPNESS, _SCATTERED = 600, 20.0, 0.8
_SHAPE_TRUST = 0.5
_AREA_PENALTY = 0.15  # of the match, for each factor of e in area
_PROMISING, _FOUND = 0.3, 0.62
_REACH, _REACH_GROWTH, _LEAST_SIZE = 1.5, 0.05, 24  # "near", in target sizes and more each frame; and a size in pixels
_AS_LIKELY = 0.3
_MOST_PIXELS = 600_000  # of a thinned frame


class Search:
    """Remembers a good view of the target: its outline, its scene, and the paper's particle filter's histograms."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, outline: Outline) -> None:
        self._outline, self._size = outline, math.sqrt(math.prod(outline.region.shape))
        self._stride = max(
            round(self._size / _TEMPLATE_SIZE), math.ceil(math.sqrt(math.prod(frame.shape) / _MOST_PIXELS))
        )
        self._has_look_alikes = False
        self._scene, self._box = (
            self._thinned(frame).copy(),
            np.maximum(outline.region.box / self._stride, (0, 0, 1, 1)),
        )
        self._filter = ParticleFilter(backend, rng, self._scene, self._box, _PARTICLES, _SHARPNESS)

    def find(
        self, segmenter: Segmenter, confidence: Confidence, frame: Frame, expected: np.ndarray, frames_lost: int
    ) -> Reading | None:
        """Probe at the ``expected`` centre and where the particle filter points, then home in on the better.

        A far match that was already there beside the target is a look-alike, and the search then stays near.
        """
        area, reach = self._outline.area(), max(self._size, _LEAST_SIZE) * (_REACH + _REACH_GROWTH * frames_lost)
        segmenter.size = segmenter.usual_size = math.sqrt(area)

        def probe(centre: np.ndarray) -> tuple[float, Reading]:
            reading = segmenter.probe(frame, self._outline_at(centre, frame), _SHAPE_TRUST)
            if reading.outline is None:
                return -math.inf, reading
            misfit = abs(math.log(reading.outline.area() / area))
            return confidence.match(reading.measures) - _AREA_PENALTY * misfit, reading

        centres, likelihoods = self._weigh_places(frame)
        allowed = np.hypot(*(centres - expected).T) <= (reach if self._has_look_alikes else np.inf)
        places = [expected, centres[(likelihoods * allowed).argmax()]] if allowed.any() else [expected]
        match, best = max(map(probe, places), key=lambda tried: tried[0])
        if best.outline is None or match < _PROMISING:
            return None
        match, best = probe(centre := centre_of(best.outline.region.box))
        if match < _FOUND:
            return None
        is_far = math.dist(centre, expected) > reach
        self._has_look_alikes = self._has_look_alikes or (is_far and self._was_there_before(frame, centre))
        return None if is_far and self._has_look_alikes else best

    def _weigh_places(self, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """The centres of boxes all over the frame, more of them where it is like the target, and their likelihoods."""
        thinned = self._thinned(frame)
        self._filter.scatter(thinned, _SCATTERED)
        steps = [self._filter.step(thinned, shift * self._size / self._stride, 0.0) for shift in (0.25, 0.1)]
        boxes, likelihoods = map(np.concatenate, zip(*steps, strict=True))
        return centre_of(boxes) * self._stride, likelihoods

    def _was_there_before(self, frame: Frame, centre: np.ndarray) -> bool:
        """Whether the remembered scene has, apart from the target, something as like it near ``centre``."""
        size, steps = self._box[2:], np.linspace(-1, 1, 9)
        corners = centre / self._stride + size * (np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) - 0.5)
        boxes = np.c_[corners, np.broadcast_to(size, corners.shape)]
        apart = overlap_area(boxes, self._box) < 0.25 * size.prod()
        before, now = (self._filter.weigh(picture, boxes) for picture in (self._scene, self._thinned(frame)))
        return bool((before * apart).max() > _AS_LIKELY * now.max())

    def _outline_at(self, centre: np.ndarray, frame: Frame) -> Outline:
        """The remembered outline moved to ``centre``, as nearly as the frame allows."""
        size = np.array(self._outline.region.shape[::-1])
        low = np.rint(np.clip(centre - size / 2, 0, frame.shape[::-1] - size)).astype(int)
        return replace(self._outline, region=Region(*low.tolist(), *(low + size).tolist()))

    def _thinned(self, frame: Frame) -> Frame:
        return replace(frame, pixels=frame.pixels[:: self._stride, :: self._stride])
