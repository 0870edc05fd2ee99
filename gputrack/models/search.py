"""Looking for a lost target."""

import math
from dataclasses import replace

import numpy as np

from gputrack.backends import Backend
from gputrack.estimate import Outline
from gputrack.frame import Frame
from gputrack.geometry import Region, centre_of
from gputrack.models.confidence import Confidence
from gputrack.models.particle_filter import ParticleFilter
from gputrack.models.segmenter import Reading, Segmenter

_TEMPLATE_SIZE = 40  # frames are thinned until the target is about this many pixels across
_PARTICLES, _SHARPNESS, _SCATTERED = 600, 20.0, 0.8
_SHAPE_TRUST = 0.5
_AREA_PENALTY = 0.15  # of the match, for each factor of e in area
_PROMISING, _FOUND = 0.3, 0.62


class Search:
    """Remembers a good view of the target: its outline, and its histograms for the paper's particle filter."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, outline: Outline) -> None:
        self._outline, self._size = outline, math.sqrt(math.prod(outline.region.shape))
        self._stride = max(1, round(self._size / _TEMPLATE_SIZE))
        box = np.maximum(outline.region.box / self._stride, (0, 0, 1, 1))
        self._filter = ParticleFilter(backend, rng, self._thinned(frame), box, _PARTICLES, _SHARPNESS)

    def find(self, segmenter: Segmenter, confidence: Confidence, frame: Frame, expected: np.ndarray) -> Reading | None:
        """Probe at the ``expected`` centre and where the particle filter points, then home in on the better."""
        area = self._outline.area()
        segmenter.size = segmenter.usual_size = math.sqrt(area)

        def probe(centre: np.ndarray) -> tuple[float, Reading]:
            reading = segmenter.probe(frame, self._outline_at(centre, frame), _SHAPE_TRUST)
            if reading.outline is None:
                return -math.inf, reading
            misfit = abs(math.log(reading.outline.area() / area))
            return confidence.match(reading.measures) - _AREA_PENALTY * misfit, reading

        match, best = max(map(probe, (expected, self._best_place(frame))), key=lambda tried: tried[0])
        if best.outline is None or match < _PROMISING:
            return None
        match, best = probe(centre_of(best.outline.region.box))
        return best if match >= _FOUND else None

    def _best_place(self, frame: Frame) -> np.ndarray:
        thinned = self._thinned(frame)
        self._filter.scatter(thinned, _SCATTERED)
        for shift in (0.25, 0.1):
            boxes, likelihoods = self._filter.step(thinned, shift * self._size / self._stride, 0.0)
        return centre_of(boxes[likelihoods.argmax()]) * self._stride

    def _outline_at(self, centre: np.ndarray, frame: Frame) -> Outline:
        """The remembered outline moved to ``centre``, as nearly as the frame allows."""
        size = np.array(self._outline.region.shape[::-1])
        low = np.rint(np.clip(centre - size / 2, 0, frame.shape[::-1] - size)).astype(int)
        return replace(self._outline, region=Region(*low.tolist(), *(low + size).tolist()))

    def _thinned(self, frame: Frame) -> Frame:
        return replace(frame, pixels=frame.pixels[:: self._stride, :: self._stride])
