"""A frame's foreground as pieces: their runs and their sums, in one download."""

from typing import NamedTuple, Self

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.cpu.jit import inline, kernel
from gputrack.backends.region_layout import RegionSum, RunField
from gputrack.trackers.crowd.records import PIECE

ROW, START, STOP, REGION = (int(field) for field in RunField)
_AREA, _X, _Y, _XX, _XY, _YY, _EVIDENCE, _RED, _GREEN, _BLUE, _PEAK, _KEY = (int(column) for column in RegionSum)
_PIXEL_VARIANCE = 1 / 12
_FIRST_RUNS, _FIRST_PIECES = 1024, 128


@inline
def describe(sums: np.ndarray, body: np.void) -> None:
    """Fill in a ``PIECE``'s fields from a row of sums."""
    area = sums[_AREA]
    x, y = sums[_X] / area, sums[_Y] / area
    body["area"], body["peak"], body["x"], body["y"] = area, sums[_PEAK], x, y
    body["xx"] = sums[_XX] / area - x * x + _PIXEL_VARIANCE
    body["xy"] = sums[_XY] / area - x * y
    body["yy"] = sums[_YY] / area - y * y + _PIXEL_VARIANCE
    traits = body["traits"]
    traits[0], traits[1], traits[2] = np.log(area), sums[_EVIDENCE] / area, sums[_GREEN] / area
    traits[3], traits[4] = (sums[_RED] - sums[_GREEN]) / area, (sums[_BLUE] - sums[_GREEN]) / area


@inline
def add_sums(part: np.ndarray, total: np.ndarray) -> None:
    for column in range(_PEAK):
        total[column] += part[column]
    total[_PEAK], total[_KEY] = max(total[_PEAK], part[_PEAK]), max(total[_KEY], part[_KEY])


@kernel
def grouped(runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs by region, in their order within each, and where each region's start. Negative regions are dropped."""
    starts = np.zeros(count + 1, np.int64)
    for run in range(len(runs)):
        starts[runs[run, REGION] + 1] += runs[run, REGION] >= 0
    for region in range(count):
        starts[region + 1] += starts[region]
    result, free = np.empty((starts[-1], runs.shape[1]), np.int32), starts.copy()
    for run in range(len(runs)):
        region = runs[run, REGION]
        if region >= 0:
            place, free[region] = np.uint32(free[region]), free[region] + 1
            result[place, ROW], result[place, START] = runs[run, ROW], runs[run, START]
            result[place, STOP], result[place, REGION] = runs[run, STOP], region
    return result, starts


@kernel
def _describe_all(sums: np.ndarray, table: np.ndarray) -> None:
    for piece in range(len(table)):
        describe(sums[piece], table[piece])


@kernel
def _pool(sums: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((count, sums.shape[1]))
    for piece in range(len(sums)):
        add_sums(sums[piece], totals[groups[piece]])
    return totals


class Pieces(NamedTuple):
    table: np.ndarray
    """A ``PIECE`` for each."""
    sums: np.ndarray
    runs: np.ndarray
    """Piece ``i`` has ``runs[starts[i]:starts[i + 1]]``."""
    starts: np.ndarray

    @classmethod
    def of(cls, runs: np.ndarray, sums: np.ndarray) -> Self:
        sums, table = sums.astype(np.float64), np.empty(len(sums), PIECE)
        _describe_all(sums, table)
        return cls(table, sums, *grouped(runs, len(sums)))

    @property
    def keys(self) -> np.ndarray:
        return self.sums[:, _KEY]

    def pooled(self, groups: np.ndarray) -> "Pieces":
        """Pieces of one group become the piece of that number."""
        runs = self.runs.copy()
        runs[:, REGION] = groups[runs[:, REGION]]
        return Pieces.of(runs, _pool(self.sums, groups, groups.max(initial=-1) + 1))

    def only(self, kept: np.ndarray) -> "Pieces":
        runs = self.runs.copy()
        runs[:, REGION] = np.where(kept, np.cumsum(kept) - 1, -1)[runs[:, REGION]]
        return Pieces.of(runs, self.sums[kept])

    def picture(self, shape: tuple[int, int]) -> np.ndarray:
        """An int32 image with each piece's number plus one."""
        steps = np.zeros(shape[0] * shape[1] + 1, np.int32)
        rows, labels = self.runs[:, ROW] * shape[1], self.runs[:, REGION] + 1
        steps[rows + self.runs[:, START]] = labels
        steps[rows + self.runs[:, STOP]] -= labels
        return np.cumsum(steps[:-1], dtype=np.int32).reshape(shape)


class PieceTable:
    """One device buffer for the counts, sums and runs that the ``regions`` kernels write."""

    def __init__(self, backend: Backend, runs: int = _FIRST_RUNS, pieces: int = _FIRST_PIECES) -> None:
        self._backend, self._capacities = backend, (runs, pieces)
        self._memory = backend.zeros(1 + pieces * len(RegionSum) + runs * len(RunField) // 2, np.uint64)
        self._counts, self._sums, self._runs = self._parts(self._memory)

    def _parts(self, memory: Buffer) -> tuple[Buffer, Buffer, Buffer]:
        end = 1 + self._capacities[1] * len(RegionSum)
        sums, runs = memory[1:end].reshape((-1, len(RegionSum))), memory[end:].view(np.int32)
        return memory[:1].view(np.int32), sums, runs.reshape((-1, len(RunField)))

    def fill(
        self, keys: Buffer, floor: int, by_value: bool, evidence: Buffer, pixels: Buffer, gain: float, offset: float
    ) -> None:
        """It can be recorded."""
        self._backend.regions.label(keys, floor, by_value, self._runs, self._counts)
        self._backend.regions.measure(self._runs, self._counts, keys, evidence, pixels, gain, offset, self._sums)

    def read(self) -> "Pieces | PieceTable":
        """The pieces or, if they did not fit, a larger table to fill in this one's place."""
        counts, sums, runs = map(np.asarray, self._parts(self._backend.download(self._memory)))  # type: ignore[arg-type]
        run_count, piece_count = counts.tolist()
        if run_count <= len(runs) and piece_count <= len(sums):
            return Pieces.of(runs[:run_count], sums[:piece_count])
        return PieceTable(self._backend, max(len(runs), 2 * (run_count * 3 // 4)), max(len(sums), piece_count * 3 // 2))


def pieces_of_labels(
    backend: Backend, labels: np.ndarray, table: PieceTable, looks: tuple[Buffer, Buffer, float, float] | None = None
) -> tuple[Pieces, PieceTable]:
    """A piece for each non-zero value of a label image, in rising order, and the table to use next time.

    ``looks`` are the evidence, pixels, gain and offset that ``PieceTable.fill`` takes; by default, all is black.
    """
    if labels.dtype not in (np.uint8, np.uint16) and labels.max() > np.iinfo(np.uint16).max:
        keys = backend.upload(np.searchsorted(np.union1d(labels, 0), labels))
    else:
        keys = backend.upload(labels, np.uint16)
    if looks is None:
        blank = backend.upload(np.zeros(labels.shape, np.uint8), np.uint8)
        looks = blank, blank.reshape((*labels.shape, 1)), 1.0, 0.0
    while True:
        table.fill(keys, 0, True, *looks)
        if isinstance(pieces := table.read(), Pieces):
            return pieces.pooled(np.unique(pieces.keys, return_inverse=True)[1]), table
        table = pieces
