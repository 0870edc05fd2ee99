"""The objects of one working size."""

from collections.abc import Callable

from gputrack.backends import Backend, Buffer
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.planes import Findings, Models
from gputrack.trackers.outline.sizes import Size
from gputrack.trackers.outline.step import Step, Workspace

_GROUP_PIXELS = (
    128 * 128
)  # worked on at a time by one CPU thread: more would leave its cache, and fewer cost more calls


class Batch:
    """The objects in ``rows`` of the board. A row whose object is not chosen costs no work."""

    def __init__(self, backend: Backend, board: Board, size: Size, rows: slice, models: Models) -> None:
        self._backend, self._board, self._size, self._rows, self._models = backend, board, size, rows, models
        self._records, self._found = board.records[rows], Findings.empty(backend, size, rows.stop - rows.start)
        self._spaces: dict[tuple[int, int], Workspace] = {}
        """By lane and number of objects."""
        self._steps: dict[tuple[int, int, int], Step] = {}
        """By lane and objects, since slicing every buffer takes as long as a kernel."""
        self.run(board.orders.device.follows)  # a GPU's scratch cannot be made while a graph is being recorded

    def run(self, chosen: Buffer, *stages: Callable[[Step], None]) -> None:
        """Take the chosen objects through some of ``Step``'s methods. It can be recorded."""

        def work(objects: slice, lane: int) -> None:
            step = self._step(objects, lane)
            for stage in stages:
                stage(step)

        self._backend.each_object(chosen[self._rows], work, max(_GROUP_PIXELS // self._size.side**2, 1))

    def claim(self) -> None:
        """Claim pixels for the objects that settle. It can be recorded."""
        board, records = self._board, self._records

        def work(objects: slice, _lane: int) -> None:
            whose = (records.settings[objects], records.extents[objects])
            self._backend.outlines.claim(*whose, board.coverage, self._found.force[objects], board.claims)

        self._backend.each_object(board.orders.device.settles[self._rows], work)

    def _step(self, objects: slice, lane: int) -> Step:
        key, count = (lane, objects.start, objects.stop), objects.stop - objects.start
        if key not in self._steps:
            if (lane, count) not in self._spaces:
                self._spaces[lane, count] = Workspace(self._backend, self._size, count)
            parts = (self._records[objects], self._models[objects], self._found[objects])
            self._steps[key] = Step(self._backend, self._board, self._spaces[lane, count], *parts)
        return self._steps[key]
