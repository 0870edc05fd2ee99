"""The stretches of marked objects' tracks that a person should check, read from the results as they pass."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gputrack.geometry import overlap_area
from gputrack.io.result import Result
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate

LOST, FOUND_AGAIN = "lost", "found again after a loss"
LOW_SCORE, NEW_SIZE, TOUCHING = "low score", "sudden change of size", "touching"
PAUSE = 3  # frames without a reason that end its stretch
_SIZE_PACE, _SUDDEN = 0.25, 1.7  # the usual area's, and the ratio to it that is a doubt
_TOUCH = 0.1  # of the smaller box


@dataclass
class _Stretch:
    first: int
    last: int
    severity: float


class Doubter:
    """It goes on with what ``before`` knows of the objects, but not with its open doubts."""

    def __init__(
        self, marks: Mapping[int, Collection[int]], sure_score: float, before: "Doubter | None" = None
    ) -> None:
        self._marks, self._sure_score = marks, sure_score
        self._open: dict[tuple[tuple[int, ...], str], _Stretch] = {}
        self._usual_areas: dict[int, float] = dict(before._usual_areas) if before else {}
        self._last_seen: dict[int, Estimate] = dict(before._last_seen) if before else {}
        self._lost: set[int] = set(before._lost) if before else set()

    @property
    def has_open(self) -> bool:
        return bool(self._open)

    def see(self, result: Result) -> tuple[Doubt, ...]:
        """Gives the doubts that this frame ends."""
        number, found = result.number, {}
        for id_ in self._marks.get(number, ()):  # the user's word is in no doubt
            self._usual_areas.pop(id_, None)
            self._lost.discard(id_)
        for id_, estimate in result.estimates.items():
            if estimate.outline is None:
                self._lost.add(id_)
                self._note(number, (id_,), LOST, 0.5)
            else:
                self._check(number, id_, estimate)
                found[id_] = self._last_seen[id_] = estimate
        if len(found) > 1:
            ids = list(found)
            for one, other, share in _touching(np.array([estimate.box for estimate in found.values()])):
                self._note(number, (ids[one], ids[other]), TOUCHING, 0.2 + 0.4 * share)
        return self.ended_before(number - PAUSE + 1)

    def ended_before(self, number: float) -> tuple[Doubt, ...]:
        ended = [(key, stretch) for key, stretch in self._open.items() if stretch.last < number]
        for key, _ in ended:
            del self._open[key]
        return tuple(Doubt(each.first, each.last, ids, why, round(each.severity, 3)) for (ids, why), each in ended)

    def _check(self, number: int, id_: int, estimate: Estimate) -> None:
        assert estimate.outline is not None
        area = estimate.outline.area()
        if id_ in self._lost and id_ in self._last_seen:
            leap = math.dist(estimate.box[:2], self._last_seen[id_].box[:2]) / math.sqrt(area)
            self._note(number, (id_,), FOUND_AGAIN, 0.6 + 0.3 * min(leap / 3, 1))
            self._usual_areas.pop(id_, None)
        self._lost.discard(id_)
        if estimate.score < self._sure_score:
            self._note(number, (id_,), LOW_SCORE, 0.9 - 0.6 * estimate.score / self._sure_score)
        usual = self._usual_areas.get(id_, area)
        self._usual_areas[id_] = usual + _SIZE_PACE * (area - usual)
        if (ratio := max(area / usual, usual / area)) > _SUDDEN:
            self._note(number, (id_,), NEW_SIZE, 1 - 1 / ratio)

    def _note(self, number: int, ids: tuple[int, ...], reason: str, severity: float) -> None:
        stretch = self._open.setdefault((ids, reason), _Stretch(number, number, severity))
        stretch.last, stretch.severity = number, max(stretch.severity, severity)


def _touching(boxes: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The pairs of rows whose boxes overlap, and how much of the smaller they share."""
    x, y, width, height = boxes.T
    is_near = (x[:, None] < x + width) & (y[:, None] < y + height)
    one, other = np.nonzero(np.triu(is_near & is_near.T, 1))
    shares = overlap_area(boxes[one], boxes[other]) / np.minimum((width * height)[one], (width * height)[other])
    return (pair for pair in zip(one.tolist(), other.tolist(), shares.tolist(), strict=True) if pair[2] > _TOUCH)


def with_doubts(results: Iterable[Result], marks: Mapping[int, Collection[int]], sure_score: float) -> Iterator[Result]:
    """Put each doubt in the result where it ends. ``marks`` are the ids that the user marked, by frame number.

    While a doubt is open, each result waits for the next, since the last one must take it.
    """
    doubter, held, failure = Doubter(marks, sure_score), None, None
    try:
        for result in results:
            if held is not None:
                ready, held = held, None
                yield ready
            result = result._replace(doubts=doubter.see(result))
            if doubter.has_open:
                held = result
            else:
                yield result
    except (KeyboardInterrupt, Exception) as error:
        failure = error
    if held is not None:
        yield held._replace(doubts=held.doubts + doubter.ended_before(math.inf))
    if failure is not None:
        raise failure
