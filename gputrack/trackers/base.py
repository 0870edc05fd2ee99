"""The interface that every tracker offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from gputrack.arrays import as_count
from gputrack.backends import Device, select
from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Box
from gputrack.io.sources import as_footage
from gputrack.results.estimate import Estimate
from gputrack.results.track import Track, Tracks
from gputrack.session.engine import Engine
from gputrack.session.marks import Mark, Marks, by_frame, corrections_by_frame
from gputrack.session.run import Plan, Run
from gputrack.session.session import Session
from gputrack.trackers.outline.discovery import find_moving_object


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
        self.backend = select(device)
        self.seed, self.channels = as_count(seed, "seed"), channels
        self.intensity_range = as_intensity_range(intensity_range)
        self._live: Session | None = None

    @property
    def device(self) -> str:
        """Where this tracker runs: ``"cpu"`` or ``"cuda:N"``."""
        return self.backend.name

    @abstractmethod
    def engine(self) -> Engine:
        """This tracker's algorithm, with no object yet."""

    def session(self) -> Session:
        """A new live pass over a video, for any number of objects."""
        return Session(self.engine(), FrameChecker(self.intensity_range, self.channels, self.backend.on_gpu))

    def run(
        self,
        frames: Any,
        marks: Marks,
        start: int | None,
        corrections: Mapping[int, Marks],
        removals: Mapping[int, Collection[int]],
    ) -> Run:
        """The pass over ``frames`` that ``track`` and ``MultiTracker`` take their results from."""
        footage, channels = as_footage(frames, self.channels)
        start = footage.first if start is None else as_count(start, "start")
        plan = Plan(start, {**corrections, start: {**marks, **corrections.get(start, {})}}, removals)
        check = FrameChecker(self.intensity_range, channels, self.backend.on_gpu)
        discovery = partial(find_moving_object, self.backend, self.seed)
        return Run(footage, plan, check, self.session, discovery)

    def init(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Start on a frame, forgetting any earlier object."""
        session = self.session()
        estimate = session.step(frame, {1: Mark.checked(box, mask)})[1]
        self._live = session
        return estimate

    def update(self, frame: Any, box: Box | None = None, mask: Any = None) -> Estimate:
        """Follow the object into the next frame. A box or mask corrects it, and is learned from."""
        if self._live is None:
            raise ValueError("call init(frame, box=...) or init(frame, mask=...) before update")
        return self._live.step(frame, {} if box is None and mask is None else {1: Mark.checked(box, mask)})[1]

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
            corrections: A box or a mask by frame number. Each also repairs the frames before it.
        """
        marks = {} if box is None and mask is None else {1: Mark.checked(box, mask)}
        later = corrections_by_frame({n: {1: mark} for n, mark in by_frame(corrections, "corrections").items()})
        return Tracks.collect(replace(self.run(frames, marks, start, later, {}), repairs=True).results())[1]
