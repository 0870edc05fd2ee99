"""Where to look for a lost target."""

import math
from dataclasses import replace

import numpy as np

from gputrack.backends import Backend
from gputrack.estimate import Outline
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.models.particle_filter import ParticleFilter

_TEMPLATE_SIZE = 40  # frames are thinned until the target is about this many pixels across
_PARTICLES = 600
_SHARPNESS = 20.0


class Search:
    """Remembers a good view of the target: its outline, and its histograms for the paper's particle filter."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, exposure: float, outline: Outline) -> None:
        self.outline, box = outline, outline.region.box
        self._stride = max(1, round(math.sqrt(box[2] * box[3]) / _TEMPLATE_SIZE))
        thinned = np.maximum(box / self._stride, (0, 0, 1, 1))
        self._filter = ParticleFilter(backend, rng, self._thinned(frame, exposure), thinned, _PARTICLES, _SHARPNESS)

    def best_place(self, frame: Frame, exposure: float) -> np.ndarray:
        """The centre of the box, anywhere in the frame, that is most like the target."""
        thinned, size = self._thinned(frame, exposure), math.sqrt(math.prod(self.outline.region.shape)) / self._stride
        self._filter.scatter(thinned, 0.8)
        for shift in (0.25, 0.1):
            boxes, likelihoods = self._filter.step(thinned, shift * size, 0.0)
        x, y, w, h = boxes[likelihoods.argmax()] * self._stride
        return np.array([x + w / 2, y + h / 2])

    def outline_at(self, centre: np.ndarray, frame: Frame) -> Outline:
        """The remembered outline moved to ``centre``, as nearly as the frame allows."""
        size = np.array(self.outline.region.shape[::-1])
        low = np.rint(np.clip(centre - size / 2, 0, frame.shape[::-1] - size)).astype(int)
        return replace(self.outline, region=Region(*low.tolist(), *(low + size).tolist()))

    def _thinned(self, frame: Frame, exposure: float) -> Frame:
        return Frame(frame.pixels[:: self._stride, :: self._stride], frame.gain * exposure, frame.offset)
