"""What the page can ask for, and the steps that each request comes to."""

import re
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, field_validator

from gputrack.review.effects import estimate_of
from gputrack.review.history import History
from gputrack.review.reel import Reel
from gputrack.review.sheet import Pin
from gputrack.review.state import FORWARDS
from gputrack.review.steps import (
    Absent,
    Area,
    Box,
    BoxValues,
    Count,
    Crowd,
    Draw,
    Example,
    Find,
    FrameNumber,
    Id,
    Model,
    Paint,
    Remove,
    Rename,
    Runs,
    Step,
    Stroke,
    Swap,
)
from gputrack.review.strokes import after_stroke
from gputrack.review.view import View

_SAME_BODY = 0.5  # the overlap at which a mark lies on another object


class AddBox(Model):
    do: Literal["box"]
    frame: FrameNumber
    id: Id | None = None
    """None for a new object."""
    box: BoxValues


class AddStroke(Model):
    do: Literal["stroke"]
    frame: FrameNumber
    id: Id | None = None
    stroke: Stroke


class FindAll(Model):
    do: Literal["find"]
    frame: FrameNumber
    """The objects that are marked on it are examples."""
    count: Count | None = None
    divisions: bool = False


class Export(Model):
    do: Literal["export"]
    name: str = Field(max_length=100)
    """Of a folder within the review's own."""
    outputs: tuple[str, ...] = Field(max_length=50)
    is_partial: bool = False
    overwrite: bool = False

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w .-]*\w)?", name):
            raise ValueError("the folder's name must be letters and digits, with spaces, dots or hyphens between them")
        return name


class Command(Model):
    do: Literal["track", "stop", "undo", "redo", "finish"]


Fix: TypeAlias = AddBox | AddStroke | Swap | Absent | Remove | Rename | Draw
Action: TypeAlias = Annotated[Fix | FindAll | Export | Command, Field(discriminator="do")]


def steps_for(fix: Fix, history: History, reel: Reel) -> list[Step]:
    """Nothing is changed yet."""
    view = history.view
    if isinstance(fix, AddBox | AddStroke | Rename) and fix.id is not None:
        view.require_object(fix.id)
    if not isinstance(fix, AddBox | AddStroke):
        return [fix]
    view.require_frame(fix.frame)
    id_, sheet = fix.id or view.state.highest_id + 1, view.sheet(fix.frame)
    mark = Box(frame=fix.frame, id=id_, box=fix.box) if isinstance(fix, AddBox) else _painted(fix, id_, history, reel)
    if fix.id is None or not sheet.is_tracked or not (view.state.crowd or history.source.has_own_pixels):
        return [mark]
    outline = estimate_of(mark, history.source, reel.still(fix.frame)).outline
    twin = None if outline is None else sheet.twin_of(id_, outline, _SAME_BODY)
    if twin is None:
        return [mark]
    # To say that another's body is this object is to say that the two were swapped.
    return [Swap(frame=fix.frame, ids=(id_, twin)), mark.model_copy(update={"joined": True})]


def _painted(fix: AddStroke, id_: int, history: History, reel: Reel) -> Paint:
    before = history.view.sheet(fix.frame).outline_of(id_)
    if before is None and not fix.stroke.is_object:
        raise ValueError("there is no outline here to take from; draw a box or a stroke on the object first")
    strokes: list[Stroke] = []
    for step in history.steps:
        if isinstance(step, Paint) and (step.frame, step.id) == (fix.frame, id_):
            strokes.append(step.stroke)
        elif isinstance(step, Swap | Find) or (isinstance(step, Box) and (step.frame, step.id) == (fix.frame, id_)):
            strokes = []  # they were drawn on another outline
    picture = reel.look.picture(reel.still(fix.frame).frame)
    if (outline := after_stroke(picture, before, [*strokes, fix.stroke])) is not None:
        return Paint(frame=fix.frame, id=id_, stroke=fix.stroke, outline=Runs.of(outline))
    if before is None:
        raise ValueError("the stroke lies outside the frame")
    raise ValueError("that would leave nothing of the object; mark it absent, or remove it")


def find_step(request: FindAll, view: View, arena: Area | None) -> Find:
    view.require_frame(request.frame)
    sheet = view.sheet(request.frame)
    boxes = {end.id: end.box for end in view.state.ends if (end.frame, end.direction) == (request.frame, FORWARDS)}
    examples = [
        Example(id=id_, shape=boxes.get(id_) or Runs.of(outline))
        for id_ in sheet.pinned_ids(Pin.MARKED)
        if (outline := sheet.outline_of(id_)) is not None
    ]
    start = request.frame if examples else view.frames[0]
    if not examples and view.state.crowd is not None:  # as when only the count is changed
        start, examples = view.state.crowd.frame, list(view.state.crowd.examples)
    return Find(
        crowd=Crowd(
            frame=start, count=request.count, divisions=request.divisions, arena=arena, examples=tuple(examples)
        )
    )
