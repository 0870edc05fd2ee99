"""Several objects in one pass."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gputrack.io.result import Result
from gputrack.results.estimate import Estimate
from gputrack.results.track import Tracks
from gputrack.session.marks import as_id, by_frame, corrections_by_frame, gather
from gputrack.session.session import Session
from gputrack.trackers.base import Tracker
from gputrack.trackers.catalog import make_tracker


class MultiTracker:
    """Follows several objects at once, each with a stable id from 1 to 2³² − 1. No pixel is in two objects' outlines.

    Objects are marked with ``boxes`` or ``masks``, each a list or a dict by id, or with ``labels``, an image whose
    non-zero values are ids. A list makes new objects; an id corrects its object, or starts it if it is new.

    Args:
        tracker: The tracker to use for each object; its own state is left alone. By default, ``DGACM(**options)``.
    """

    def __init__(self, tracker: Tracker | None = None, **options: Any) -> None:
        if tracker is not None and (options or not isinstance(tracker, Tracker)):
            raise TypeError(f"give a tracker, such as BoxTracker(seed=1), or else DGACM's options; got {tracker!r}")
        self.tracker = make_tracker("dgacm", **options) if tracker is None else tracker
        self._live: Session | None = None

    @property
    def ids(self) -> list[int]:
        """The objects that ``update`` follows."""
        return [] if self._live is None else self._live.ids

    def init(self, frame: Any, boxes: Any = None, masks: Any = None, labels: Any = None) -> Mapping[int, Estimate]:
        """Start on a frame, forgetting all earlier objects."""
        session = self.tracker.session()
        estimates = session.step(frame, gather(boxes, masks, labels))
        self._live = session
        return estimates

    def update(self, frame: Any, boxes: Any = None, masks: Any = None, labels: Any = None) -> Mapping[int, Estimate]:
        """Follow every object into the next frame, adding or correcting those that are marked."""
        if (session := self._live) is None:
            raise ValueError("call init(frame, boxes=...) before update")
        return session.step(frame, gather(boxes, masks, labels, session.highest_id, session.engine.ids))

    def remove(self, id_: int) -> None:
        """Stop following an object. Its id is not given out again."""
        if self._live is None:
            raise ValueError(f"there is no object {id_!r}; call init first")
        self._live.remove(id_)

    def stream(
        self,
        frames: Any,
        boxes: Any = None,
        masks: Any = None,
        labels: Any = None,
        *,
        start: int | None = None,
        corrections: Mapping[int, Mapping[int, Any]] | None = None,
        removals: Mapping[int, Iterable[int]] | None = None,
        with_frames: bool = True,
        on_frame: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        """Give each frame's ``Result`` in order, in constant memory. With no marks, follow the main moving object.

        Args:
            frames: As for ``Tracker.track``.
            start: The frame that the marks belong to. Earlier frames are tracked backwards from it.
            corrections: By frame number and then by id, a box or a mask. A new id adds an object.
            removals: By frame number, the ids that are no longer followed from that frame on.
            with_frames: Put the pixels in each result, as an overlay needs.
            on_frame: Called before each frame is tracked, in either direction.
        """
        later = corrections_by_frame(corrections)
        ends = {number: [as_id(id_) for id_ in ids] for number, ids in by_frame(removals, "removals").items()}
        run = self.tracker.run(frames, gather(boxes, masks, labels), start, later, ends)
        return replace(run, with_frames=with_frames, on_frame=on_frame).results()

    def track(self, frames: Any, boxes: Any = None, masks: Any = None, labels: Any = None, **options: Any) -> Tracks:
        """A ``Track`` for each id. ``start``, ``corrections`` and ``removals`` are as for ``stream``."""
        return Tracks.collect(self.stream(frames, boxes, masks, labels, with_frames=False, **options))
