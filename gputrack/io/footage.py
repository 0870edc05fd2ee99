"""What every source of frames offers."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gputrack.arrays import as_count
from gputrack.frame import Channels, as_pixels
from gputrack.io.origin import Origin

_READ_AHEAD = 3


class Shot(NamedTuple):
    """A frame, its number in the source, and its time in seconds since frame 0 (NaN if the source has no clock)."""

    number: int
    time: float
    image: Any


Shots: TypeAlias = Generator[Shot, None, None]


class Footage(ABC):
    """Frames ``first`` to ``stop - 1`` of a source, read when they are asked for.

    Every loop over it starts at ``first``, except after ``next(footage)``: a loop then goes on from there.
    """

    name = "frames"
    first = 0
    stop: int | None = None
    fps: float | None = None
    """The nominal frame rate, if the source states one."""
    stated_length: int | None = None
    """How many frames the whole source says it has. Video headers can be wrong, so use it only to show progress."""
    files: Sequence[Path] = ()
    """Those that the frames are read from."""
    origin = Origin()
    owns_frames = True
    """Each frame is new memory, and may be read on another thread."""
    _cursor: Iterator[np.ndarray] | None = None

    @property
    def pixel_aspect(self) -> Fraction:
        """An upright pixel's width over its height."""
        return Fraction(1)

    @abstractmethod
    def _read(self, first: int, stop: int | None) -> Shots: ...

    @abstractmethod
    def _read_backwards(self, first: int, stop: int) -> Shots:
        """Frames ``stop - 1`` down to ``first``."""

    def shots(self, first: int | None = None, stop: int | None = None) -> Shots:
        """The frames with their numbers and times."""
        first = self.first if first is None else first
        with closing(self._read(first, self.stop if stop is None else stop)) as shots:
            # On this thread, so that Ctrl-C can end a long skip.
            if (shot := next(shots, None)) is None:
                if first == 0:
                    raise ValueError(f"{self.name} is empty; it must hold at least one frame")
                raise ValueError(f"{self.name} ends before frame {first}; frames count from 0")
            yield shot
            yield from _read_ahead(shots) if self.owns_frames else shots

    def shot(self, number: int) -> Shot:
        """One frame, wherever it lies. A video is decoded only from the key frame before it."""
        with closing(self.shots(as_count(number, "number"), number + 1)) as shots:
            return next(shots)

    def shots_before(self, number: int) -> Shots:
        """Frames ``number - 1`` down to ``first``. Call it once ``shots`` has reached ``number``."""
        shots = self._read_backwards(self.first, number)
        return _read_ahead(shots) if self.owns_frames else shots

    def glimpses(self, numbers: Sequence[int]) -> Iterator[Any]:
        """The images of some rising frame numbers, from a source that states its length."""
        return (self.shot(number).image for number in numbers)

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._cursor or (shot.image for shot in self.shots())

    def __next__(self) -> np.ndarray:
        self._cursor = iter(self)
        return next(self._cursor)

    @property
    def partly_read(self) -> bool:
        return self._cursor is not None


class Numbered(Footage):
    """A source in which any frame can be read directly."""

    stated_length: int

    @abstractmethod
    def image(self, number: int) -> Any: ...

    def _numbered(self, numbers: range) -> Shots:
        return (Shot(number, number / (self.fps or math.nan), self.image(number)) for number in numbers)

    def _read(self, first: int, stop: int | None) -> Shots:
        return self._numbered(range(self.stated_length)[first:stop])

    def _read_backwards(self, first: int, stop: int) -> Shots:
        return self._numbered(range(first, stop)[::-1])


def with_channels(image: np.ndarray, channels: Channels) -> np.ndarray:
    return image if channels is None else as_pixels(image, channels=channels)


def _read_ahead(shots: Shots) -> Shots:
    """Decode the next few frames on another thread while the caller works."""
    with closing(shots), ThreadPoolExecutor(1, "gputrack-read") as thread:
        pending = deque(thread.submit(next, shots, None) for _ in range(_READ_AHEAD))
        while (shot := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, shots, None))
            yield shot
