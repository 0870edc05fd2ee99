"""Carrying a correction into frames that are tracked already, only as far as it changes them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gputrack.frame import Frame, FrameChecker
from gputrack.io.footage import Footage
from gputrack.io.result import Result
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.marks import Marks
from gputrack.session.session import Session

_SAME, _REJOINED = 0.7, 3  # two tracks have met once they overlap this much in so many frames running

Results = dict[int, Result]
"""By frame number."""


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

        If it ``is_trusted``, it takes the marked frame too, and may start an object. If not, a track that never rejoins
        replaces only as much as it scores better on.
        """
        session, marks = self.open_session(), self.marks[number]
        tracks: dict[int, dict[int, Estimate]] = {id_: {} for id_ in marks}
        agreed = dict.fromkeys(marks, 0)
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
                    if agreed[id_] == _REJOINED or not is_known or id_ in self.marks.get(shot.number, ()):
                        session.remove(id_)
                if not session.ids:
                    break
                self.on_frame()
                for id_, estimate in session.step(self.check(shot.image)).items():
                    tracks[id_][shot.number] = estimate
                    agreed[id_] = agreed[id_] + 1 if id_ in old and _agree(estimate, old[id_]) else 0
        for id_, track in tracks.items():
            kept = len(track) - agreed[id_]
            if not (agreed[id_] or is_trusted):
                gains = [estimate.score - results[at].estimates[id_].score for at, estimate in track.items()]
                kept = int(np.cumsum([0, *gains]).argmax())
            for at in list(track)[:kept]:
                results[at] = _replaced(results[at], id_, track[at], session.engine.has_own_pixels)


def _replaced(result: Result, id_: int, estimate: Estimate, takes_pixels: bool) -> Result:
    estimates = {**result.estimates, id_: estimate}
    if takes_pixels and estimate.outline is not None:
        estimates = {
            other: each if other == id_ else _without(each, estimate.outline) for other, each in estimates.items()
        }
    return result._replace(estimates=dict(sorted(estimates.items())))


def _without(estimate: Estimate, taken: Outline) -> Estimate:
    own = estimate.outline
    if own is None or not own.shared_area(taken):
        return estimate
    rest = Outline.from_coverage(own.coverage() * ~taken.mask(own.region), own.region.left, own.region.top)
    return Estimate.from_outline(estimate.frame_shape, rest, estimate.score * (rest.area() if rest else 0) / own.area())


def _agree(one: Estimate, other: Estimate) -> bool:
    return one.outline is not None and other.outline is not None and one.outline.overlap(other.outline) > _SAME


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
