"""The buffers of one working size, each with a row for each object. ``S`` is the size's side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.planes import FEATURES, MOTION_PLANES
from gputrack.trackers.outline.sizes import SIZES, Size
from gputrack.trackers.parts.buffers import PerObject

GRIDS, SLOW_GRIDS, GRID_DIMENSIONS = 18, 9, 6


@dataclass(frozen=True)
class Models(PerObject):
    """All that an object keeps on the device from one frame to the next."""

    grids: Buffer  # (GRIDS, GRID_DIMENSIONS, 3)
    tables: Buffer  # (GRIDS + SLOW_GRIDS, cells): the quick SVM's weights, and then the slow one's
    anchor: Buffer  # (FEATURES, samples) of the marked frame
    anchor_labels: Buffer  # (samples,)
    last_mask: Buffer  # (S, S), 0..1
    before: Buffer  # (S, S): the luma of that mask's frame, in the next window
    plate: Buffer  # (S, S) int32: the background in that mask's window

    @classmethod
    def zeros(cls, backend: Backend, size_index: int, count: int) -> Self:
        size = SIZES[size_index]
        return cls(
            grids=backend.zeros((count, GRIDS, GRID_DIMENSIONS, 3)),
            tables=backend.zeros((count, GRIDS + SLOW_GRIDS, 1 << size.table_bits)),
            anchor=backend.zeros((count, FEATURES, size.remembered)),
            anchor_labels=backend.zeros((count, size.remembered)),
            last_mask=backend.zeros((count, size.side, size.side)),
            before=backend.zeros((count, size.side, size.side)),
            plate=backend.zeros((count, size.side, size.side), np.int32),
        )


@dataclass(frozen=True)
class Findings(PerObject):
    """What segmenting leaves for settling and learning, later in the same frame."""

    features: Buffer  # (FEATURES, S, S)
    distance: Buffer  # (S, S), from the carried mask
    motion: Buffer  # (MOTION_PLANES, S, S): its evidence
    plate: Buffer  # (S, S) int32: the model's, moved with the background
    force: Buffer  # (S, S): the summed evidence
    mask: Buffer  # (S, S), 0..1
    labels: Buffer  # (S, S): 1, −1, or 0 for a pixel that is not learned

    @classmethod
    def empty(cls, backend: Backend, size: Size, count: int) -> Self:
        square = (size.side, size.side)
        return cls(
            features=backend.empty((count, FEATURES, *square)),
            distance=backend.empty((count, *square)),
            motion=backend.empty((count, MOTION_PLANES, *square)),
            plate=backend.empty((count, *square), np.int32),
            force=backend.empty((count, *square)),
            mask=backend.empty((count, *square)),
            labels=backend.empty((count, *square)),
        )


@dataclass(frozen=True)
class Scratch(PerObject):
    """What is needed only while objects are being segmented, or being learned."""

    rgb: Buffer  # (3, S, S)
    luma: Buffer  # (S, S)
    tensor: Buffer  # (3, S, S)
    costs: Buffer  # (2, S, S): contrasts between neighbours, which become the costs of cuts
    flow: Buffer  # (2, S, S), from this frame to the last
    carried: Buffer  # (S, S): the last mask moved along it, −1..1
    error: Buffer  # (S, S): the change of luma along it
    scores: Buffer  # (2, S, S)
    fresh: Buffer  # (FEATURES, samples)
    fresh_labels: Buffer
    replayed: Buffer  # (FEATURES, samples)
    replayed_labels: Buffer

    @classmethod
    def empty(cls, backend: Backend, size: Size, count: int) -> Self:
        def planes(*number: int) -> Buffer:
            return backend.empty((count, *number, size.side, size.side))

        return cls(
            rgb=planes(3),
            luma=planes(),
            tensor=planes(3),
            costs=planes(2),
            flow=planes(2),
            carried=planes(),
            error=planes(),
            scores=planes(2),
            fresh=backend.empty((count, FEATURES, size.fresh)),
            fresh_labels=backend.empty((count, size.fresh)),
            replayed=backend.empty((count, FEATURES, size.replayed)),
            replayed_labels=backend.empty((count, size.replayed)),
        )
