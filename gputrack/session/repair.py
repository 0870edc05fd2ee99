"""Carrying a correction into frames that are tracked already, only as far as it changes them."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

from gputrack.frame import Frame, FrameChecker
from gputrack.io.footage import Footage
from gputrack.io.result import Result
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.marks import Marks
from gputrack.session.session import Session

SAME_TRACK, _REJOINED = 0.7, 3  # two tracks have met once they overlap this much in so many frames running

Results = dict[int, Result]
"""By frame number."""


class Detour:
    """One object's new estimates, from a mark to where they meet its old track again.

    If it is not trusted, a detour that never meets the old track replaces only as much as it scores better on.
    """

    def __init__(self, is_trusted: bool, same_track: float = SAME_TRACK) -> None:
        self._is_trusted, self._same_track = is_trusted, same_track
        self._held: dict[int, Estimate] = {}
        self._agreed = 0  # the last so many frames
        self._better, self._gain = 0, 0.0  # how many of those held score better, and the sum of the gains since

    @property
    def has_rejoined(self) -> bool:
        return self._agreed >= _REJOINED

    def add(self, number: int, estimate: Estimate, old: Estimate | None) -> None:
        self._held[number] = estimate
        self._agreed = self._agreed + 1 if old is not None and self._agree(estimate, old) else 0
        self._gain += math.inf if old is None else estimate.score - old.score
        if self._gain > 0:
            self._better, self._gain = len(self._held), 0.0

    def take(self, is_over: bool) -> dict[int, Estimate]:
        """By frame number, the estimates that are now sure to replace the old ones. Each is given once."""
        count = max(len(self._held) - self._agreed, 0)
        if not self._is_trusted and not (is_over and self._agreed):
            count = min(count, self._better)
        self._better = max(self._better - count, 0)
        return {number: self._held.pop(number) for number in list(islice(self._held, count))}

    def _agree(self, one: Estimate, other: Estimate) -> bool:
        if one.outline is None or other.outline is None:
            return False
        return one.outline.overlap(other.outline) > self._same_track


@dataclass
class Repair:
    footage: Footage
    check: FrameChecker
    open_session: Callable[[], Session]
    marks: Mapping[int, Marks]
    """All that the user has marked, by frame number. No repair passes another mark of its object."""
    on_frame: Callable[[], None]

    def apply(self, results: Results, number: int, direction: int, is_trusted: bool) -> None:
        """Follow frame ``number``'s marks one way until each rejoins its old track, and put that in ``results``.

        If it ``is_trusted``, it takes the marked frame too, and may start an object.
        """
        session, marks = self.open_session(), self.marks[number]
        detours = {id_: Detour(is_trusted) for id_ in marks}
        for id_, estimate in session.step(self.check(self.footage.shot(number).image), marks).items():
            if is_trusted:
                results[number] = _replaced(results[number], id_, estimate, session.engine.has_own_pixels)
        if number + direction not in results:
            return
        with closing(self.footage.shots(number + 1) if direction > 0 else self.footage.shots_before(number)) as shots:
            for shot in shots:
                old = results[shot.number].estimates if shot.number in results else {}
                for id_ in session.ids:
                    is_known = id_ in old or (is_trusted and shot.number in results)
                    if detours[id_].has_rejoined or not is_known or id_ in self.marks.get(shot.number, ()):
                        session.remove(id_)
                if not session.ids:
                    break
                self.on_frame()
                for id_, estimate in session.step(self.check(shot.image)).items():
                    detours[id_].add(shot.number, estimate, old.get(id_))
        for id_, detour in detours.items():
            for at, estimate in detour.take(is_over=True).items():
                results[at] = _replaced(results[at], id_, estimate, session.engine.has_own_pixels)


def _replaced(result: Result, id_: int, estimate: Estimate, takes_pixels: bool) -> Result:
    estimates = {**result.estimates, id_: estimate}
    if takes_pixels and estimate.outline is not None:
        estimates = {
            other: each if other == id_ else without_pixels(each, estimate.outline) for other, each in estimates.items()
        }
    return result._replace(estimates=dict(sorted(estimates.items())))


def without_pixels(estimate: Estimate, taken: Outline | None) -> Estimate:
    own = estimate.outline
    if own is None or taken is None or not own.shared_area(taken):
        return estimate
    rest = Outline.from_coverage(own.coverage() * ~taken.mask(own.region), own.region.left, own.region.top)
    return Estimate.from_outline(estimate.frame_shape, rest, estimate.score * (rest.area() if rest else 0) / own.area())


def with_repairs(
    results: Iterable[Result], repair: Repair, start: int, keep: Callable[[Frame], Frame | None] | None
) -> Generator[Result, None, None]:
    """One pass carries each correction away from ``start``; this carries it back. ``keep`` puts frames in again."""
    held: Results = {}
    ahead, last = iter(results), max(start, *repair.marks)
    try:
        for result in ahead:
            held[result.number] = result._replace(frame=None)
            if result.number == last:
                break
        for number in sorted(repair.marks.keys() & held.keys() - {start}, key=lambda number: abs(number - start)):
            repair.apply(held, number, -1 if number > start else 1, is_trusted=False)
    except (KeyboardInterrupt, OSError, ValueError):
        yield from _with_frames(held, repair, keep)  # what was tracked is not lost
        raise
    yield from chain(_with_frames(held, repair, keep), ahead)


def _with_frames(held: Results, repair: Repair, keep: Callable[[Frame], Frame | None] | None) -> Iterator[Result]:
    if keep is None or not held:
        yield from held.values()
        return
    with closing(repair.footage.shots(min(held), max(held) + 1)) as shots:
        for shot in shots:
            yield held.pop(shot.number)._replace(frame=keep(repair.check(shot.image)))
