"""One pass over one video, for any number of objects."""

from collections.abc import Mapping
from typing import Any

from gputrack.frame import Frame, FrameChecker
from gputrack.geometry import Box
from gputrack.results.estimate import Estimate
from gputrack.session.engine import Engine, FindingEngine
from gputrack.session.marks import Mark, Marks, as_id, new_ids


class Session:
    """Objects over time: ``add``, ``correct`` and ``remove`` them, and ``step`` to the next frame.

    A tracker's ``session()`` makes one. A copy or a pickle of it goes on exactly as the original does.

    Attributes:
        check: Turns this video's images into frames.
        highest_id: The highest id that it has followed.
    """

    def __init__(self, engine: Engine, check: FrameChecker) -> None:
        self.engine, self.check, self.highest_id = engine, check, 0
        self._waiting: dict[int, Mark] = {}

    @property
    def ids(self) -> list[int]:
        """The objects that the next step follows."""
        return sorted({*self.engine.ids, *self._waiting})

    def add(self, box: Box | None = None, mask: Any = None, *, id: int | None = None) -> int:
        """Start an object on the next frame, and give its id: by default, one that has not been used."""
        mark, ids = Mark.checked(box, mask), {*self.engine.ids, *self._waiting}
        id_ = next(new_ids(max((self.highest_id, *self._waiting)), ids)) if id is None else as_id(id)
        if id_ in ids:
            raise ValueError(f"there is already an object {id_}; use correct to mark it again")
        self._waiting[id_] = mark
        return id_

    def correct(self, id: int, box: Box | None = None, mask: Any = None) -> None:
        """Say where an object is on the next frame. That becomes its estimate, and is learned from."""
        self._require(id)
        self._waiting[id] = Mark.checked(box, mask)

    def remove(self, id: int) -> None:
        """Stop following an object."""
        self._require(id)
        self._waiting.pop(id, None)
        if id in self.engine.ids:
            self.engine.remove(id)

    def step(self, frame: Any, marks: Marks | None = None) -> Mapping[int, Estimate]:
        """Follow every object into the next frame. ``marks`` add to those from ``add`` and ``correct``.

        If the frame or a mark is refused, no object moves on, and a refused mark is dropped.
        """
        checked = frame if isinstance(frame, Frame) else self.check(frame)
        fitted = {}
        for id_, mark in {**self._waiting, **(marks or {})}.items():
            try:
                fitted[id_] = mark.within(checked.shape)
            except ValueError:
                self._waiting.pop(id_, None)
                raise
        estimates = self.engine.step(checked, fitted)
        self._waiting = {}
        highest = self.engine.highest_id if isinstance(self.engine, FindingEngine) else max(estimates, default=0)
        self.highest_id = max(self.highest_id, highest)
        return estimates

    def _require(self, id_: int) -> None:
        if id_ not in self._waiting and id_ not in self.engine.ids:
            raise ValueError(f"there is no object {id_!r}; the ids are {self.ids}")
