"""The box tracker's buffers and device work, for all objects at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.layouts import COLOUR_CODES, CUE_CHANNELS
from gputrack.backends.mirror import Mirror
from gputrack.backends.records import CUE, POSE, SEARCH, VIEW
from gputrack.frame import Frame
from gputrack.trackers.box import gates
from gputrack.trackers.box.discriminant import CURRENT, KEPT_ROWS, NEGATIVES, ROWS
from gputrack.trackers.box.patterns import COARSE, CONTEXT, CUES, GENERATION, MOST_STRETCH, PARENTS, POINTS, maps_shape
from gputrack.trackers.parts.buffers import PerObject
from gputrack.trackers.parts.crop import Crop
from gputrack.trackers.parts.packing import PART
from gputrack.trackers.parts.roster import Roster

PRIOR = 0.13
"""The merit that a pose loses for each squared target size of distance."""
_LENGTH = POINTS * CUE_CHANNELS  # of a description
_MOST_CELLS = math.prod(side + 4 for side in maps_shape(MOST_STRETCH))  # with their margins, however the sides round


@dataclass(frozen=True)
class Models(PerObject):
    """All that an object keeps on the device from one frame to the next."""

    grid: Buffer
    coarse: Buffer  # the poses that every search starts with
    first_steps: Buffer
    second_steps: Buffer
    colours: Buffer
    rows: Buffer  # ``discriminant`` says which is which
    products: Buffer  # of those rows, when a batch is full
    filters: Buffer

    @classmethod
    def zeros(cls, backend: Backend, _size_index: int, count: int) -> Self:
        return cls(
            grid=backend.zeros((count, 3, POINTS)),
            coarse=backend.zeros((count, COARSE), POSE),
            first_steps=backend.zeros((count, GENERATION), POSE),
            second_steps=backend.zeros((count, GENERATION), POSE),
            colours=backend.zeros((count, 3, COLOUR_CODES)),
            rows=backend.zeros((count, ROWS, _LENGTH)),
            products=backend.zeros((count, 1, ROWS, ROWS)),
            filters=backend.zeros((count, 2, _LENGTH)),
        )


class _Orders(NamedTuple):
    searches: Any
    views: Any
    looks: Any


class Lessons(NamedTuple):
    """The last three choose objects: to take up a solution, to describe patches, and to multiply their rows."""

    poses: Any
    destinations: Any
    colour_rates: Any
    solves: Any
    learns: Any
    updates: Any


class _Solutions(NamedTuple):
    kept: Any
    filters: Any


class _Scratch(NamedTuple):
    planes: Buffer
    cells: Buffer
    children: Buffer
    kept: Buffer


class Graphs:
    """They serve one layout of the roster.

    Attributes:
        coarse, products: The host's copies of the models' own.
    """

    def __init__(self, backend: Backend, frame: Frame, roster: Roster[Models]) -> None:
        self._backend, self._states, self._models = backend, roster.states, roster.models[0]
        count = len(roster.states)
        flags, patches = (np.int32, count), (count, 1 + NEGATIVES)
        self._orders = Mirror(backend, _Orders, searches=(SEARCH, count), views=(VIEW, count), looks=flags)
        chosen = {"solves": flags, "learns": flags, "updates": flags}
        self._lessons = Mirror(
            backend,
            Lessons,
            poses=(POSE, patches),
            destinations=(np.int32, patches),
            colour_rates=(np.float32, count),
            **chosen,
        )
        self._solutions = Mirror(
            backend,
            _Solutions,
            kept=(np.float32, (count, 1, KEPT_ROWS, ROWS)),
            filters=(np.float32, (count, 1, 2, ROWS)),
        )
        self.looks, self.lessons, self.solutions = self._orders.host.looks, self._lessons.host, self._solutions.host
        self._crop, self._parts, self._cues = Crop(backend, frame), np.zeros(count, PART), backend.upload(CUES, CUE)
        self._maps = backend.zeros((count, _MOST_CELLS, CUE_CHANNELS))
        self._finalists = backend.zeros((count, GENERATION), POSE)
        self._host_finalists = backend.pinned(self._finalists)
        self.coarse, self.products = backend.pinned(self._models.coarse), backend.pinned(self._models.products)
        self._scratch: dict[int, _Scratch] = {}
        self._look, self._learn = backend.record(self._queue_look), backend.record(self._queue_learning)
        backend.fetch(self._models.products, self.products)

    def look(self, frame: Frame, filter_: int = CURRENT) -> None:
        """Search around the ``searched`` box of each object in ``looks``, and note what is ``seen``."""
        states, orders = self._states, self._orders.host
        gates.plan(states, orders.looks, filter_, frame.shape, orders.searches, self._parts)
        self._crop.load_parts(frame, self._parts, orders.looks)
        mapping = (frame.pixels.shape[2], frame.gain, frame.offset)
        gates.aim_at_windows(states, orders.looks, orders.searches, self._parts, *mapping, orders.views)
        self._look()
        self._backend.wait()
        gates.sight(states, orders.looks, filter_, self._host_finalists)

    def learn(self, has_solutions: bool, has_updates: bool) -> None:
        """Do what ``lessons`` say, on the maps of each object's last look. Products arrive with the next wait."""
        if has_solutions:
            self._solutions.send()
        self._learn()
        if has_updates:
            self._backend.fetch(self._models.products, self.products)

    def _queue_look(self) -> None:
        self._orders.send()
        self._each(self._orders.device.looks, self._search)
        self._backend.fetch(self._models.coarse, self.coarse)
        self._backend.fetch(self._finalists, self._host_finalists)

    def _queue_learning(self) -> None:
        self._lessons.send()
        self._each(self._lessons.device.solves, self._take_up_solutions)
        self._each(self._lessons.device.learns, self._describe)
        self._each(self._lessons.device.updates, self._multiply_rows)

    def _search(self, objects: slice, scratch: _Scratch) -> None:
        kernels, models, maps = self._backend, self._models[objects], self._maps[objects]
        searches, finalists = self._orders.device.searches[objects], self._finalists[objects]
        kernels.resample.resample(self._crop.pixels, self._orders.device.views[objects], scratch.planes)
        kernels.cues.oriented_cues(searches, scratch.planes, models.colours, scratch.cells, maps)
        match = (searches, maps, models.grid, self._cues, models.filters, PRIOR)
        kernels.poses.respond(*match, models.coarse)
        kernels.poses.breed(models.coarse, PARENTS, models.first_steps, scratch.children)
        kernels.poses.respond(*match, scratch.children)
        kernels.poses.breed(scratch.children, PARENTS, models.second_steps, finalists)
        kernels.poses.respond(*match, finalists)

    def _take_up_solutions(self, objects: slice, scratch: _Scratch) -> None:
        subspace, solutions, rows = self._backend.subspace, self._solutions.device, self._models.rows[objects]
        subspace.combine(solutions.filters[objects], rows, self._models.filters[objects])
        subspace.combine(solutions.kept[objects], rows, scratch.kept)
        subspace.replace_first(scratch.kept, rows)

    def _describe(self, objects: slice, _scratch: _Scratch) -> None:
        kernels, models, lessons = self._backend, self._models[objects], self._lessons.device
        searches, maps, poses = self._orders.device.searches[objects], self._maps[objects], lessons.poses[objects]
        kernels.cues.learn_colours(searches, maps, poses, CONTEXT, lessons.colour_rates[objects], models.colours)
        kernels.poses.describe(
            searches, maps, models.grid, self._cues, poses, lessons.destinations[objects], models.rows
        )

    def _multiply_rows(self, objects: slice, _scratch: _Scratch) -> None:
        self._backend.subspace.products(self._models.rows[objects], self._models.products[objects])

    def _each(self, chosen: Buffer, kernels: Callable[[slice, _Scratch], None]) -> None:
        def work(objects: slice, lane: int) -> None:
            if lane not in self._scratch:
                count, empty = objects.stop - objects.start, self._backend.empty
                self._scratch[lane] = _Scratch(
                    planes=empty((count, 3, 4 * _MOST_CELLS)),
                    cells=empty((count, _MOST_CELLS, CUE_CHANNELS)),
                    children=empty((count, GENERATION), POSE),
                    kept=empty((count, KEPT_ROWS, _LENGTH)),
                )
            kernels(objects, self._scratch[lane])

        self._backend.each_object(chosen, work, group=1)
