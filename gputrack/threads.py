"""The one pool of threads over which objects are spread."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "gputrack")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads, and would wait for them for ever
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_on_threads(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """``work`` must not call this itself. All of it has ended when this returns or raises."""
    if len(items) < 2 or usable_cores() == 1:
        return [work(item) for item in items]
    futures = [_pool().submit(work, item) for item in items]
    for future in futures:
        future.exception()
    return [future.result() for future in futures]
