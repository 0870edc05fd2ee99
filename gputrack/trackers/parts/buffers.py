"""Groups of buffers that have a row for each object."""

from dataclasses import dataclass
from typing import Self

from gputrack.backends import Backend


@dataclass(frozen=True)
class PerObject:
    """Every field of a subclass is a buffer whose first axis is the objects."""

    def __getitem__(self, objects: slice) -> Self:
        return type(self)(*[buffer[objects] for buffer in vars(self).values()])

    def copy_to(self, backend: Backend, other: Self) -> None:
        """Copy into the first rows of a larger group."""
        for source, target in zip(vars(self).values(), vars(other).values(), strict=True):
            backend.copy(source, target[: len(source)])


def capacity_for(count: int) -> int:
    """Room grows by doubling, so that graphs are seldom recorded again."""
    return 1 << max(count - 1, 0).bit_length()
