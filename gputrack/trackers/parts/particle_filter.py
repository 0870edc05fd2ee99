"""A particle filter over boxes, weighed by colour and texture histograms (DGACM paper, Eq. 17 to 20)."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.ops.histograms import LBP_BINS, ColourBins, count_codes, lbp_codes, to_rectangles, whole
from gputrack.trackers.parts.crop import Crop

COLOUR_BINS = (8, 4, 4)


class ParticleFilter:
    """Particles are boxes ``(x, y, w, h)``. They stay equally weighted, since every step resamples."""

    def __init__(
        self, backend: Backend, rng: np.random.Generator, frame: Frame, box: np.ndarray, count: int, sharpness: float
    ) -> None:
        self._backend, self._rng, self._count, self._sharpness = backend, rng, count, sharpness
        self._crop = Crop(backend, frame)
        self.restart(frame, box)

    def restart(self, frame: Frame, box: np.ndarray) -> None:
        """Take the template from ``box`` and gather every particle there."""
        self._templates = [histograms[0] for histograms in self._describe(frame, box[None])]
        self.particles = np.tile(box, (self._count, 1))

    def scatter(self, frame: Frame, share: float) -> None:
        """Move a share of the particles to anywhere in the frame, to look for a lost target."""
        moved = self.particles[: round(share * self._count)]
        moved[:, :2] = self._rng.random((len(moved), 2)) * (frame.shape[::-1] - moved[:, 2:])

    def step(self, frame: Frame, shift: float, growth: float) -> tuple[np.ndarray, np.ndarray]:
        """Diffuse, weigh and resample. Returns the boxes that were weighed and their likelihoods, 0..1.

        ``shift`` is the deviation of the centres, in pixels, and ``growth`` that of the log sizes.
        """
        noise, limits = self._rng.standard_normal((self._count, 4)), np.array(frame.shape[::-1])
        centres = (self.particles[:, :2] + self.particles[:, 2:] / 2 + shift * noise[:, :2]).clip(0.5, limits - 0.5)
        sizes = np.minimum(self.particles[:, 2:] * np.exp(growth * noise[:, 2:]), limits).clip(2)
        boxes = np.hstack([centres - sizes / 2, sizes])

        likelihoods = self.weigh(frame, boxes)
        cumulative = np.cumsum(likelihoods)
        marks = (np.arange(self._count) + self._rng.random()) / self._count * cumulative[-1]
        self.particles = boxes[self._rng.permutation(np.searchsorted(cumulative[:-1], marks))]
        return boxes, likelihoods

    def weigh(self, frame: Frame, boxes: np.ndarray) -> np.ndarray:
        """Eq. 20 for each box, as the product over colour and texture."""
        weights = self._backend.empty((2, len(boxes)))
        for cue, histograms in enumerate(self._describe(frame, boxes)):
            self._backend.histograms.bhattacharyya(histograms, self._templates[cue], self._sharpness, weights[cue])
        return self._backend.download(weights).prod(0, dtype=float) + 1e-300

    def _describe(self, frame: Frame, boxes: np.ndarray) -> tuple[Buffer, Buffer]:
        low, high = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:]).max(0)
        backend, region = self._backend, Region.around((*low, *(high - low)), frame.shape, margin=1)
        pixels, everywhere = self._crop.load(frame, region), whole(backend, region.shape)
        rectangles = backend.upload(to_rectangles(boxes - (region.left, region.top, 0, 0), region.shape), np.int32)
        bins = ColourBins(COLOUR_BINS, *frame.value_range)
        colour = count_codes(backend, bins.codes(backend, pixels, everywhere), rectangles, bins.total)
        return colour, count_codes(backend, lbp_codes(backend, pixels, everywhere), rectangles, LBP_BINS)
