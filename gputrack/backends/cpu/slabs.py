"""Level-set steps on several cores, with the same result as on one.

A batch is shared out by fields. One dense field is cut into slabs along its first axis, and each slab takes some steps
by itself, with a rim that is thick enough for its cut ends not to matter.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from gputrack.threads import in_parts, parts_worth

_REACH = 2  # rows that one step looks across
_LEAST_STEPS = 4  # fewer at a time would not repay the copies
_RIM_SHARE = 8  # a slab is at least this many times as thick as its rim

Stepper: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], None]
"""Takes batches of φ, of the two weights and of results, and a number of steps."""


def evolve_on_threads(
    step: Stepper,
    phi: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray],
    result: np.ndarray,
    iterations: int,
    narrow_band: bool,
) -> None:
    def step_fields(some: slice) -> None:
        edge, area = (weight[some] if len(weight) > 1 else weight for weight in weights)
        step(phi[some], edge, area, result[some], iterations)

    def step_slab(source: np.ndarray, steps: int, rows: slice) -> None:
        first = max(rows.start - _REACH * steps, 0)
        with_rim = slice(first, rows.stop + _REACH * steps)
        slab, edge, area = (field[0, with_rim][None] for field in (source, *weights))
        stepped = np.empty_like(slab)
        step(slab, edge, area, stepped, steps)
        result[0, rows] = stepped[0, rows.start - first : rows.stop - first]

    depth, nanoseconds = phi.shape[1], phi.size * (1 if narrow_band else iterations)
    slabs = min(parts_worth(nanoseconds), depth // (_LEAST_STEPS * _REACH * _RIM_SHARE))
    if len(phi) > 1 or narrow_band or slabs < 2:  # a band's shape depends on its history, which a cut would change
        in_parts(step_fields, len(phi), parts_worth(nanoseconds))
        return
    most_steps = depth // (slabs * _REACH * _RIM_SHARE)
    for done in range(0, iterations, most_steps):
        steps = min(most_steps, iterations - done)
        in_parts(partial(step_slab, result.copy() if done else phi, steps), depth, slabs)
