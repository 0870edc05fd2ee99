"""One pass over one video, for any number of objects."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import TypeVar

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend
from gputrack.backends.cuda.cupy_runtime import wait_for
from gputrack.estimate import Estimate, Outline
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.trackers.follower import Follower, Hint

T = TypeVar("T")
_SAME_OBJECT = 0.3  # the share of a mask that must lie on another


class Session:
    """Steps every object through a frame: all propose, shared pixels are settled, and only then do they learn."""

    def __init__(
        self, make_follower: Callable[[Backend, np.random.Generator], Follower], backend: Backend, seed: int
    ) -> None:
        self._make_follower, self._backend, self._seed = make_follower, backend, seed
        self.followers: dict[int, Follower] = {}
        self._regions: dict[int, Region] = {}
        self._threads = ThreadPoolExecutor(os.cpu_count())  # starts no thread until it is used

    def step(self, frame: Frame, hints: Mapping[int, Hint]) -> dict[int, Estimate]:
        """A hint starts an object with a new id and corrects one with a known id."""
        ids = sorted({*self.followers, *hints})
        if len(ids) > 1 and gpu_index(frame.pixels) is not None:
            wait_for(frame.pixels)  # other threads cannot see the stream that fills the frame
        proposals = dict(zip(ids, self._each(lambda id_: self._propose(id_, frame, hints.get(id_)), ids), strict=True))
        estimates = self._settle(proposals, hints)
        self._regions = {id_: estimate.outline.region for id_, estimate in estimates.items() if estimate.outline}
        self._each(lambda id_: self.followers[id_].learn(frame, estimates[id_]), [i for i in ids if i not in hints])
        return estimates

    def _each(self, work: Callable[[int], T], ids: list[int]) -> list[T]:
        return list(self._threads.map(work, ids) if len(ids) > 1 else map(work, ids))

    def _propose(self, id_: int, frame: Frame, hint: Hint | None) -> Estimate:
        if hint is None:
            return self.followers[id_].propose(frame)
        if id_ in self.followers:
            return self.followers[id_].correct(frame, hint)
        follower = self._make_follower(self._backend.sibling(), np.random.default_rng([self._seed, id_]))
        estimate = follower.start(frame, hint)
        self.followers[id_] = follower
        return estimate

    def _settle(self, proposals: dict[int, Estimate], hints: Mapping[int, Hint]) -> dict[int, Estimate]:
        """Give each pixel that two objects want to the stronger claim. The user's word beats any claim.

        An object that was lost or has jumped cannot turn up on another, which is probably its look-alike.
        """
        outlines = {i: p.outline for i, p in proposals.items() if p.outline and not self.followers[i].fills_box}
        kept: dict[int, np.ndarray] = {}
        stayed = {i for i, region in self._regions.items() if i in outlines and region.intersection(outlines[i].region)}
        returning = outlines.keys() - stayed - hints.keys()
        for a, b in combinations(outlines, 2):
            region = outlines[a].region.intersection(outlines[b].region)
            if region is None or not (both := outlines[a].mask(region) & outlines[b].mask(region)).any():
                continue
            if impostors := [i for i in (a, b) if i in returning and both.sum() > _SAME_OBJECT * outlines[i].area()]:
                kept[impostors[-1]] = np.zeros(outlines[impostors[-1]].region.shape, np.uint8)
                continue
            claim_a, claim_b = (np.inf if i in hints else self.followers[i].claim(proposals[i], region) for i in (a, b))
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
