"""Holding results back for a few frames, so that what an engine finds out later can still correct them."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import cast

from gputrack.io.result import Result
from gputrack.results.doubts import Doubt
from gputrack.results.packed import PackedEstimates
from gputrack.session.engine import Engine


def with_hindsight(results: Iterable[Result], engine: Engine, start: int, direction: int = 1) -> Iterator[Result]:
    """Add the engine's news to each result, as soon as it has made it. Its step 0 was frame ``start``.

    If the results end in an error, those that were held are given out before it is raised.
    """

    def placed(doubts: list[Doubt]) -> tuple[Doubt, ...]:
        if direction > 0:
            return tuple(doubt.shifted(start) for doubt in doubts)
        return tuple(doubt._replace(first=start - doubt.last, last=start - doubt.first) for doubt in doubts)

    held: deque[Result] = deque()
    failure = None
    try:
        for result in results:
            news = engine.news
            for index, earlier in enumerate(list(held) if news.swaps or news.specks else ()):
                estimates = cast(PackedEstimates, earlier.estimates)
                for since, first, second in news.swaps:
                    if direction * (earlier.number - start) >= since:
                        estimates = estimates.swapped(first, second)
                held[index] = earlier._replace(estimates=estimates.without(news.specks))
            if news.specks:
                result = result._replace(estimates=cast(PackedEstimates, result.estimates).without(news.specks))
            held.append(result._replace(parents=news.parents, doubts=placed(news.doubts)))
            if len(held) > engine.hindsight:
                yield held.popleft()
    except (KeyboardInterrupt, Exception) as error:
        failure = error
    if held:
        held[-1] = held[-1]._replace(doubts=held[-1].doubts + placed(engine.open_doubts()))
    yield from held
    if failure is not None:
        raise failure
