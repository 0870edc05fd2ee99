"""The interface that every tracker offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from gputrack.arrays import as_count
from gputrack.backends import Backend, Device, select
from gputrack.estimate import Estimate
from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Box
from gputrack.io.sources import as_footage
from gputrack.track import Track, Tracks
from gputrack.trackers.follower import Follower, Hint
from gputrack.trackers.marks import as_mask, box_or_mask, by_frame
from gputrack.trackers.run import Marks, Plan, Run
from gputrack.trackers.session import Session


class Tracker(ABC):
    """Follows one object through a video, all at once with ``track`` or live with ``init`` and ``update``.

    Args:
        device: ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or a GPU's number.
        seed: The same frames, seed and device give the same track.
        intensity_range: The pixel values of black and white. By default the first frame decides.
        channels: One to three channel indices, for frames that are not grey, RGB or RGBA.
    """

    def __init__(
        self,
        *,
        device: Device = "auto",
        seed: int = 0,
        intensity_range: tuple[float, float] | None = None,
        channels: Channels = None,
    ) -> None:
        self._backend = select(device)
        self.seed, self.channels = as_count(seed, "seed"), channels
        self.intensity_range = as_intensity_range(intensity_range)
        self._live: tuple[FrameChecker, Session] | None = None

    @property
    def device(self) -> str:
        """Where this tracker runs: ``"cpu"`` or ``"cuda:N"``."""
        return self._backend.name

    @abstractmethod
    def _follower(self, backend: Backend, rng: np.random.Generator) -> Follower:
        """This tracker's algorithm, for one new object."""

    def _session(self) -> Session:
        return Session(self._follower, self._backend, self.seed)

    def _checker(self, channels: Channels) -> FrameChecker:
        return FrameChecker(self.intensity_range, channels, self._backend.on_gpu)

    def _run(
        self, frames: Any, marks: Marks, start: int | None, corrections: Mapping[int, Marks], removals: Any = None
    ) -> Run:
        footage, channels = as_footage(frames, self.channels)
        start = footage.first if start is None else as_count(start, "start")
        plan = Plan(start, {**corrections, start: {**marks, **corrections.get(start, {})}}, removals or {})
        return Run(footage, plan, self._checker(channels), self._session, self._backend)

    def init(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Start on a frame, forgetting any earlier object."""
        check, session = self._checker(self.channels), self._session()
        first = check(frame)
        estimate = session.step(first, {1: Hint.checked(first.shape, box, as_mask(mask))})[1]
        self._live = check, session
        return estimate

    def update(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Follow the object into the next frame. A box or mask corrects it, and is learned from."""
        if self._live is None:
            raise ValueError("call init(frame, box=...) or init(frame, mask=...) before update")
        check, session = self._live
        checked = check(frame)
        hints = {} if box is None and mask is None else {1: Hint.checked(checked.shape, box, as_mask(mask))}
        return session.step(checked, hints)[1]

    def track(
        self,
        frames: Any,
        box: Box | None = None,
        mask: Any = None,
        *,
        start: int | None = None,
        corrections: Mapping[int, Any] | None = None,
    ) -> Track:
        """Follow the object in ``box`` or ``mask`` or, with neither, the main moving object.

        Args:
            frames: An array, any iterable of frames, or the path of a video, an image folder or a TIFF stack.
            mask: An ``(H, W)`` array, or the path of a mask image.
            start: The frame that ``box`` or ``mask`` belongs to. Earlier frames are tracked backwards from it.
            corrections: A box or a mask by frame number.
        """
        marks = {} if box is None and mask is None else {1: {"box": box, "mask": as_mask(mask)}}
        later = {number: {1: box_or_mask(mark)} for number, mark in by_frame(corrections, "corrections").items()}
        return Tracks.collect(self._run(frames, marks, start, later).results())[1]
