"""The one loop over a video, which ``Tracker``, ``MultiTracker`` and the command line share."""

import pickle
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeAlias

from gputrack.frame import Frame, FrameChecker
from gputrack.io.files import ScratchStack
from gputrack.io.footage import Footage, Shot
from gputrack.io.result import Result
from gputrack.session.discovery import Discovery, discover_anywhere, nothing_stands_out
from gputrack.session.doubting import with_doubts
from gputrack.session.engine import FindingEngine, NothingToTrack
from gputrack.session.hindsight import with_hindsight
from gputrack.session.marks import Mark, Marks
from gputrack.session.repair import Repair, with_repairs
from gputrack.session.sampling import LOOK_AHEAD, SAMPLES, spread_samples
from gputrack.session.session import Session

_Frames: TypeAlias = Iterator[tuple[Shot, Frame]]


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

    def says_anything(self, footage: Footage) -> bool:
        return self.start != footage.first or any(self.marks.values()) or bool(self.removals)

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

    repairs: bool = False
    """Carry each correction back too. Results wait until the last correction, and some frames are read again."""

    def results(self) -> Generator[Result, None, None]:
        session = self.open_session()
        self.plan.check(self.footage)
        if isinstance(session.engine, FindingEngine):
            yield from self._one_pass(session)
            return
        self.plan.check_removals()
        can_seek = self.footage.stated_length is not None
        if can_seek and not self.plan.says_anything(self.footage):
            self._checked(self.footage.shot(self.plan.start))  # it sets the intensity range, and reports its faults
            start, mark = discover_anywhere(self.discovery, self.footage, self.check)
            self.plan = replace(self.plan, start=start, marks={start: {1: mark}})
        with closing(self._one_pass(session)) as results:
            if can_seek and self.repairs and self.plan.marks.keys() - {self.plan.start}:
                repair = Repair(self.footage, self.check, self.open_session, self.plan.marks, self.on_frame)
                results = with_repairs(results, repair, self.plan.start, self._kept if self.with_frames else None)
            yield from with_doubts(results, self.plan.marks, session.engine.sure_score)

    def revised(self, results: Iterable[Result]) -> Iterator[Result]:
        """An earlier run's results, with the plan's marks carried into them both ways."""
        engine, held = self.open_session().engine, {result.number: result for result in results}
        if isinstance(engine, FindingEngine) or self.footage.stated_length is None:
            raise ValueError("only marked objects can be revised, and in frames that can be read again; track anew")
        marks = {number: marks for number, marks in sorted(self.plan.marks.items()) if marks}
        if outside := marks.keys() - held.keys():
            raise ValueError(f"frame {min(outside)} was given a correction, but is not among the tracked frames")
        if self._checked(self.footage.shot(min(held)))[1].shape != held[min(held)].frame_shape:
            raise ValueError("frames are not of the tracked size; pass those that were tracked")
        repair = Repair(self.footage, self.check, self.open_session, marks, self.on_frame)
        for number in marks:
            repair.apply(held, number, 1, is_trusted=True)
            repair.apply(held, number, -1, is_trusted=False)
        return with_doubts(held.values(), marks, engine.sure_score)

    def _one_pass(self, session: Session) -> Generator[Result, None, None]:
        plan, engine = self.plan, session.engine
        backward = self.open_session() if plan.start > self.footage.first else None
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
                head, ahead = _peek(ahead, LOOK_AHEAD - 1)
                if (finding := self.discovery([first[1], *head], True)) is None:
                    raise nothing_stands_out(f"the first {len(head) + 1} frame(s) of {self.footage.name}")
                self._marks[plan.start] = {1: finding.mark}
                del head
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
        return Result(shot.number, shot.time, frame.shape, estimates, self._kept(frame), origin=self.footage.origin)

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
