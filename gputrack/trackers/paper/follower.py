"""Algorithm 1 of Lv, Zhao and Gu, "Tracking Non-Rigid Target via Dynamic Discriminative Geodesic Active Contours"."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.geometry import Region, Shape, overlap_area
from gputrack.ops.edges import gaussian_taps
from gputrack.ops.histograms import ColourBins, whole
from gputrack.restorable import Restorable
from gputrack.results.estimate import Estimate
from gputrack.session.marks import Mark
from gputrack.trackers.paper.block_classifier import BlockClassifier
from gputrack.trackers.paper.grabcut import grab_cut
from gputrack.trackers.paper.options import PaperOptions
from gputrack.trackers.parts.contours import STEPS_PER_ROUND, evolve_contour, outline_of
from gputrack.trackers.parts.crop import Crop
from gputrack.trackers.parts.follower import Follower
from gputrack.trackers.parts.particle_filter import COLOUR_BINS, ParticleFilter

# The paper leaves these open. Distances are in target sizes, √(wh).
_SEARCH_MARGIN = 0.2
_PARTICLE_SHIFT = 0.12
_PARTICLE_GROWTH = 0.03
_REGION_MULTIPLE = 16  # few distinct region shapes, so that their buffers and graphs are reused


class _ContourStage:
    """Lines 12 and 13 for regions of one shape: from ``grey`` and ``classified`` (I_SVM) to φ."""

    def __init__(self, backend: Backend, options: PaperOptions, shape: Shape) -> None:
        self._backend, self._options = backend, options
        self.grey, self.classified = backend.empty(shape), backend.empty(shape, np.uint8)
        eroded, opened = backend.empty(shape, np.uint8), backend.empty(shape, np.uint8)
        g, g_classified, phi, fields = (backend.empty(size) for size in (shape, shape, (1, *shape), (3, *shape)))
        classified, taps, o = self.classified, backend.upload(gaussian_taps(1.5)), options
        grey = self.grey

        def kernels() -> None:
            backend.morphology.morph(classified, o.erosion, False, eroded)  # Eq. 2
            backend.morphology.morph(eroded, o.dilation, True, opened)
            if o.contour != "dgacm":
                return
            backend.edges.indicator(grey, taps, g)  # Eq. 5
            backend.edges.luminance(classified.reshape((*shape, 1)), 1.0, 0.0, phi[0])
            backend.edges.indicator(phi[0], taps, g_classified)
            weights = float(o.alpha), float(o.beta), float(o.balloon)
            backend.edges.paper_weights(g, g_classified, classified, opened, *weights, fields)
            flow = o.iterations, float(o.mu), float(o.timestep), float(o.epsilon), True
            backend.levelset.evolve(fields[0:1], fields[1:2], fields[2:3], phi, *flow)  # Eq. 16

        self._run, self._opened, self._phi = backend.record(kernels), opened, phi

    def evolve(self) -> np.ndarray:
        backend, o = self._backend, self._options
        self._run()
        if o.contour == "dgacm":
            return backend.download(self._phi)[0]
        names = "alpha", "balloon", "mu", "timestep", "epsilon"
        settings: dict[str, Any] = {name: float(getattr(o, name)) for name in names}
        grey, start = backend.download(self.grey), backend.download(self._opened) > 0
        rounds = evolve_contour(o.contour, backend, grey, start, **settings)
        return next(islice(rounds, (o.iterations - 1) // STEPS_PER_ROUND, None))


class PaperFollower(Follower, Restorable):
    _filter: ParticleFilter
    _located: np.ndarray
    """The particle filter's box, R_t."""

    def __init__(self, backend: Backend, rng: np.random.Generator, options: PaperOptions) -> None:
        super().__init__(backend, rng)
        self._options = options

    @cached_property
    def _stage(self) -> Callable[[Shape], _ContourStage]:
        return lru_cache(maxsize=8)(partial(_ContourStage, self.backend, self._options))

    def start(self, frame: Frame, mark: Mark) -> Estimate:
        o = self._options
        if o.block_size > min(frame.shape):
            raise ValueError(f"block_size={o.block_size} does not fit in the {frame.shape[1]}x{frame.shape[0]} frame")
        self._crop, self._colours = Crop(self.backend, frame), ColourBins(COLOUR_BINS, *frame.value_range)
        self._classifier = BlockClassifier(self.backend, self.rng, self._colours.total, o.block_size, o.classifier)
        self._frame_number = 1
        return self._accept(frame, mark, keep=0.0)

    def correct(self, frame: Frame, mark: Mark) -> Estimate:
        self._frame_number += 1
        return self._accept(frame, mark, keep=min(self._options.keep, 0.5))

    def propose(self, frame: Frame) -> Estimate:
        self._frame_number += 1
        # Line 3: R_t is the mean of the posterior.
        size = math.sqrt(self._located[2] * self._located[3])
        boxes, likelihoods = self._filter.step(frame, _PARTICLE_SHIFT * size + 2, _PARTICLE_GROWTH)
        self._located = likelihoods @ boxes / likelihoods.sum()
        pixels = self._look(frame, self._located)
        # Lines 10 to 13.
        stage = self._stage(self._region.shape)
        self._classifier.classify(self._codes, stage.classified)
        self.backend.edges.luminance(pixels, frame.gain, frame.offset, stage.grey)
        if (outline := outline_of(stage.evolve(), self._region)) is None:
            return Estimate.lost(frame.shape)
        box = outline.box()
        return Estimate(frame.shape, outline, box, self._agreement(box))

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        if estimate.outline is None:
            return
        o = self._options
        if self._agreement(estimate.box) >= 0.5:  # line 14
            self._filter.restart(frame, estimate.box)
            self._located = estimate.box
        if o.update_every and (self._frame_number + 1) % o.update_every == 0:  # lines 4 to 9 of the next frame
            self._classifier.learn(self._codes, estimate.outline.mask(self._region), o.block_overlap, o.keep)

    def _accept(self, frame: Frame, mark: Mark, keep: float) -> Estimate:
        o, outline = self._options, mark.outline or grab_cut(self.backend, frame, mark.box)  # line 1
        self._located = outline.box()
        self._filter = ParticleFilter(self.backend, self.rng, frame, self._located, o.particles, float(o.sharpness))
        self._look(frame, self._located)
        self._classifier.learn(self._codes, outline.mask(self._region), o.block_overlap, keep)
        return Estimate.from_outline(frame.shape, outline, 1.0)

    def _look(self, frame: Frame, box: np.ndarray) -> Buffer:
        """Load and colour-code the expanded box, with room for the dilation."""
        margin = _SEARCH_MARGIN * math.sqrt(box[2] * box[3]) + max(self._options.dilation, self._options.block_size)
        self._region = Region.around(box, frame.shape, margin).padded_to(_REGION_MULTIPLE, frame.shape)
        pixels = self._crop.load(frame, self._region)
        self._codes = self._colours.codes(self.backend, pixels, whole(self.backend, pixels.shape))
        return pixels

    def _agreement(self, box: np.ndarray) -> float:
        """The left side of Eq. 21, between the particle filter's box and the contour's."""
        return float(overlap_area(self._located, box) / max(self._located[2:].prod(), box[2:].prod()))
