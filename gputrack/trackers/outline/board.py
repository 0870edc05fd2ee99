"""What the host and the device pass each other in a frame, for objects of every working size."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.cpu.jit import kernel
from gputrack.backends.mirror import Mirror
from gputrack.backends.planes import LAST_CONTEST
from gputrack.backends.records import EXTENT, MEASURES, OUTLINE, RUN, SETTINGS, VIEW
from gputrack.frame import Frame
from gputrack.results.estimate import Outline
from gputrack.trackers.outline import gates
from gputrack.trackers.outline.window import aim_at_windows
from gputrack.trackers.parts.buffers import PerObject, capacity_for
from gputrack.trackers.parts.crop import Crop
from gputrack.trackers.parts.packing import PART

_LEAST_RUNS, _RUNS_PER_OBJECT = 1 << 15, 512
_SPARE_RUNS = 2048  # fetched beyond twice the last frame's, so that one download nearly always brings them all


class Orders(NamedTuple):
    """Sent before objects are followed. The last two choose objects."""

    settings: Any
    views: Any
    run_total: Any
    follows: Any
    settles: Any


class Reports(NamedTuple):
    measures: Any
    outlines: Any


class Lessons(NamedTuple):
    """Sent before objects learn. The last two choose objects."""

    next_views: Any
    phases: Any
    accepts: Any
    learns: Any


@dataclass(frozen=True)
class Records(PerObject):
    """The device's side of the records that each object has one of."""

    settings: Buffer
    views: Buffer
    measures: Buffer
    extents: Buffer
    outlines: Buffer
    next_views: Buffer
    phases: Buffer


