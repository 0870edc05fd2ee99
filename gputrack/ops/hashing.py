"""An online SVM over hashed cells of feature space: nonlinear, at the cost of a few table lookups."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from gputrack.arrays import Array, as_count, as_number, is_cupy
from gputrack.backends import Backend, Buffer, Device, select
from gputrack.backends.layouts import GRIDS_PER_GROUP, TABLE_BITS
from gputrack.ops.placement import Placement

MAX_BATCH = 32_000  # a cell's votes each way are counted in 15 bits
_ORIGIN = 1000  # in cells; the cast to an integer rounds towards zero, so values are kept clear of it
SAMPLE_MULTIPLE = 16


def make_grids(groups: Sequence[Mapping[int, float]], rng: np.random.Generator) -> np.ndarray:
    """For each group of {feature: cell size}, three grids that are a third of a cell apart in each dimension.

    A grid is rows of (feature, 1 / cell size, offset), padded with zeros.
    """
    grids = np.zeros((len(groups), GRIDS_PER_GROUP, max(map(len, groups)), 3), np.float32)
    for group, cells in zip(grids, groups, strict=True):
        for dimension, (feature, size) in enumerate(cells.items()):
            group[:, dimension, :2] = feature, 1 / size
            group[:, dimension, 2] = _ORIGIN + (rng.permutation(GRIDS_PER_GROUP) + rng.random()) / GRIDS_PER_GROUP
    return grids.reshape(-1, *grids.shape[2:])


class HashedTables:
    """The SVM on a device. Samples are the columns of ``(features, n)`` buffers, with n a multiple of 16."""

    def __init__(self, backend: Backend, grids: np.ndarray) -> None:
        self._backend, self._grids = backend, backend.upload(grids[None])
        self._weights = backend.zeros((1, len(grids), 1 << TABLE_BITS))

    def forget(self) -> None:
        self._backend.clear(self._weights)

    def score(self, samples: Buffer, scores: Buffer) -> None:
        self._backend.hashing.score(_alone(samples), self._grids, self._weights, scores.reshape((1, 1, -1)))

    def learn(self, samples: Buffer, labels: Buffer, rate: float) -> None:
        self._backend.hashing.learn(_alone(samples), _alone(labels), self._grids, 0, rate, self._weights)


def _alone(buffer: Buffer) -> Buffer:
    """As a batch of one object."""
    return buffer.reshape((1, *buffer.shape))


class HashedSVM:
    """A sample's score is the sum of one weight from each of several offset grids over its features.

    Args:
        groups: Each is ``{column of X: cell size}``, such as ``{0: 12, 1: 12, 2: 12}`` for colour, and gives 3 grids.
        rate: The size of a step. A cell moves by ``rate (up − down) / (1 + (up + down) / 8)``, where up and down
            count its positive and negative samples inside the margin, so the order of samples does not matter.
    """

    def __init__(
        self, groups: Sequence[Mapping[int, float]], rate: float = 0.015, *, seed: int = 0, device: Device = "auto"
    ) -> None:
        if not groups or not all(isinstance(cells, Mapping) and cells for cells in groups):
            raise ValueError(f"groups must be a list of {{column: cell size}} dictionaries, got {groups!r}")
        for column, size in (item for cells in groups for item in cells.items()):
            as_count(column, "a column in groups"), as_number(size, "a cell size in groups", 0, above=True)
        self.rate, self._backend = as_number(rate, "rate", 0, above=True), select(device)
        self.grids_ = make_grids(groups, np.random.default_rng(as_count(seed, "seed")))
        self._tables = HashedTables(self._backend, self.grids_)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Take a step for every 32,000 rows. A label above 0 is the positive class, and any other the negative."""
        with Placement(self._backend, X) as place:
            rows, labels = self._checked(place, X), place.array(y, "y")
            if labels.shape != rows.shape[:1]:
                raise ValueError(f"y must have one label for each of X's {len(rows)} rows, got shape {labels.shape}")
            for first in range(0, len(rows), MAX_BATCH):
                batch = slice(first, first + MAX_BATCH)
                signs = self._as_columns((labels[batch, None] > 0) * np.float32(2) - 1)
                self._tables.learn(self._as_columns(rows[batch]), signs[0], self.rate)
            if not (is_cupy(X) and is_cupy(y)):  # CuPy's own stream keeps later writes in order
                self._backend.release_inputs()
            return self

    def decision_function(self, X: Any) -> Any:
        """Each row's score: above 0 for the positive class, and 0 where nothing like it has been seen."""
        with Placement(self._backend, X) as place:
            rows = self._checked(place, X)
            samples = self._as_columns(rows)
            scores = self._backend.empty(samples.shape[1])
            self._tables.score(samples, scores)
            return place.result(scores[: len(rows)])

    def _checked(self, place: Placement, data: Any) -> Array:
        rows, columns = place.array(data, "X"), int(self.grids_[..., 0].max()) + 1
        if rows.ndim != 2 or rows.shape[1] < columns:
            raise ValueError(f"X must have shape (samples, at least {columns} features), got {rows.shape}")
        return rows

    def _as_columns(self, rows: Array) -> Buffer:
        padded = -(-len(rows) // SAMPLE_MULTIPLE) * SAMPLE_MULTIPLE
        columns = np.zeros_like(rows, np.float32, "C", shape=(rows.shape[1], padded))
        columns[:, : len(rows)] = rows.T
        return self._backend.upload(columns)
