"""Following marked objects from their loose ends, only as far as that changes their tracks."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from gputrack.geometry import Region, centre_of
from gputrack.results.estimate import Estimate
from gputrack.review.sheet import Pin, Sheet
from gputrack.review.source import Source
from gputrack.review.state import FORWARDS, Change, LooseEnd, Still
from gputrack.review.steps import Swap
from gputrack.review.view import View
from gputrack.session.marks import Mark
from gputrack.session.repair import SAME_TRACK, Detour
from gputrack.session.session import Session

_COMPANY = 4  # neighbours that are followed along with a fix, so that it does not stray onto them


@dataclass
class _Runner:
    """An object on its way."""

    end: LooseEnd
    """Where it would go on from if the sweep were stopped now."""
    detour: Detour


class Sweep:
    """One pass in one direction. Objects join it at their loose ends, and leave it where they change nothing more.

    ``ends`` are in the order in which it meets them. ``now`` gives the results with all its changes so far.
    """

    def __init__(self, source: Source, now: Callable[[], View], ends: list[LooseEnd], fixes_only: bool) -> None:
        self._source, self._now, self._fixes_only = source, now, fixes_only
        self._state, self._first = now().state, ends[0]
        self._direction, self._crowd = self._first.direction, self._state.crowd
        self._waiting: dict[int, list[LooseEnd]] = defaultdict(list)
        for end in ends if self._crowd is None else ends[:1]:
            self._waiting[end.frame].append(end)
        self._runners: dict[int, _Runner] = {}
        self._settled: dict[int, dict[int, Estimate]] = defaultdict(dict)
        self._is_with_crowd = self._crowd is not None and self._first.id not in self._state.loners
        crowd = self._crowd if self._is_with_crowd else None
        self._session = source.tracker.session() if crowd is None else source.crowd_session(crowd)

    def changes(self) -> Iterator[Change]:
        with closing(self._source.stills(self._first.frame, self._direction)) as stills:
            for still in stills:
                sheet = self._now().sheet(still.number)
                if self._runners and self._fixes_only and not sheet.is_tracked:
                    self._park(still.number - self._direction)
                    break
                self._step(still, sheet)
                if not sheet.is_tracked:
                    self._settled.setdefault(still.number, {})
                yield self._change(still)
                if not self._runners:
                    return
        for id_ in list(self._runners):
            self._finish(id_)
        yield self._change(still)

    def _step(self, still: Still, sheet: Sheet) -> None:
        for id_, pin in sheet.pins.items():
            if id_ in self._runners and pin is not Pin.ABSENT:
                self._finish(id_)
        marks, joined = self._join(still.number, sheet)
        estimates = self._session.step(still.frame, marks)
        for id_ in [id_ for id_ in self._runners if id_ not in joined]:
            if id_ not in estimates or self._has_met_another(id_, estimates[id_], still.number, sheet):
                self._finish(id_)
                continue
            self._advance(self._runners[id_], estimates[id_], still.number, sheet)
            if self._runners[id_].detour.has_rejoined:
                self._finish(id_)

    def _join(self, number: int, sheet: Sheet) -> tuple[dict[int, Mark], list[int]]:
        """The marks that start objects in this frame, and the ids of those that are runners from here."""
        ends = [end for end in self._waiting.pop(number, []) if end.id not in self._runners]
        marks = {}
        if number == self._first.frame:
            self._state = self._state.with_ends(ends, [])  # those that cannot be started must not be tried again
            seen = start_lost_objects(self._session, self._source, self._now(), ends)
            marks = marks_of(sheet, self._company(sheet, ends))
            ends = [end for end in ends if end.id in seen]
        else:
            ends = [end for end in ends if sheet.outline_of(end.id)]  # lost ones get a sweep of their own
            self._state = self._state.with_ends(ends, [])
        marks |= marks_of(sheet, [end.id for end in ends])
        for end in ends:
            self._runners[end.id] = _Runner(end, Detour(end.direction == FORWARDS, end.same_track))
            if end.box is not None and end.id in marks and not self._is_with_crowd:  # there it could cover others
                marks[end.id] = Mark.checked(box=end.box)
        return marks, [end.id for end in ends]

    def _company(self, sheet: Sheet, ends: list[LooseEnd]) -> list[int]:
        """Objects that keep their tracks, but are followed too, so that they defend their pixels."""
        starting = {end.id for end in ends}
        if self._is_with_crowd:
            assert self._crowd is not None
            room = None if self._crowd.count is None else self._crowd.count - 1
            return [id_ for id_ in sheet if id_ not in starting][:room]
        own = sheet.outline_of(self._first.id)
        if own is None or not sheet.is_tracked or not self._source.has_own_pixels:
            return []
        box = own.box()
        surroundings = Region.around(box, sheet.frame_shape, 2 * box[2:].max())
        others = set(sheet.near(surroundings)) - starting
        distances = {id_: math.dist(centre_of(sheet[id_].box), centre_of(box)) for id_ in sorted(others)}
        return sorted(distances, key=distances.__getitem__)[:_COMPANY]

    def _has_met_another(self, id_: int, estimate: Estimate, number: int, sheet: Sheet) -> bool:
        """In a crowd, a body that is followed under another id is this object's from here on."""
        if self._crowd is None or estimate.outline is None:
            return False
        twin = sheet.twin_of(id_, estimate.outline, SAME_TRACK)
        if twin is not None and self._direction == FORWARDS:
            self._state = self._state.edited(Swap(frame=number, ids=(id_, twin)))
        return twin is not None

    def _advance(self, runner: _Runner, estimate: Estimate, number: int, sheet: Sheet) -> None:
        id_ = runner.end.id
        if sheet.pins.get(id_) is not Pin.ABSENT:
            runner.end = runner.end._replace(lifts_absence=False)
        elif not runner.end.lifts_absence:
            estimate = Estimate.lost(sheet.frame_shape)
        runner.detour.add(number, estimate, sheet.get(id_))
        if settled := runner.detour.take(is_over=False):
            self._settle(id_, settled)
            runner.end = runner.end._replace(frame=next(reversed(settled)), box=None)

    def _settle(self, id_: int, estimates: Mapping[int, Estimate]) -> None:
        for number, estimate in estimates.items():
            self._settled[number][id_] = estimate

    def _finish(self, id_: int) -> None:
        self._settle(id_, self._runners.pop(id_).detour.take(is_over=True))
        if id_ in self._session.ids:
            self._session.remove(id_)

    def _park(self, number: int) -> None:
        """Leave the runners at the last tracked frame, for the next time that the person tracks."""
        ends = [runner.end._replace(frame=number, box=None) for runner in self._runners.values()]
        self._state = self._state.with_ends([], ends)

    def _change(self, still: Still) -> Change:
        takes_pixels = self._crowd is not None or self._source.has_own_pixels
        sheets = {}
        for number, estimates in self._settled.items():
            sheet = self._now().sheet(number).with_estimates(estimates, takes_pixels)
            for id_ in [id_ for id_ in sheet.pins if id_ in estimates and estimates[id_].found]:
                sheet = sheet.pinned(id_, None)  # its absence is lifted
            sheets[number] = replace(sheet, is_tracked=True, time=still.time if number == still.number else sheet.time)
        self._settled.clear()
        state = self._state.with_ends([], [runner.end for runner in self._runners.values()])
        return Change(state, sheets, still.number, still)


def marks_of(sheet: Sheet, ids: Iterable[int]) -> dict[int, Mark]:
    """The outlines of those of the objects that are found, as marks."""
    outlines = {id_: sheet.outline_of(id_) for id_ in ids}
    return {id_: Mark(outline.box(), outline) for id_, outline in outlines.items() if outline is not None}


def start_lost_objects(session: Session, source: Source, view: View, ends: list[LooseEnd]) -> set[int]:
    """Show a session the objects that are lost at their ends, as they last were. Gives the ids that were ever seen."""
    seen = {end.id: view.last_seen(end.id, end.frame, end.direction) for end in ends}
    lost = {end.id: number for end in ends if (number := seen[end.id]) is not None and number != end.frame}
    for number in sorted(set(lost.values()), reverse=bool(ends) and ends[0].direction != FORWARDS):
        ids = [id_ for id_ in lost if lost[id_] == number]
        session.step(source.still(number).frame, marks_of(view.sheet(number), ids))
    return {id_ for id_, number in seen.items() if number is not None}
