"""Finding every object of a crowd, from its start or from where that was stopped."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from gputrack.io.result import Result
from gputrack.review.following import marks_of, start_lost_objects
from gputrack.review.sheet import Pin, Sheet
from gputrack.review.source import Source
from gputrack.review.state import Change, LooseEnd, Still
from gputrack.review.view import View
from gputrack.session.engine import FindingEngine
from gputrack.session.hindsight import with_hindsight
from gputrack.session.marks import Mark


def find_crowd(source: Source, now: Callable[[], View], end: LooseEnd) -> Iterator[Change]:
    """``now`` gives the results with all changes so far."""
    crowd, start = now().state.crowd, now().sheet(end.frame)
    assert crowd is not None
    session = source.crowd_session(crowd)
    engine = session.engine
    assert isinstance(engine, FindingEngine)
    marks: Mapping[int, Mark] = source.examples(crowd)
    if start.is_tracked:
        ids = list(start)[: crowd.count]
        start_lost_objects(session, source, now(), [end._replace(id=id_) for id_ in ids if not start[id_].found])
        marks = marks_of(start, ids)
    engine.reserve_ids(now().state.highest_id)

    def result_of(still: Still) -> Result:
        estimates = session.step(still.frame, marks if still.number == end.frame else {})
        return Result(still.number, still.time, source.frame_shape, estimates, still.frame)

    reached = end
    with closing(source.stills(end.frame, end.direction)) as stills:
        for result in with_hindsight(map(result_of, stills), engine, end.frame, end.direction):
            if result.number == end.frame and start.is_tracked:
                continue
            sheet = _with_pins(Sheet.of_result(result), now().sheet(result.number))
            left, reached = reached, end._replace(frame=result.number)
            state = now().state.with_ends([left], [reached])
            still = None if result.frame is None else Still(result.number, result.time, result.frame)
            yield Change(state.but(highest_id=engine.highest_id), {result.number: sheet}, result.number, still)
    yield Change(now().state.with_ends([reached], []))


def _with_pins(found: Sheet, earlier: Sheet) -> Sheet:
    """What the person has said of a frame ahead still holds."""
    if not earlier.pins:
        return found
    marked = {id_: earlier[id_] for id_ in earlier.pinned_ids(Pin.MARKED)}
    absent = earlier.pinned_ids(Pin.ABSENT)
    return replace(found, pins=earlier.pins).with_lost(absent).with_estimates(marked, takes_pixels=True)
