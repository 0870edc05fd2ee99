"""An engine for algorithms that follow each object on their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend
from gputrack.backends.cuda.cupy_runtime import wait_for
from gputrack.frame import Frame
from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.engine import Engine
from gputrack.session.marks import Mark, Marks
from gputrack.threads import map_on_threads

_SAME_OBJECT = 0.3  # the share of a mask that must lie on another
_BEHIND = 10.0  # farther than any pixel of a box is from its centre


class Follower(ABC):
    """Follows one object. Each frame after ``start`` gets ``propose`` and then ``learn``, or else ``correct``.

    Learning is a step of its own so that pixels can be shared out among several objects first.
    """

    fills_box = False
    """True if the mask is only the filled box; such objects may overlap."""

    def __init__(self, backend: Backend, rng: np.random.Generator) -> None:
        self.backend, self.rng = backend, rng

    @abstractmethod
    def start(self, frame: Frame, mark: Mark) -> Estimate: ...

    @abstractmethod
    def propose(self, frame: Frame) -> Estimate:
        """Find the object in the next frame, learning nothing yet."""

    @abstractmethod
    def learn(self, frame: Frame, estimate: Estimate) -> None:
        """Accept the frame's final estimate: the proposal itself, or what other objects left of it."""

    @abstractmethod
    def correct(self, frame: Frame, mark: Mark) -> Estimate:
        """Take the user's word for the next frame, and learn from it."""


class Followers(Engine):
    """Steps every object through a frame: all propose, shared pixels are settled, and only then do they learn."""

    def __init__(
        self, make_follower: Callable[[Backend, np.random.Generator], Follower], backend: Backend, seed: int
    ) -> None:
        self._make_follower, self._backend, self._seed = make_follower, backend, seed
        self._followers: dict[int, Follower] = {}
        self._regions: dict[int, Region] = {}
        """Of the outlines in the last frame."""

    @property
    def ids(self) -> Collection[int]:
        return self._followers.keys()

    def remove(self, id_: int) -> None:
        del self._followers[id_]

    def step(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        ids = sorted({*self._followers, *marks})
        if len(ids) > 1 and gpu_index(frame.pixels) is not None:
            wait_for(frame.pixels)  # other threads cannot see the stream that fills the frame
        proposals = map_on_threads(lambda id_: self._propose(id_, frame, marks.get(id_)), ids)
        estimates = dict(zip(ids, proposals, strict=True))
        if len(ids) > 1 and not self._followers[ids[0]].fills_box:
            estimates = self._settle(estimates, marks, frame.shape)
        self._regions = {id_: estimate.outline.region for id_, estimate in estimates.items() if estimate.outline}
        map_on_threads(lambda id_: self._learn(id_, frame, None if id_ in marks else estimates[id_]), ids)
        return estimates

    def _propose(self, id_: int, frame: Frame, mark: Mark | None) -> Estimate:
        if mark is None:
            return self._followers[id_].propose(frame)
        if id_ in self._followers:
            return self._followers[id_].correct(frame, mark)
        follower = self._make_follower(self._backend.sibling(), np.random.default_rng([self._seed, id_]))
        estimate = follower.start(frame, mark)
        self._followers[id_] = follower
        return estimate

    def _learn(self, id_: int, frame: Frame, estimate: Estimate | None) -> None:
        if estimate is not None:
            self._followers[id_].learn(frame, estimate)
        self._followers[id_].backend.release_inputs()

    def _settle(self, proposals: dict[int, Estimate], marks: Marks, shape: Shape) -> dict[int, Estimate]:
        """Give each pixel to the object whose centre is nearest, in its own sizes. The user's word beats that.

        An object that was lost or has jumped cannot turn up on another, which is probably its look-alike.
        """
        outlines = {id_: proposal.outline for id_, proposal in proposals.items() if proposal.outline}
        stayed = {
            id_ for id_, last in self._regions.items() if id_ in outlines and last.intersection(outlines[id_].region)
        }
        returning = outlines.keys() - stayed - marks.keys()
        owners, distances = np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32)
        for id_, outline in outlines.items():
            (x, y, w, h), pixels = proposals[id_].box, outline.region.slices
            rows, columns = np.ogrid[pixels]
            distance = np.hypot((columns + 0.5 - x) / w - 0.5, (rows + 0.5 - y) / h - 0.5)
            distance = np.full_like(distance, -1) if id_ in marks else distance + _BEHIND * (id_ in returning)
            wins = outline.mask() & (distance < distances[pixels])
            owners[pixels][wins], distances[pixels][wins] = id_, distance[wins]

        estimates = dict(proposals)
        for id_, outline in outlines.items():
            taken = outline.mask() & (owners[outline.region.slices] != id_)
            if id_ in returning and taken.sum() > _SAME_OBJECT * outline.area():
                estimates[id_] = Estimate.lost(shape)
            elif taken.any():
                left = Outline.from_coverage(outline.coverage() * ~taken, outline.region.left, outline.region.top)
                estimates[id_] = Estimate.from_outline(shape, left, proposals[id_].score)
        return estimates
