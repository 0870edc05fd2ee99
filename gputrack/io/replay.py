"""Finished results, joined again by the frames that they came from."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain
from typing import Any

from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.io.footage import Footage
from gputrack.io.origin import Origin
from gputrack.io.result import Result
from gputrack.io.sources import as_footage, read_frames
from gputrack.results.units import PIXELS


class Replay:
    """``frames`` as the user gives them or else, while it is unchanged, the file that was tracked.

    Attributes:
        footage: None if there are no frames to be had.
    """

    def __init__(
        self,
        origin: Origin,
        frames: Any = None,
        channels: Channels = None,
        intensity_range: tuple[float, float] | None = None,
    ) -> None:
        self.footage: Footage | None = None
        to_pick = None
        if frames is not None:
            self.footage, to_pick = as_footage(frames, channels)
        elif origin.path is not None and origin.is_unchanged:
            chosen = origin.channels if channels is None else channels
            self.footage = read_frames(origin.path, channels=chosen, series=origin.series)
        if self.footage is not None:
            stated = self.footage.origin
            scale = origin.scale if stated.scale.unit == PIXELS else stated.scale
            origin = stated._replace(scale=scale, channels=stated.channels if to_pick is None else to_pick)
        self._origin, self._check = origin, FrameChecker(as_intensity_range(intensity_range), to_pick)

    def join(self, results: Iterable[Result], with_frames: bool = True) -> Generator[Result, None, None]:
        results = (result._replace(origin=self._origin) for result in results)
        if (first := next(results, None)) is None:
            return
        if self.footage is None or not with_frames:
            yield from chain([first], results)
            return
        with closing(self.footage.shots(first.number)) as shots:
            for result in chain([first], results):
                shot = next((shot for shot in shots if shot.number == result.number), None)
                if shot is None or (frame := self._check(shot.image)).shape != result.frame_shape:
                    raise ValueError(f"frames has no frame {result.number} of the tracked size; pass those tracked")
                yield result._replace(frame=frame if self.footage.owns_frames else frame.copy())
