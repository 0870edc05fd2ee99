"""The appearance model: a quick and a slow hashed SVM, anchored by replaying the marked frame."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.planes import (
    CB,
    COSINE,
    CR,
    LUMA,
    MEAN_CB,
    MEAN_CR,
    MEAN_LUMA,
    POSITION_X,
    POSITION_Y,
    QUICK,
    SINE,
    SLOW,
    TEXTURE,
    WIDE_LUMA,
    WIDE_TEXTURE,
)
from gputrack.ops.hashing import make_grids
from gputrack.trackers.outline.planes import Findings, Models, Scratch

_ANCHOR_STEPS, _ANCHOR_RATE = 30, 0.02
_QUICK_FRESH_RATE, _QUICK_REPLAY_RATE = 0.016, 0.015
_SLOW_FRESH_RATE, _SLOW_REPLAY_RATE = 0.0059, 0.01


def colour_cells(size: float, is_grey: bool) -> dict[int, float]:
    """Cell sizes by feature, for cells about ``size`` grey levels wide."""
    if is_grey:
        return {LUMA: 1.2 * size, MEAN_LUMA: 5.4 * size, TEXTURE: 0.091 * size}
    return {LUMA: size, CR: 1.6 * size, CB: 1.6 * size}


def position_cells(size: float) -> dict[int, float]:
    """``size`` is in target sizes, the square root of its area."""
    return {POSITION_X: size, POSITION_Y: size}


def _mean_cells(size: float, texture: float, is_grey: bool) -> dict[int, float]:
    if is_grey:
        return {MEAN_LUMA: 1.2 * size, WIDE_LUMA: 1.7 * size, WIDE_TEXTURE: 0.016 * size, TEXTURE: texture}
    return {MEAN_LUMA: size, MEAN_CR: 1.6 * size, MEAN_CB: 1.6 * size, TEXTURE: texture}


def start(backend: Backend, model: Models, rng: np.random.Generator, is_grey: bool) -> None:
    """Give one object new grids, and tables that know nothing."""
    reach = 0.65 if is_grey else 1.0  # grey levels say less than colours, so position has to say more
    groups = [
        colour_cells(9.4, is_grey),
        _mean_cells(19.0, 0.79, is_grey),
        _mean_cells(40.0, 1.2, is_grey) | {COSINE: 0.5, SINE: 0.5},
        # The slow SVM has only the groups above, since a turning target would outdate a position.
        colour_cells(26.0, is_grey) | position_cells(0.23 * reach),
        colour_cells(28.0, is_grey) | position_cells(0.93 * reach),
        _mean_cells(28.0, 1.2, is_grey) | position_cells(1.3 * reach),
    ]
    backend.write(model.grids[0], make_grids(groups, rng))
    backend.clear(model.tables)


def score(backend: Backend, models: Models, found: Findings, scratch: Scratch) -> None:
    backend.hashing.score(_flat(found.features), models.grids, models.tables, _flat(scratch.scores))


def learn(backend: Backend, models: Models, found: Findings, phases: Buffer, scratch: Scratch) -> None:
    """One step on a sample of this frame and one on a sample of the anchor."""
    hashing, grids, tables = backend.hashing, models.grids, models.tables
    fresh, replayed = (scratch.fresh, scratch.fresh_labels), (scratch.replayed, scratch.replayed_labels)
    hashing.pick(_flat(found.features), _flat(found.labels), phases, *fresh)
    hashing.pick(models.anchor, models.anchor_labels, phases, *replayed)
    # Each takes its last step on what it should favour.
    hashing.learn(*replayed, grids, QUICK, _QUICK_REPLAY_RATE, tables)
    hashing.learn(*fresh, grids, QUICK, _QUICK_FRESH_RATE, tables)
    hashing.learn(*fresh, grids, SLOW, _SLOW_FRESH_RATE, tables)
    hashing.learn(*replayed, grids, SLOW, _SLOW_REPLAY_RATE, tables)


def anchor(backend: Backend, model: Models, found: Findings, rng: np.random.Generator, scratch: Scratch) -> None:
    """Start one object afresh from a trusted frame, and replay that from now on."""
    phases = backend.upload(rng.integers(2**32, size=(_ANCHOR_STEPS, 1)), np.uint32)
    replayed = (scratch.replayed, scratch.replayed_labels)
    backend.hashing.pick(_flat(found.features), _flat(found.labels), phases[0], model.anchor, model.anchor_labels)
    backend.clear(model.tables)
    for step in range(_ANCHOR_STEPS):
        backend.hashing.pick(model.anchor, model.anchor_labels, phases[step], *replayed)
        for svm in (QUICK, SLOW):
            backend.hashing.learn(*replayed, model.grids, svm, _ANCHOR_RATE, model.tables)


def resize(backend: Backend, old: Models, new: Models) -> None:
    """Carry what one object has learned over to another working size."""
    tables, cells = backend.download(old.tables)[0], new.tables.shape[2]
    # A cell is the top bits of a hash, so a larger table splits each cell and a smaller one merges neighbours.
    if cells > tables.shape[1]:
        tables = tables.repeat(cells // tables.shape[1], 1)
    else:
        merged = tables.reshape(len(tables), cells, -1)
        tables = merged.sum(2) / np.maximum(np.count_nonzero(merged, 2), 1)
    backend.write(new.tables[0], tables)
    backend.copy(old.grids, new.grids)
    backend.hashing.pick(old.anchor, old.anchor_labels, backend.zeros(1, np.uint32), new.anchor, new.anchor_labels)


def _flat(planes: Buffer) -> Buffer:
    """With each picture's rows joined."""
    return planes.reshape((*planes.shape[:-2], -1))
