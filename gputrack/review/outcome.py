"""A review's results in the form that the writers take."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from gputrack.io import Result
from gputrack.review.sheet import Pin, Sheet
from gputrack.review.source import Source
from gputrack.review.state import FORWARDS
from gputrack.review.view import View
from gputrack.session.doubting import with_doubts


def results_of(view: View, source: Source, with_frames: bool, is_partial: bool = False) -> Iterator[Result]:
    """Every frame's result or, if ``is_partial``, those from the first tracked frame to the last."""
    view.require_objects()
    numbers = _tracked_span(view) if is_partial else view.frames
    sheets = ((number, view.sheet(number)) for number in numbers)
    if view.state.crowd is None:
        results = _doubted(sheets, source.sure_score)
    else:
        results = (sheet.result(number) for number, sheet in sheets)
    results = (result._replace(origin=source.footage.origin) for result in results)
    if not with_frames:
        yield from results
        return
    with closing(source.stills(numbers[0], FORWARDS)) as stills:
        for result, still in zip(results, islice(stills, len(numbers)), strict=True):
            yield result._replace(time=still.time, frame=still.frame)


def _tracked_span(view: View) -> range:
    tracked = [number for number in view.frames if view.sheet(number).is_tracked]
    if not tracked:
        raise ValueError("no frame is tracked yet")
    return range(tracked[0], tracked[-1] + 1)


def _doubted(sheets: Iterable[tuple[int, Sheet]], sure_score: float) -> Iterator[Result]:
    """With the doubts of marked objects. What the person has said is in no doubt."""
    waiting: dict[int, Sheet] = {}
    marked: dict[int, list[int]] = {}

    def open_to_doubt() -> Iterator[Result]:
        for number, sheet in sheets:
            waiting[number], marked[number] = sheet, sheet.pinned_ids(Pin.MARKED)
            yield sheet.without_absent().result(number)

    for doubted in with_doubts(open_to_doubt(), marked, sure_score):
        del marked[doubted.number]
        yield waiting.pop(doubted.number).result(doubted.number)._replace(doubts=doubted.doubts)
