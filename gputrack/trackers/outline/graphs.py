"""A frame's device work for all objects, as two recorded graphs."""

from collections.abc import Callable

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.trackers.outline.batch import Batch
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.planes import Models
from gputrack.trackers.outline.sizes import SIZES
from gputrack.trackers.outline.step import Step
from gputrack.trackers.parts.roster import Roster


class Graphs:
    """They serve one layout of the roster. The board's flags choose the objects that each stage works on."""

    def __init__(self, backend: Backend, frame: Frame, roster: Roster[Models], may_share: bool) -> None:
        self._backend, self._states = backend, roster.states
        self.board, self.layout = Board(backend, frame, len(roster.states), may_share), roster.version
        self._recorded: dict[str, tuple[int, Callable[[], None]]] = {}
        self._batches = [
            Batch(backend, self.board, SIZES[index], rows, roster.models[index])
            for index, rows in roster.stretches.items()
        ]

    def follow(self) -> None:
        """Segment the objects that are followed, settle shared pixels, and wait for all the outlines."""
        is_complete = False
        while not is_complete:
            self.board.open_contest(self._states)
            self._replay(self._follow)
            is_complete = self.board.collect_runs()

    def learn(self) -> None:
        """On a GPU, it runs while the host goes on."""
        self._replay(self._learn)

    def _follow(self) -> None:
        board, orders = self.board, self.board.orders
        orders.send()
        for batch in self._batches:
            batch.run(orders.device.follows, Step.segment)
        for batch in self._batches if board.is_contested else ():
            batch.claim()
        self._backend.each_object(orders.device.settles, board.encode)
        board.reports.fetch()

    def _learn(self) -> None:
        lessons = self.board.lessons
        lessons.send()
        for batch in self._batches:
            batch.run(lessons.device.accepts, Step.accept, Step.keep_frame)
            batch.run(lessons.device.learns, Step.learn)

    def _replay(self, kernels: Callable[[], None]) -> None:
        version, graph = self._recorded.get(kernels.__name__, (-1, kernels))
        if version != self.board.version:
            graph = self._backend.record(kernels)
            self._recorded[kernels.__name__] = self.board.version, graph
        graph()
