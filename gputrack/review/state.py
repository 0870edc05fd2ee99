"""What is known after a step, beside the frames' sheets."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from gputrack.frame import Frame
from gputrack.review.sheet import Sheet
from gputrack.review.steps import BoxValues, Crowd, Edit, Model, Remove, Swap, ids_after
from gputrack.session.repair import SAME_TRACK

FORWARDS, BACKWARDS = 1, -1
EVERY_OBJECT = 0
"""The id of a crowd's loose end."""


class LooseEnd(NamedTuple):
    """A place from which an object has yet to be followed: a new mark, or where tracking was stopped."""

    id: int
    frame: int
    direction: int
    box: BoxValues | None = None
    """The mark, if it was a box. Otherwise tracking starts from the object's outline."""
    same_track: float = SAME_TRACK
    """The overlap at which it has met its old track again."""
    lifts_absence: bool = False
    """It was marked within a stretch of absence, which therefore ends here."""

    @property
    def place(self) -> tuple[int, int, int]:
        return self.id, self.frame, self.direction


class State(Model):
    ends: tuple[LooseEnd, ...] = ()
    edits: tuple[Edit, ...] = ()
    """They are applied to a sheet when it is read, so that an edit costs the same in a video of any length."""
    first_step: int = 0
    """The sheets of earlier steps do not count."""
    highest_id: int = 0
    crowd: Crowd | None = None
    loners: frozenset[int] = frozenset()
    """Objects that were marked where the crowd's tracker sees nothing, and so cannot be left to it."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_ends(self, gone: Iterable[LooseEnd], new: Iterable[LooseEnd]) -> Self:
        ends = {end.place: end for end in self.ends}
        for end in gone:
            ends.pop(end.place, None)
        return self.but(ends=tuple((ends | {end.place: end for end in new}).values()))

    def edited(self, edit: Edit) -> Self:
        ends, loners = self.ends, self.loners
        if isinstance(edit, Swap):
            loners = loners if loners.isdisjoint(edit.ids) else loners | set(edit.ids)
            ends = tuple(end._replace(id=ids_after([edit], end.frame).get(end.id, end.id)) for end in ends)
        elif isinstance(edit, Remove):
            ends = tuple(end for end in ends if end.id != edit.id or end.frame < edit.frame)
        return self.but(ends=ends, loners=loners, edits=(*self.edits, edit))


class Still(NamedTuple):
    number: int
    time: float
    frame: Frame


class Change(NamedTuple):
    """What a step does, or one frame's worth of a long one."""

    state: State
    sheets: Mapping[int, Sheet] = {}
    """By frame number. They have had the edits of the state before."""
    frame: int | None = None
    """Where a long step has got to."""
    still: Still | None = None
    """That frame, so that it can be shown without being decoded again."""
