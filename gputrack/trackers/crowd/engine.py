"""CrowdTracker's frame, step by step."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gputrack.arrays import as_array
from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate
from gputrack.session.engine import FindingEngine, News, NothingToTrack
from gputrack.session.marks import Marks
from gputrack.session.sampling import LOOK_AHEAD, SAMPLES
from gputrack.trackers.crowd.arena import Arena
from gputrack.trackers.crowd.linker import HINDSIGHT, Linker
from gputrack.trackers.crowd.marking import with_marks
from gputrack.trackers.crowd.rules import Rules
from gputrack.trackers.crowd.study import Given, Method, study

_FIRST_RESTUDY, _LAST_RESTUDY = 4, 2048  # live footage is studied again each time that its length doubles


class Crowd(FindingEngine):
    hindsight = HINDSIGHT

    def __init__(self, backend: Backend, count: int | None, divisions: bool, arena: Arena | None, seed: int) -> None:
        self._backend, self._arena, self._given = backend, arena, Given(count, divisions, None, seed)
        self._linker = Linker(Rules(count, divisions))
        self._method: Method | None = None
        self._summary = "no frame has been seen"
        self._examples: tuple[Frame, Marks] | None = None
        self._samples: list[Frame] = []
        self._steps, self._next_study = 0, 0

    def step(self, frame: Frame, marks: Marks) -> Mapping[int, Estimate]:
        self._linker.check_room(marks)
        if self._next_study >= 0:
            self._learn_live(frame, marks)
        if (method := self._method) is None:
            estimates = self._linker.skip(frame.shape)
        else:
            pieces = method.finder.find(frame)
            method.finder.learn(pieces, pieces.table["area"] >= method.rules.least_area)
            pieces, marked = with_marks(pieces, marks, method.finder, frame) if marks else (pieces, {})
            estimates = self._linker.step(pieces, frame.shape, marked, method.finder.detail())
        self._steps += 1
        return estimates

    def prepare(self, samples: Sequence[Frame], is_whole: bool, first: Frame, marks: Marks) -> None:
        self._linker.check_room(marks)
        self._next_study = -1 if is_whole else _power_of_two_from(LOOK_AHEAD)
        try:
            self._study(samples, first, marks)
        except NothingToTrack:
            if is_whole:
                raise

    def _learn_live(self, frame: Frame, marks: Marks) -> None:
        """Keep samples that are spread evenly over all frames so far, and study them again from time to time."""
        interval = _power_of_two_from(self._steps / (SAMPLES - 1))
        if self._steps % interval == 0:
            kept = self._samples if len(self._samples) < SAMPLES else self._samples[::2]
            self._samples = [*kept, _kept(frame)]
        if self._steps < self._next_study and not (marks and self._method is None):
            return
        with suppress(NothingToTrack):  # an arena may be empty at first, and the summary says so
            self._study(self._samples, frame, marks)
        self._next_study = max(2 * self._steps, _FIRST_RESTUDY)
        if self._method is None:
            self._next_study = min(self._next_study, self._steps + 16 * _FIRST_RESTUDY)
        elif self._steps >= _LAST_RESTUDY:
            self._next_study, self._samples, self._examples = -1, [], None

    def _study(self, samples: Sequence[Frame], frame: Frame, marks: Marks) -> None:
        if marks and self._method is None:
            self._examples = _kept(frame), marks
        given = replace(self._given, arena=None if self._arena is None else self._arena.mask(frame.shape))
        try:
            self._method = study(self._backend, samples, *(self._examples or (frame, {})), given)
        except NothingToTrack as error:
            self._summary = self._summary if self._method else str(error)
            raise
        self._linker.rules, self._summary = self._method.rules, self._method.summary

    def remove(self, id_: int) -> None:
        self._linker.hide(id_)

    def reserve_ids(self, highest: int) -> None:
        self._linker.highest_id = max(self._linker.highest_id, highest)

    def open_doubts(self) -> list[Doubt]:
        return self._linker.open_doubts()

    @property
    def ids(self) -> Collection[int]:
        objects = self._linker.objects
        return objects["id"][~objects["is_hidden"]].tolist()

    @property
    def highest_id(self) -> int:
        return self._linker.highest_id

    @property
    def news(self) -> News:
        return self._linker.news

    @property
    def summary(self) -> str:
        return self._summary


def _power_of_two_from(least: float) -> int:
    return 1 << max(int(np.ceil(least)) - 1, 0).bit_length()


def _kept(frame: Frame) -> Frame:
    return Frame(np.array(as_array(frame.pixels, "frame", scan=False)), frame.gain, frame.offset)
