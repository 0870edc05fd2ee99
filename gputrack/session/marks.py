"""The ways in which users mark objects, brought to one form."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from gputrack.arrays import as_array, as_count
from gputrack.geometry import Shape
from gputrack.io.labels import index_labels
from gputrack.io.masks import as_labels
from gputrack.results.estimate import MAX_ID, Outline


@dataclass(frozen=True, eq=False)
class Mark:
    """Where the user says an object is: a box and, if a mask was given, its outline."""

    box: np.ndarray
    outline: Outline | None = None
    mask_shape: tuple[int, ...] | None = None
    is_rough: bool = False
    """The outline is a guess from motion, not the user's word."""

    @classmethod
    def checked(cls, box: Any = None, mask: Any = None) -> Self:
        """From a box, or from a mask as an array or an image's path. It keeps none of the caller's memory."""
        if (box is None) == (mask is None):
            raise ValueError(f"give either box= or mask=, got {'neither' if box is None else 'both'}")
        if isinstance(mask, cls):
            return mask
        if mask is None:
            values = as_array(box, "box").astype(float)
            if values.shape != (4,) or values[2:].min() <= 0:
                raise ValueError(f"box must be (x, y, w, h) with a positive width and height, got {box!r}")
            return cls(values)
        inside = as_labels(mask, "mask") > 0
        if (outline := Outline.from_coverage(inside)) is None:
            raise ValueError("mask is empty; it must mark at least one pixel of the object")
        return cls(outline.box(), outline, inside.shape)

    def within(self, frame_shape: Shape) -> "Mark":
        """The mark with its box clipped to a frame, and a pixel or more each way. It is an error if it is outside."""
        if self.mask_shape not in (None, frame_shape):
            raise ValueError(f"mask has shape {self.mask_shape}; it must have the frame's shape {frame_shape}")
        height, width = frame_shape
        low = np.maximum(self.box[:2], 0)
        with np.errstate(over="ignore"):
            high = np.minimum(self.box[:2] + self.box[2:], (width, height))
        if ((high <= 0) | (low >= (width, height))).any():
            raise ValueError(f"box {tuple(self.box.tolist())} lies outside the {width}x{height} frame")
        sides = np.maximum(high - low, 1)
        corner = np.minimum(low, (width - 1, height - 1))
        return replace(self, box=np.concatenate([corner, sides]))


Marks: TypeAlias = Mapping[int, Mark]
"""By object id."""


def as_id(value: Any) -> int:
    if (id_ := as_count(value, "an object's id", 1)) > MAX_ID:
        raise ValueError(f"an object's id must be at most {MAX_ID}, got {id_}")
    return id_


def new_ids(highest: int, taken: Collection[int]) -> Iterator[int]:
    """The ids after ``highest``. Past the last id they start again from 1, so a live session never runs out."""
    candidates = itertools.chain(range(highest + 1, MAX_ID + 1), range(1, highest + 1))
    return (id_ for id_ in candidates if id_ not in taken)


def box_or_mask(given: Any) -> Mark:
    """A correction, whose shape says which of the two it is."""
    if isinstance(given, Mark):
        return given
    is_image = isinstance(given, str | os.PathLike) or hasattr(given, "getbands")
    if not is_image and (given := as_array(given, "a correction")).ndim < 2:
        return Mark.checked(box=given.tolist())
    return Mark.checked(mask=given)


def by_frame(changes: Any, name: str) -> dict[int, Any]:
    if not isinstance(changes, Mapping | None):
        raise TypeError(f"{name} must be a dict with frame numbers as keys, got {type(changes).__name__}")
    return {as_count(number, f"a frame number in {name}"): change for number, change in (changes or {}).items()}


def corrections_by_frame(corrections: Any) -> dict[int, Marks]:
    """From ``{frame: {id: box or mask}}``."""
    checked: dict[int, Marks] = {}
    for number, marks in by_frame(corrections, "corrections").items():
        if not isinstance(marks, Mapping):
            raise TypeError(f"corrections[{number}] must be a dict by id, got {type(marks).__name__}")
        try:
            checked[number] = {as_id(id_): box_or_mask(mark) for id_, mark in marks.items()}
        except ValueError as error:
            raise ValueError(f"the correction for frame {number}: {error}") from None
    return checked


def split_labels(labels: Any) -> dict[int, Mark]:
    """One mark for each non-zero label."""
    name = labels if isinstance(labels, str | os.PathLike) else "labels"
    if not (marks := marks_of_labels(as_labels(labels, "labels"))):
        raise ValueError(f"{name} is empty; it must mark at least one pixel of an object")
    return marks


def marks_of_labels(labels: np.ndarray) -> dict[int, Mark]:
    """As ``split_labels``, for an array of ids that may be empty."""
    ids, places, slices = index_labels(labels)
    marks = {}
    for place, (id_, (rows, columns)) in enumerate(zip(ids.tolist(), slices, strict=True), 1):
        outline = Outline.from_coverage(places[rows, columns] == place, columns.start, rows.start)
        assert outline is not None
        marks[id_] = Mark(outline.box(), outline, places.shape)
    return marks


def gather(boxes: Any, masks: Any, labels: Any, highest: int = 0, live: Collection[int] = ()) -> dict[int, Mark]:
    """Marks by id. Those given in a list get the ids after ``highest`` and after every id given here."""
    marks = {} if labels is None else split_labels(labels)
    unnamed = []
    for kind, name, given in (("box", "boxes", boxes), ("mask", "masks", masks)):
        if given is None:
            continue
        if not isinstance(given, Iterable) or isinstance(given, str):
            raise TypeError(f"{name} must be a list, or a dict by id, got {type(given).__name__}")
        for id_, value in given.items() if isinstance(given, Mapping) else ((None, value) for value in given):
            mark = Mark.checked(**{kind: value})
            if id_ is None:
                unnamed.append(mark)
            elif marks.setdefault(as_id(id_), mark) is not mark:
                raise ValueError(f"object {id_} is marked twice; give it one box or one mask")
    if unnamed:
        marks |= zip(new_ids(max((highest, *marks)), {*live, *marks}), unnamed, strict=False)
    return marks
