"""From a frame's records to estimates, in as few Python steps for each object as can be."""

from collections.abc import Mapping

import numpy as np

from gputrack.backends.cpu.jit import loop
from gputrack.backends.records import BOUNDS, record
from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Estimate, Outline
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.state import ABSENT, HELD, LOST

_ENTRY = record(id=np.uint32, row=np.int32, status=np.int32, score=float, region=BOUNDS, start=np.int32, stop=np.int32)


def estimates_of(states: np.ndarray, board: Board, shape: Shape, last: Mapping[int, Estimate]) -> dict[int, Estimate]:
    """By rising id. ``last`` are those of the frame before."""
    entries, boxes = np.empty(len(states), _ENTRY), np.empty((len(states), 4))
    count = _list_objects(states, board.reports.host.outlines, entries, boxes)
    lengths, values = board.run_lengths()
    estimates = {}
    for id_, row, status, score, region, start, stop in sorted(entries[:count].tolist()):
        if status == LOST:
            estimates[id_] = Estimate.lost(shape)
        elif status == HELD:
            estimates[id_] = Estimate(shape, last[id_].outline, boxes[row], score)
        else:
            outline = Outline(Region(*region), lengths[start:stop], values[start:stop])
            estimates[id_] = Estimate(shape, outline, boxes[row], score)
    return estimates


@loop
def _list_objects(states: np.ndarray, outlines: np.ndarray, entries: np.ndarray, boxes: np.ndarray) -> int:
    count = 0
    for row in range(len(states)):
        state, entry, tight = states[row], entries[count], states[row].reported_box
        if state.status == ABSENT:
            continue
        entry.id, entry.row, entry.status, entry.score = state.id, row, state.status, state.score
        entry.region.left, entry.region.top = state.outline.left, state.outline.top
        entry.region.right, entry.region.bottom = state.outline.right, state.outline.bottom
        entry.start, entry.stop = outlines[row].first_run, outlines[row].first_run + outlines[row].run_count
        boxes[row, 0], boxes[row, 1] = tight.left, tight.top
        boxes[row, 2], boxes[row, 3] = tight.right - tight.left, tight.bottom - tight.top
        count += 1
    return count
