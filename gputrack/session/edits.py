"""A person's fixes that need no tracking: swapping two ids, and saying that an object is absent."""

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from gputrack.arrays import as_count
from gputrack.io.result import Result
from gputrack.results.estimate import Estimate
from gputrack.results.packed import PackedEstimates
from gputrack.session.marks import as_id, by_frame


@dataclass(frozen=True)
class Edits:
    """Ids are those that the results have at the frame in question, once the swaps up to there are made."""

    swaps: list[tuple[int, int, int]]
    """A frame and two ids, by rising frame."""
    absences: list[tuple[int, int, int]]
    """An id, and the first and last frame."""

    @classmethod
    def checked(cls, swaps: Any, absences: Any) -> Self:
        """From ``{frame: [(id, id), ...]}`` and ``{id: [(first, last), ...]}``."""
        if not isinstance(absences, Mapping | None):
            raise TypeError(f"absences must be a dict with ids as keys, got {type(absences).__name__}")
        pairs = [
            (number, as_id(one), as_id(other))
            for number, given in sorted(by_frame(swaps, "swaps").items())
            for one, other in _pairs(given, "swaps")
        ]
        spans = [
            (as_id(id_), as_count(first, "an absence's first frame"), as_count(last, "an absence's last frame", first))
            for id_, given in (absences or {}).items()
            for first, last in _pairs(given, "absences")
        ]
        return cls(pairs, spans)

    def tracked_id(self, number: int, id_: int) -> int:
        """The tracker's own id for the object that has ``id_`` in a frame."""
        for since, one, other in reversed(self.swaps):
            id_ = _exchanged(id_, one, other) if since <= number else id_
        return id_

    def shown_id(self, number: int, id_: int) -> int:
        for since, one, other in self.swaps:
            id_ = _exchanged(id_, one, other) if since <= number else id_
        return id_

    def apply(self, results: Iterable[Result]) -> Generator[Result, None, None]:
        """An edit that turns out to name no object or frame is an error, after the last result."""
        seen: set[int] = set()
        number = -1
        for result in results:
            number, estimates = result.number, result.estimates
            seen.update(estimates)
            for since, one, other in self.swaps:
                estimates = _swapped(estimates, one, other) if since <= number else estimates
            absent = [id_ for id_, first, last in self.absences if first <= number <= last and id_ in estimates]
            parents = {self.shown_id(number, id_): self.shown_id(number - 1, of) for id_, of in result.parents.items()}
            doubts = tuple(
                doubt._replace(ids=tuple(sorted(self.shown_id(doubt.last, id_) for id_ in doubt.ids)))
                for doubt in result.doubts
            )
            estimates = _with_lost(estimates, absent, result) if absent else estimates
            yield result._replace(estimates=estimates, parents=parents, doubts=doubts)
        named = {id_ for _, *ids in self.swaps for id_ in ids} | {id_ for id_, _, _ in self.absences}
        if unknown := named - seen:
            raise ValueError(f"there is no object {min(unknown)} to swap or to mark absent")
        firsts = [since for since, _, _ in self.swaps] + [first for _, first, _ in self.absences]
        if (late := max(firsts, default=-1)) > number:
            raise ValueError(f"frame {late} was given a change, but the last frame is {number}")


def _exchanged(id_: int, one: int, other: int) -> int:
    return {one: other, other: one}.get(id_, id_)


def _pairs(given: Any, name: str) -> list[tuple[Any, Any]]:
    try:
        return [(one, other) for one, other in given]
    except (TypeError, ValueError):
        raise TypeError(f"each value of {name} must be a list of pairs, as in [(1, 2)], got {given!r}") from None


def _swapped(estimates: Mapping[int, Estimate], one: int, other: int) -> Mapping[int, Estimate]:
    if isinstance(estimates, PackedEstimates):
        return estimates.swapped(one, other)
    renamed = {_exchanged(id_, one, other): estimate for id_, estimate in estimates.items()}
    return dict(sorted(renamed.items()))


def _with_lost(estimates: Mapping[int, Estimate], ids: list[int], result: Result) -> Mapping[int, Estimate]:
    if isinstance(estimates, PackedEstimates):
        return estimates.with_lost(ids)
    return {**estimates, **dict.fromkeys(ids, Estimate.lost(result.frame_shape))}
