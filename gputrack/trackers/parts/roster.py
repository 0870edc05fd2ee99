"""Which object is in which row of a batched engine."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import numpy as np

from gputrack.backends import Backend
from gputrack.trackers.parts.buffers import PerObject, capacity_for

Models = TypeVar("Models", bound=PerObject)


class Roster(Generic[Models]):
    """Every object's state, in one array in which each working size has a stretch of rows, and its model.

    A state has the fields ``id`` and ``size_index``. A free row's state is all zeros.

    Attributes:
        rows: By id.
        stretches, models: By index of the working size.
        version: Changes whenever the rows have been laid out anew.
    """

    def __init__(
        self, backend: Backend, state_type: np.dtype, make_models: Callable[[Backend, int, int], Models]
    ) -> None:
        """``make_models`` is given a size's index and a number of rows."""
        self._backend, self._make_models, self.version = backend, make_models, 0
        self.states = np.zeros(0, state_type)
        self.rows: dict[int, int] = {}
        self.stretches: dict[int, slice] = {}
        self.models: dict[int, Models] = {}

    def make_room(self, size_indices: Iterable[int]) -> None:
        """Have a free row for each of these working sizes, and no rows for a size that is out of use."""
        wanted = Counter(size_indices) + Counter(self.states["size_index"][self.states["id"] != 0].tolist())
        present = {index: rows.stop - rows.start for index, rows in self.stretches.items()}
        capacities = {index: max(capacity_for(wanted[index]), present.get(index, 0)) for index in sorted(wanted)}
        if capacities != present:
            self._lay_out(capacities)

    def seat(self, id_: int, size_index: int) -> None:
        """Give an object a free row."""
        rows = self.stretches[size_index]
        row = self.rows[id_] = rows.start + int(np.argmin(self.states["id"][rows]))
        self.states[row]["id"], self.states[row]["size_index"] = id_, size_index

    def release(self, id_: int) -> None:
        self.states[self.rows.pop(id_)] = np.zeros((), self.states.dtype)

    def reseat(self, id_: int, size_index: int) -> None:
        """Move an object's state to another working size. Its model is left behind."""
        state = self.state(id_).copy()
        state["size_index"] = size_index
        self.release(id_)
        self.make_room([size_index])
        self.seat(id_, size_index)
        self.state(id_)[...] = state

    def state(self, id_: int) -> np.ndarray:
        """As an array of one."""
        return self.states[self.rows[id_] : self.rows[id_] + 1]

    def model(self, id_: int) -> Models:
        """As a batch of one."""
        index = self.states[self.rows[id_]]["size_index"]
        slot = self.rows[id_] - self.stretches[index].start
        return self.models[index][slot : slot + 1]

    def _lay_out(self, capacities: dict[int, int]) -> None:
        states: np.ndarray = np.zeros(sum(capacities.values()), self.states.dtype)
        stretches, models, first = {}, {}, 0
        for index, capacity in capacities.items():
            old = self.states[self.stretches.get(index, slice(0))]
            states[first : first + len(old)], stretches[index] = old, slice(first, first + capacity)
            models[index] = (
                self.models[index] if len(old) == capacity else self._make_models(self._backend, index, capacity)
            )
            if 0 < len(old) < capacity:
                self.models[index].copy_to(self._backend, models[index])
            first += capacity
        occupied = np.flatnonzero(states["id"])
        self.rows = dict(zip(states["id"][occupied].tolist(), occupied.tolist(), strict=True))
        self.states, self.stretches, self.models, self.version = states, stretches, models, self.version + 1
