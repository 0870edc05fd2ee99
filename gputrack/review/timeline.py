"""Where each object is found, lost, marked and in doubt, kept up to date a block of frames at a time."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gputrack.results.doubts import Doubt, worst_first
from gputrack.review.sheet import Pin, Sheet
from gputrack.review.view import View
from gputrack.session.doubting import PAUSE, Doubter

BLOCK = 64
MOST_DOUBTS = 2000
_LANE_PARTS = ("found", "lost", "absent", "marks")


class _Status(IntEnum):
    NONE = 0
    FOUND = 1
    LOST = 2
    ABSENT = 3


class Stretch(NamedTuple):
    first: int
    last: int


@dataclass
class _Block:
    basis: Any
    """What it was made from."""
    tracked: list[Stretch]
    stretches: dict[tuple[int, _Status], list[Stretch]]
    """By id and status."""
    marks: list[tuple[int, int]]
    """Ids and frames."""
    doubts: list[Doubt]
    doubter: Doubter
    """As the last frame left it."""


class Timeline:
    def __init__(self, sure_score: float) -> None:
        self._sure_score = sure_score
        self._blocks: dict[int, _Block] = {}
        self._lock = threading.Lock()

    def describe(self, view: View, seconds: float) -> dict[str, Any]:
        """For the page. After ``seconds``, the blocks that are still out of date are left for the next call."""
        with self._lock:
            is_complete = self._refresh(view, time.monotonic() + seconds)
            blocks = [block for _, block in sorted(self._blocks.items())]
        objects: dict[int, dict[str, list[Any]]] = defaultdict(lambda: {part: [] for part in _LANE_PARTS})
        tracked: list[Stretch] = []
        for block in blocks:
            _extend(tracked, block.tracked)
            for (id_, status), stretches in block.stretches.items():
                _extend(objects[id_][status.name.lower()], stretches)
            for id_, number in block.marks:
                objects[id_]["marks"].append(number)
        doubts = [doubt for doubt in _joined(blocks) if all(id_ in objects for id_ in doubt.ids)]
        return {
            "isComplete": is_complete,
            "tracked": tracked,
            "objects": [{"id": id_, **lists} for id_, lists in sorted(objects.items())],
            "doubts": [doubt._asdict() for doubt in worst_first(doubts)[:MOST_DOUBTS]],
            "doubtCount": len(doubts),
        }

    def _refresh(self, view: View, deadline: float) -> bool:
        fingerprints = view.store.fingerprints(view.positions, BLOCK)
        self._blocks = {index: block for index, block in self._blocks.items() if index in fingerprints}
        bases = {}
        for index, fingerprint in sorted(fingerprints.items()):
            edits = [edit for edit in view.state.edits if edit.frame < (index + 1) * BLOCK]
            bases[index] = fingerprint, fingerprints.get(index - 1), edits  # doubts remember the block before
        stale = [
            index for index, basis in bases.items() if index not in self._blocks or self._blocks[index].basis != basis
        ]
        for count, index in enumerate(stale):
            if count and time.monotonic() > deadline:
                return False
            self._blocks[index] = self._survey(view, index, bases[index])
        return True

    def _survey(self, view: View, index: int, basis: Any) -> _Block:
        numbers = range(max(index * BLOCK, view.frames.start), min((index + 1) * BLOCK, view.frames.stop))
        sheets = {number: view.sheet(number) for number in numbers}
        marks = {number: sheet.pinned_ids(Pin.MARKED) for number, sheet in sheets.items()}
        doubter = Doubter(
            marks, self._sure_score, self._blocks[index - 1].doubter if index - 1 in self._blocks else None
        )
        doubts: list[Doubt] = []
        for number, sheet in sheets.items():
            if view.state.crowd is not None:
                doubts += sheet.doubts
            elif sheet.is_tracked:
                doubts += doubter.see(sheet.without_absent().result(number))
        doubts += doubter.ended_before(np.inf)
        is_tracked = np.array([[sheet.is_tracked for sheet in sheets.values()]], np.int8)
        tracked = [stretch for _, _, stretch in _stretches(is_tracked, numbers.start)]
        marked = [(id_, number) for number, ids in marks.items() for id_ in ids]
        return _Block(basis, tracked, _by_status(list(sheets.values()), numbers.start), marked, doubts, doubter)


def _by_status(sheets: list[Sheet], first: int) -> dict[tuple[int, _Status], list[Stretch]]:
    ids = np.unique(np.concatenate([sheet.ids for sheet in sheets]))
    statuses = np.full((len(ids), len(sheets)), _Status.NONE, np.int8)
    for column, sheet in enumerate(sheets):
        own = np.where(sheet.is_found, _Status.FOUND, _Status.LOST)
        if sheet.pins:
            own[np.isin(sheet.ids, sheet.pinned_ids(Pin.ABSENT))] = _Status.ABSENT
        statuses[np.searchsorted(ids, sheet.ids), column] = own
    stretches = defaultdict(list)
    for row, status, stretch in _stretches(statuses, first):
        stretches[ids.item(row), _Status(status)].append(stretch)
    return stretches


def _stretches(table: np.ndarray, first: int) -> Iterable[tuple[int, int, Stretch]]:
    """The row, value and frames of each run of one value other than 0. Column 0 is frame ``first``."""
    padded = np.pad(table, ((0, 0), (1, 1)))
    rows, starts = np.nonzero((table != 0) & (table != padded[:, :-2]))
    _, lasts = np.nonzero((table != 0) & (table != padded[:, 2:]))
    stretches = map(Stretch, (starts + first).tolist(), (lasts + first).tolist())
    return zip(rows.tolist(), table[rows, starts].tolist(), stretches, strict=True)


def _extend(stretches: list[Stretch], later: list[Stretch]) -> None:
    for stretch in later:
        if stretches and stretches[-1].last + 1 == stretch.first:
            stretches[-1] = stretches[-1]._replace(last=stretch.last)
        else:
            stretches.append(stretch)


def _joined(blocks: list[_Block]) -> Iterable[Doubt]:
    """A doubt that spans blocks is one."""
    joined: dict[tuple[tuple[int, ...], str], list[Doubt]] = defaultdict(list)
    for doubt in (doubt for block in blocks for doubt in block.doubts):
        alike = joined[doubt.ids, doubt.reason]
        if alike and alike[-1].first <= doubt.first <= alike[-1].last + PAUSE:
            alike[-1] = alike[-1]._replace(last=doubt.last, severity=max(doubt.severity, alike[-1].severity))
        else:
            alike.append(doubt)
    return (doubt for alike in joined.values() for doubt in alike)
