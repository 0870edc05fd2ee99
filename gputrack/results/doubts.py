"""Where a person should look."""

from collections.abc import Iterable
from typing import NamedTuple


class Doubt(NamedTuple):
    """A close call about some objects, from frame ``first`` to frame ``last``, both included."""

    first: int
    last: int
    ids: tuple[int, ...]
    reason: str
    severity: float
    """From 0 to 1: higher is likelier to be wrong. It ranks doubts, and is not a probability."""

    def shifted(self, frames: int) -> "Doubt":
        return self._replace(first=self.first + frames, last=self.last + frames) if frames else self

    def __str__(self) -> str:
        frames = f"frame {self.first}" if self.first == self.last else f"frames {self.first} to {self.last}"
        return f"{frames}, {'id' if len(self.ids) == 1 else 'ids'} {' and '.join(map(str, self.ids))}: {self.reason}"


def worst_first(doubts: Iterable[Doubt]) -> list[Doubt]:
    return sorted(doubts, key=lambda doubt: (-doubt.severity, doubt.first, doubt.ids))
