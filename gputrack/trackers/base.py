"""The interface that every tracker offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np

from gputrack.arrays import as_count
from gputrack.backends import Backend, Device, select
from gputrack.estimate import Estimate
from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Box
from gputrack.track import Track
from gputrack.trackers.discovery import FRAMES_NEEDED, find_moving_object
from gputrack.trackers.follower import Follower, Hint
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

    def _open(self) -> tuple[FrameChecker, Session]:
        checker = FrameChecker(self.intensity_range, self.channels, self._backend.on_gpu)
        return checker, Session(self._follower, self._backend, self.seed)

    def init(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Start on a frame, forgetting any earlier object."""
        check, session = self._open()
        first = check(frame)
        estimate = session.step(first, {1: Hint.checked(first.shape, box, mask)})[1]
        self._live = check, session
        return estimate

    def update(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Follow the object into the next frame. A box or mask corrects it, and is learned from."""
        if self._live is None:
            raise ValueError("call init(frame, box=...) or init(frame, mask=...) before update")
        check, session = self._live
        checked = check(frame)
        hints = {} if box is None and mask is None else {1: Hint.checked(checked.shape, box, mask)}
        return session.step(checked, hints)[1]

    def track(self, frames: Iterable[Any], box: Box | None = None, mask: Any = None) -> Track:
        """Follow the object in ``box`` or ``mask`` or, with neither, the main moving object."""
        check, session = self._open()
        checked = map(check, frames)
        unhinted = box is None and mask is None
        head = [frame.copy() for frame in islice(checked, FRAMES_NEEDED)] if unhinted else list(islice(checked, 1))
        if not head:
            raise ValueError("frames is empty; it must hold at least one frame")
        hint = find_moving_object(self._backend, head) if unhinted else Hint.checked(head[0].shape, box, mask)
        steps = enumerate(chain(head, checked))
        return Track(session.step(frame, {} if index else {1: hint})[1] for index, frame in steps)
