"""The one loop over a video, which ``Tracker``, ``MultiTracker`` and the command line share."""

import pickle
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeAlias

from gputrack.frame import Frame, FrameChecker
from gputrack.io.files import ScratchStack
from gputrack.io.footage import Footage, Shot
from gputrack.io.result import Result
from gputrack.session.engine import FindingEngine, NothingToTrack
from gputrack.session.hindsight import with_hindsight
from gputrack.session.marks import Mark, Marks
from gputrack.session.sampling import LOOK_AHEAD, SAMPLES, spread_samples
from gputrack.session.session import Session

_Frames: TypeAlias = Iterator[tuple[Shot, Frame]]


class Discovery(NamedTuple):
    """How to mark the main moving object, given the first few frames."""

    frames_needed: int
    find: Callable[[Sequence[Frame]], Mark]


@dataclass
class Plan:
    """What the user says of a video, by frame number. With no marks on ``start``, the tracker finds what to follow."""

    start: int
    marks: Mapping[int, Marks]
    removals: Mapping[int, Collection[int]] = field(default_factory=dict)

    def check(self, footage: Footage) -> None:
        for number in (self.start, *self.marks, *self.removals):
            if number < footage.first or (footage.stop is not None and number >= footage.stop):
                last = "the end" if footage.stop is None else footage.stop - 1
                raise ValueError(f"frame {number} is outside the frames to track, {footage.first} to {last}")

    def check_removals(self) -> None:
        """For engines that follow only what is marked, or else object 1."""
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


def _peek(ahead: _Frames, count: int) -> tuple[list[Frame], _Frames]:
    """Up to ``count`` of the next frames, and an iterator that still gives them. An error waits for its turn."""
    head: list[tuple[Shot, Frame]] = []
    failure = None
    try:
        for shot, frame in islice(ahead, count):
            head.append((shot, frame.copy()))
    except (OSError, ValueError) as error:
        failure = error

    def again() -> _Frames:
        while head:
            yield head.pop(0)
        if failure is not None:
            raise failure
        yield from ahead

    return [frame for _, frame in head], again()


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
        plan = self.plan
        backward = self.open_session() if plan.start > self.footage.first else None
        session = self.open_session()
        engine = session.engine
        plan.check(self.footage)
        if not isinstance(engine, FindingEngine):
            plan.check_removals()
        with closing(self.footage.shots(plan.start)) as shots:
            ahead: _Frames = map(self._checked, shots)
            first = next(ahead)
            # Every mark is checked now, not an hour into the run.
            self._marks = {n: self._marks_at(n, first[1]) for n in plan.marks}
            if isinstance(engine, FindingEngine):
                first = first[0], first[1].copy()
                samples, is_whole, ahead = self._samples(first[1], ahead)
                for each in (session, backward):
                    if each is not None and isinstance(each.engine, FindingEngine):
                        each.engine.prepare(samples, is_whole, first[1], self._marks.get(plan.start, {}))
                del samples
            elif not self._marks.get(plan.start):
                first = first[0], first[1].copy()
                head, ahead = _peek(ahead, self.discovery.frames_needed - 1)
                self._marks[plan.start] = {1: self.discovery.find([first[1], *head])}
            if backward is not None:
                yield from self._before(backward, *first)
            for result in with_hindsight(self._after(session, first, ahead, backward), engine, plan.start):
                yield result
        if (late := max((*plan.marks, *plan.removals), default=0)) > result.number:
            raise ValueError(f"frame {late} was given a change, but {self.footage.name} ends at frame {result.number}")
        if isinstance(engine, FindingEngine) and not engine.highest_id:
            raise NothingToTrack(f"no object was found in {self.footage.name}: {engine.summary}")

    def _samples(self, first: Frame, ahead: _Frames) -> tuple[list[Frame], bool, _Frames]:
        """Frames from all through the video or else from its start, whether they span it, and what is still ahead."""
        if self.footage.stated_length is not None:
            return spread_samples(self.footage, self.check) or [first], True, ahead
        head, ahead = _peek(ahead, LOOK_AHEAD - 1)
        return [first, *head][:: len(head) // SAMPLES + 1], len(head) < LOOK_AHEAD - 1, ahead

    def _after(
        self, session: Session, first: tuple[Shot, Frame], ahead: _Frames, backward: Session | None
    ) -> Iterator[Result]:
        yield self._step(session, *first)
        if backward is not None and isinstance(session.engine, FindingEngine):
            session.engine.reserve_ids(backward.highest_id)  # both passes gave the same ids in their common frame
        for shot, frame in ahead:
            yield self._step(session, shot, frame)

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
            elif id_ > session.highest_id and isinstance(session.engine, FindingEngine):
                raise ValueError(f"cannot remove object {id_} at frame {shot.number}: it has not started by then")
        estimates = session.step(frame, self._marks.get(shot.number, {}))
        return Result(shot.number, shot.time, frame.shape, estimates, self._kept(frame))

    def _before(self, session: Session, start: Shot, frame: Frame) -> Iterator[Result]:
        failure = None
        session.step(frame, self._marks[start.number])
        with closing(_Stack()) as stack:
            try:
                with closing(self.footage.shots_before(start.number)) as shots:
                    steps = (self._step(session, *self._checked(shot)) for shot in shots)
                    for result in with_hindsight(steps, session.engine, start.number, direction=-1):
                        stack.push_result(result)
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
