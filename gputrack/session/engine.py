"""The contract between a session and an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from gputrack.frame import Frame
from gputrack.results.estimate import Estimate
from gputrack.session.marks import Marks


class Engine(ABC):
    """Follows every object of one pass over a video. It can be pickled between steps, and survives a fork."""

    @property
    @abstractmethod
    def ids(self) -> Collection[int]:
        """The objects that it follows."""

    @abstractmethod
    def step(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        """Every object's estimate in the next frame, by rising id.

        A mark, which lies within the frame, starts an object with a new id and corrects one with a known id.
        """

    @abstractmethod
    def remove(self, id_: int) -> None:
        """Stop following one of ``ids``."""
