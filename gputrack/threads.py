"""The one pool of threads over which objects and large operations are spread."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_NAME = "gputrack_pool"
_WORTH_A_THREAD = 300_000  # nanoseconds of work


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), _NAME)


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads, and would wait for them for ever
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_on_threads(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """All the work has ended when this returns or raises."""
    is_nested = len(items) > 1 and threading.current_thread().name.startswith(_NAME)  # it would wait for its own turn
    if len(items) < 2 or is_nested or usable_cores() == 1:
        return [work(item) for item in items]
    futures = [_pool().submit(work, item) for item in items]
    for future in futures:
        future.exception()
    return [future.result() for future in futures]


def parts_worth(nanoseconds: float) -> int:
    """How many cores some work is worth, from its rough time on one."""
    parts = int(nanoseconds / _WORTH_A_THREAD)
    return min(parts, usable_cores()) if parts > 1 else 1


def in_parts(work: Callable[[slice], object], count: int, parts: int) -> None:
    """Share ``count`` rows or items out evenly."""
    parts = min(parts, count)
    if parts < 2:
        work(slice(0, count))
    else:
        map_on_threads(work, [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))])
