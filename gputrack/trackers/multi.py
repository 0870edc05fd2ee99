"""Several objects in one pass."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gputrack.io.result import Result
from gputrack.results.estimate import Estimate
from gputrack.results.track import Tracks
from gputrack.session.edits import Edits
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
        swaps: Mapping[int, Iterable[tuple[int, int]]] | None = None,
        absences: Mapping[int, Iterable[tuple[int, int]]] | None = None,
        repair: bool = False,
        with_frames: bool = True,
        on_frame: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        """Give each frame's ``Result`` in order, in constant memory. With no marks, follow the main moving object.

        Args:
            frames: As for ``Tracker.track``.
            start: The frame that the marks belong to. Earlier frames are tracked backwards from it.
            corrections: By frame number and then by id, a box or a mask. A new id adds an object.
            removals: By frame number, the ids that are no longer followed from that frame on.
            swaps: By frame number, the pairs of ids that change places from that frame on.
            absences: By id, the stretches ``(first, last)`` in which the object is to count as lost.
            repair: Carry each correction back too. The results before the last one wait in memory until it is made.
            with_frames: Put the pixels in each result, as an overlay needs.
            on_frame: Called before each frame is tracked, in either direction.
        """
        edits = Edits.checked(swaps, absences)
        later = {
            number: {edits.tracked_id(number, id_): mark for id_, mark in marks.items()}
            for number, marks in corrections_by_frame(corrections).items()
        }
        ends = {
            number: [edits.tracked_id(number, as_id(id_)) for id_ in ids]
            for number, ids in by_frame(removals, "removals").items()
        }
        run = self.tracker.run(frames, gather(boxes, masks, labels), start, later, ends)
        results = replace(run, with_frames=with_frames, on_frame=on_frame, repairs=repair).results()
        return edits.apply(results) if swaps or absences else results

    def track(self, frames: Any, boxes: Any = None, masks: Any = None, labels: Any = None, **options: Any) -> Tracks:
        """A ``Track`` for each id. The options are as for ``stream``, but corrections repair both ways."""
        options.setdefault("repair", True)
        return Tracks.collect(self.stream(frames, boxes, masks, labels, with_frames=False, **options))

    def revise(
        self, tracks: Tracks, frames: Any = None, *, corrections: Any = None, swaps: Any = None, absences: Any = None
    ) -> Tracks:
        """New tracks with some fixes, which are as for ``stream``. Only corrections need the ``frames``.

        Each correction is followed both ways until it rejoins the old track, so it costs only the frames it changes.
        """
        results: Iterable[Result] = Edits.checked(swaps, absences).apply(tracks.results())
        if marks := corrections_by_frame(corrections):
            results = self.tracker.run(frames, {}, None, marks, {}).revised(results)
        return Tracks.collect(results)
