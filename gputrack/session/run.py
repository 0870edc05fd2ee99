"""The one loop over a video, which ``Tracker``, ``MultiTracker`` and the command line share."""

import pickle
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from gputrack.frame import Frame, FrameChecker
from gputrack.io.files import ScratchStack
from gputrack.io.footage import Footage, Shot
from gputrack.io.result import Result
from gputrack.session.marks import Mark, Marks
from gputrack.session.session import Session


class Discovery(NamedTuple):
    """How to mark the main moving object, given the first few frames."""

    frames_needed: int
    find: Callable[[Sequence[Frame]], Mark]


@dataclass
class Plan:
    """What the user says of a video, by frame number. With no marks on ``start``, object 1 is whatever moves."""

    start: int
    marks: Mapping[int, Marks]
    removals: Mapping[int, Collection[int]] = field(default_factory=dict)

    def check(self, footage: Footage) -> None:
        for number in (self.start, *self.marks, *self.removals):
            if number < footage.first or (footage.stop is not None and number >= footage.stop):
                last = "the end" if footage.stop is None else footage.stop - 1
                raise ValueError(f"frame {number} is outside the frames to track, {footage.first} to {last}")
        for number, ids in self.removals.items():
            between = (n for n in self.marks if min(self.start, number) <= n <= max(self.start, number) and n != number)
            known = set() if self.marks.get(self.start) else {1}
            if unknown := set(ids) - known.union(*(self.marks[n] for n in between)):
                raise ValueError(f"cannot remove object {min(unknown)} at frame {number}: it has not started by then")


class _Stack(ScratchStack):
    """Results in a temporary file, so that a backward pass of any length can be given out in forward order."""

    def push_result(self, result: Result) -> None:
        self.push(pickle.dumps(result._replace(frame=None)))

    def pop_result(self) -> Result:
        return pickle.loads(self.pop())  # the file has no name, so only we can write it


@dataclass
class Run:
    """Tracks from the plan's start back to the footage's first frame and on to its last; gives results in order."""

    footage: Footage
    plan: Plan
    check: FrameChecker
    open_session: Callable[[], Session]
    discovery: Discovery
    with_frames: bool = False
    on_frame: Callable[[], None] = lambda: None
    """Called before each frame is tracked, in either direction. It may raise to end the run."""

    def results(self) -> Generator[Result, None, None]:
        self.plan.check(self.footage)
        with closing(self.footage.shots(self.plan.start)) as shots:
            ahead = map(self._checked, shots)
            head = [next(ahead)]
            # Every mark is checked now, not an hour into the run.
            self._marks = {n: self._marks_at(n, head[0][1]) for n in self.plan.marks}
            if not self._marks.get(self.plan.start):
                head = [
                    (shot, frame.copy()) for shot, frame in chain(head, islice(ahead, self.discovery.frames_needed - 1))
                ]
                self._marks[self.plan.start] = {1: self.discovery.find([frame for _, frame in head])}
            if self.plan.start > self.footage.first:
                yield from self._before(*head[0])
            session = self.open_session()
            for shot, frame in chain(head, ahead):
                yield self._step(session, shot, frame)
        if (late := max((*self.plan.marks, *self.plan.removals), default=0)) > shot.number:
            raise ValueError(f"frame {late} was given a change, but {self.footage.name} ends at frame {shot.number}")

    def _marks_at(self, number: int, frame: Frame) -> dict[int, Mark]:
        try:
            return {id_: mark.within(frame.shape) for id_, mark in self.plan.marks[number].items()}
        except ValueError as error:
            if number == self.plan.start:
                raise
            raise ValueError(f"the correction for frame {number}: {error}") from None

    def _checked(self, shot: Shot) -> tuple[Shot, Frame]:
        try:
            return shot, self.check(shot.image)
        except ValueError as error:
            raise ValueError(f"{error} (frame {shot.number} of {self.footage.name})") from None

    def _kept(self, frame: Frame) -> Frame | None:
        if not self.with_frames:
            return None
        return frame if self.footage.owns_frames else frame.copy()

    def _step(self, session: Session, shot: Shot, frame: Frame) -> Result:
        self.on_frame()
        for id_ in self.plan.removals.get(shot.number, ()):
            if id_ in session.ids:
                session.remove(id_)
        estimates = session.step(frame, self._marks.get(shot.number, {}))
        return Result(shot.number, shot.time, frame.shape, estimates, self._kept(frame))

    def _before(self, start: Shot, frame: Frame) -> Iterator[Result]:
        session, failure = self.open_session(), None
        session.step(frame, self._marks[start.number])
        with closing(_Stack()) as stack:
            try:
                with closing(self.footage.shots_before(start.number)) as shots:
                    for shot in shots:
                        stack.push_result(self._step(session, *self._checked(shot)))
            except (KeyboardInterrupt, OSError, ValueError) as error:
                failure = error  # raised once the finished frames have been given out
            if self.with_frames and stack:
                with closing(self.footage.shots(start.number - len(stack), start.number)) as shots:
                    for shot in shots:
                        yield stack.pop_result()._replace(frame=self._kept(self.check(shot.image)))
            while stack:
                yield stack.pop_result()
        if failure is not None:
            raise failure