class Board:
    """The frame's pixels, a row of each record for each of ``count`` objects, and their coverage, claims and runs.

    ``version`` changes whenever a buffer has been replaced by a larger one, which outdates recorded graphs.
    """

    def __init__(self, backend: Backend, frame: Frame, count: int, may_share: bool = False) -> None:
        self._backend, self._frame_shape, self.version = backend, frame.shape, 0
        self.crop, self._parts = Crop(backend, frame), np.zeros(count, PART)
        flags, views = (np.int32, count), (VIEW, count)
        self.orders = Mirror(
            backend,
            Orders,
            settings=(SETTINGS, count),
            views=views,
            run_total=(np.int32, 1),
            follows=flags,
            settles=flags,
        )
        self.reports = Mirror(backend, Reports, measures=(MEASURES, count), outlines=(OUTLINE, count))
        self.lessons = Mirror(
            backend, Lessons, next_views=views, phases=(np.uint32, count), accepts=flags, learns=flags
        )
        self.records = Records(
            settings=self.orders.device.settings,
            views=self.orders.device.views,
            measures=self.reports.device.measures,
            extents=backend.empty(count, EXTENT),
            outlines=self.reports.device.outlines,
            next_views=self.lessons.device.next_views,
            phases=self.lessons.device.phases,
        )
        self.coverage, self._covered = backend.empty(math.prod(frame.shape), np.uint8), 0
        self.is_contested, self._contest = count > 1 and not may_share, 0
        self.claims = backend.zeros(frame.shape if self.is_contested else (1, 1), np.uint64)
        self._make_room_for_runs(max(_LEAST_RUNS, _RUNS_PER_OBJECT * count))
        self._run_total = len(self.runs)

    def load(self, frame: Frame, states: np.ndarray) -> None:
        """Plan the windows of the objects in ``follows``, and upload their parts of the frame."""
        orders, self._covered = self.orders.host, 0
        self._reserve(gates.plan(states, orders.follows, self._frame_shape, orders.settings, self._parts))
        self.crop.load_parts(frame, self._parts, orders.follows)
        self.aim(frame, states)

    def aim(self, frame: Frame, states: np.ndarray) -> None:
        """Point the followed objects' views at their windows."""
        self._aim(frame, states, self.orders.host.follows, self.orders.host.views)

    def aim_ahead(self, frame: Frame, states: np.ndarray) -> None:
        """Point the accepted objects' next views at their next windows, in the parts that were loaded."""
        self._aim(frame, states, self.lessons.host.accepts, self.lessons.host.next_views)

    def give(self, row: int, id_: int, outline: Outline, strength: int) -> None:
        """Enter an outline that the host made, to be settled with the rest."""
        coverage = outline.coverage().ravel()
        start = self._reserve(coverage.size)
        self._backend.write(self.coverage[start : start + coverage.size], coverage)
        extent = np.array([(start, *outline.region, strength, id_)], EXTENT)
        self._backend.write(self.records.extents[row : row + 1], extent)

    def open_contest(self, states: np.ndarray) -> None:
        """Let every object that is not lost claim its pixels afresh."""
        if self._contest == LAST_CONTEST:
            self._backend.clear(self.claims)
            self._contest = 0
        self._contest += self.is_contested
        gates.choose_contenders(states, self._contest, self.orders.host.settings, self.orders.host.settles)
        self.orders.host.run_total[0] = 0

    def encode(self, rows: slice, _lane: int = 0) -> None:
        """It can be recorded."""
        records = self.records
        inputs = (records.settings[rows], records.extents[rows], self.coverage, self.claims)
        self._backend.outlines.encode(*inputs, self.orders.device.run_total, records.outlines[rows], self.runs)

    def collect_runs(self) -> bool:
        """Wait for the reports and the runs. False means that the runs did not fit, and must be encoded again."""
        backend, count = self._backend, min(2 * self._run_total + _SPARE_RUNS, len(self.runs))
        backend.fetch(self.runs, self._host_runs, count)
        backend.wait()
        self._run_total = _count_runs(self.reports.host.outlines, self.orders.host.settles)
        if self._run_total > len(self.runs):
            self._make_room_for_runs(capacity_for(2 * self._run_total))
            return False
        if self._run_total > count:
            backend.fetch(self.runs, self._host_runs, self._run_total)
            backend.wait()
        return True

    def run_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """The lengths and the values of all the runs, in new arrays."""
        lengths, values = np.empty(self._run_total, np.int32), np.empty(self._run_total, np.uint8)
        _unpack(self._host_runs, self.reports.host.outlines, self.orders.host.settles, lengths, values)
        return lengths, values

    def _aim(self, frame: Frame, states: np.ndarray, chosen: np.ndarray, views: np.ndarray) -> None:
        aim_at_windows(states, chosen, self._parts, frame.pixels.shape[2], frame.gain, frame.offset, views)

    def _reserve(self, pixels: int) -> int:
        """Where that much more coverage can start."""
        start, self._covered = self._covered, self._covered + pixels
        if self._covered > len(self.coverage):
            larger = self._backend.empty(2 * self._covered, np.uint8)
            self._backend.copy(self.coverage[:start], larger[:start])
            self.coverage, self.version = larger, self.version + 1
        return start

    def _make_room_for_runs(self, count: int) -> None:
        self.runs = self._backend.empty(count, RUN)
        self._host_runs, self.version = self._backend.pinned(self.runs), self.version + 1


@kernel
def _count_runs(outlines: np.ndarray, settles: np.ndarray) -> int:
    total = 0
    for n in range(len(outlines)):
        total += outlines[n].run_count if settles[n] else 0
    return total


@kernel
def _unpack(
    runs: np.ndarray, outlines: np.ndarray, settles: np.ndarray, lengths: np.ndarray, values: np.ndarray
) -> None:
    last_end = 0
    for at in range(len(lengths)):
        lengths[at], values[at] = runs[at].end - last_end, runs[at].value
        last_end = runs[at].end
    for n in range(len(outlines)):
        if settles[n] and outlines[n].run_count:
            lengths[outlines[n].first_run] = runs[outlines[n].first_run].end
