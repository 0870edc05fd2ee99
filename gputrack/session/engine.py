"""The contract between a session and an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gputrack.frame import Frame
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate
from gputrack.session.marks import Marks


class NothingToTrack(ValueError):
    """The footage shows no objects that can be followed."""


class Swap(NamedTuple):
    """Two ids were each other's from step ``since`` until the last step, in which they are right again."""

    since: int
    first: int
    second: int


@dataclass
class News:
    """What a step found out beside its estimates. Frames are counted in steps, from the engine's first as 0."""

    parents: dict[int, int] = field(default_factory=dict)
    """Of the objects that a division has just started, by their ids."""
    doubts: list[Doubt] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)
    specks: list[int] = field(default_factory=list)
    """Ids of the last few steps that turned out not to be objects."""


class Engine(ABC):
    """Follows every object of one pass over a video. It can be pickled between steps, and survives a fork."""

    hindsight = 0
    """How many steps back its swaps and specks can reach. An engine that has any gives ``PackedEstimates``."""
    sure_score = 0.0
    """An estimate with a lower score is worth checking."""
    has_own_pixels = False
    """No pixel is in two objects' outlines."""

    @property
    @abstractmethod
    def ids(self) -> Collection[int]:
        """The objects that it follows."""

    @abstractmethod
    def step(self, frame: Frame, marks: Marks) -> Mapping[int, Estimate]:
        """Every object's estimate in the next frame, by rising id.

        A mark, which lies within the frame, starts an object with a new id and corrects one with a known id.
        """

    @abstractmethod
    def remove(self, id_: int) -> None:
        """Stop following one of ``ids``."""

    @property
    def news(self) -> News:
        """Of the last step."""
        return News()

    def open_doubts(self) -> list[Doubt]:
        """The doubts that would be left if the video ended now."""
        return []


class FindingEngine(Engine):
    """An engine that finds objects, and gives them ids, by itself."""

    @abstractmethod
    def prepare(self, samples: Sequence[Frame], is_whole: bool, first: Frame, marks: Marks) -> None:
        """Study the video before the first step, which will be given ``first`` and ``marks``.

        ``samples`` are from all through the video if ``is_whole``, and otherwise from its start.
        """

    @property
    @abstractmethod
    def highest_id(self) -> int:
        """The highest id that it has given out."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """What it looks for, or why it finds nothing, in words."""

    @abstractmethod
    def reserve_ids(self, highest: int) -> None:
        """Give new objects only ids above this."""
