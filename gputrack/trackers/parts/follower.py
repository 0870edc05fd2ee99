"""An engine for algorithms that follow each object on their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from itertools import combinations

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend
from gputrack.backends.cuda.cupy_runtime import wait_for
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.engine import Engine
from gputrack.session.marks import Mark, Marks
from gputrack.threads import map_on_threads

_SAME_OBJECT = 0.3  # the share of a mask that must lie on another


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

    def claim(self, proposal: Estimate, region: Region) -> np.ndarray:
        """How strongly the last proposal wants each pixel of ``region``. By default, the nearer object wins."""
        x, y, w, h = proposal.box
        rows, columns = np.ogrid[region.slices]
        return -np.hypot((columns + 0.5 - x) / w - 0.5, (rows + 0.5 - y) / h - 0.5)


class Followers(Engine):
    """Steps every object through a frame: all propose, shared pixels are settled, and only then do they learn."""

    def __init__(
        self, make_follower: Callable[[Backend, np.random.Generator], Follower], backend: Backend, seed: int
    ) -> None:
        self._make_follower, self._backend, self._seed = make_follower, backend, seed
        self.followers: dict[int, Follower] = {}
        self._regions: dict[int, Region] = {}

    @property
    def ids(self) -> Collection[int]:
        return self.followers.keys()

    def remove(self, id_: int) -> None:
        del self.followers[id_]

    def step(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        """A mark starts an object with a new id and corrects one with a known id."""
        ids = sorted({*self.followers, *marks})
        if len(ids) > 1 and gpu_index(frame.pixels) is not None:
            wait_for(frame.pixels)  # other threads cannot see the stream that fills the frame
        proposals = dict(
            zip(ids, map_on_threads(lambda id_: self._propose(id_, frame, marks.get(id_)), ids), strict=True)
        )
        estimates = self._settle(proposals, marks)
        self._regions = {id_: estimate.outline.region for id_, estimate in estimates.items() if estimate.outline}
        map_on_threads(lambda id_: self.followers[id_].learn(frame, estimates[id_]), [i for i in ids if i not in marks])
        return estimates

    def _propose(self, id_: int, frame: Frame, mark: Mark | None) -> Estimate:
        if mark is None:
            return self.followers[id_].propose(frame)
        if id_ in self.followers:
            return self.followers[id_].correct(frame, mark)
        follower = self._make_follower(self._backend.sibling(), np.random.default_rng([self._seed, id_]))
        estimate = follower.start(frame, mark)
        self.followers[id_] = follower
        return estimate

    def _settle(self, proposals: dict[int, Estimate], marks: Marks) -> dict[int, Estimate]:
        """Give each pixel that two objects want to the stronger claim. The user's word beats any claim.

        An object that was lost or has jumped cannot turn up on another, which is probably its look-alike.
        """
        outlines = {i: p.outline for i, p in proposals.items() if p.outline and not self.followers[i].fills_box}
        kept: dict[int, np.ndarray] = {}
        stayed = {i for i, region in self._regions.items() if i in outlines and region.intersection(outlines[i].region)}
        returning = outlines.keys() - stayed - marks.keys()
        for a, b in combinations(outlines, 2):
            region = outlines[a].region.intersection(outlines[b].region)
            if region is None or not (both := outlines[a].mask(region) & outlines[b].mask(region)).any():
                continue
            if impostors := [i for i in (a, b) if i in returning and both.sum() > _SAME_OBJECT * outlines[i].area()]:
                kept[impostors[-1]] = np.zeros(outlines[impostors[-1]].region.shape, np.uint8)
                continue
            claim_a, claim_b = (np.inf if i in marks else self.followers[i].claim(proposals[i], region) for i in (a, b))
            a_wins = np.greater_equal(claim_a, claim_b)
            for id_, loses in ((a, both & ~a_wins), (b, both & a_wins)):
                if id_ not in kept:
                    kept[id_] = outlines[id_].coverage()
                kept[id_][region.within(outlines[id_].region)][loses] = 0

        estimates = dict(proposals)
        for id_, coverage in kept.items():
            outline = Outline.from_coverage(coverage, *outlines[id_].region[:2])
            estimates[id_] = Estimate.from_outline(proposals[id_].frame_shape, outline, proposals[id_].score)
        return estimates
