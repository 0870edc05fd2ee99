"""The ways in which users mark objects, brought to one form."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from gputrack.arrays import as_array, as_count
from gputrack.geometry import Shape
from gputrack.io.masks import read_mask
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
        if mask is None:
            values = as_array(box, "box").astype(float)
            if values.shape != (4,) or values[2:].min() <= 0:
                raise ValueError(f"box must be (x, y, w, h) with a positive width and height, got {box!r}")
            return cls(values)
        inside = _binary_mask(mask)
        if (outline := Outline.from_coverage(inside)) is None:
            raise ValueError("mask is empty; it must mark at least one pixel of the object")
        return cls(outline.box(), outline, inside.shape)

    def within(self, frame_shape: Shape) -> "Mark":
        """The mark with its box clipped to a frame. It is an error if it does not fit that frame."""
        if self.mask_shape not in (None, frame_shape):
            raise ValueError(f"mask has shape {self.mask_shape}; it must have the frame's shape {frame_shape}")
        height, width = frame_shape
        low = np.maximum(self.box[:2], 0)
        high = np.minimum(self.box[:2] + self.box[2:], (width, height))
        if (high <= low).any():
            raise ValueError(f"box {tuple(self.box.tolist())} lies outside the {width}x{height} frame")
        return replace(self, box=np.concatenate([low, high - low]))


Marks: TypeAlias = Mapping[int, Mark]
"""By object id."""


def _binary_mask(mask: Any) -> np.ndarray:
    if isinstance(mask, str | os.PathLike):
        return read_mask(mask) > 0
    values = as_array(mask, "mask")
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[:, :, 0]
    if values.ndim != 2 or not values.size:
        raise ValueError(f"mask has shape {values.shape}; it must have the frame's shape, (H, W)")
    # Soft masks (0..1 or 0..255) are cut half way. In any other, every non-zero label is the object.
    is_soft = values.dtype.kind == "f" or values.max() == 255
    return values > (max(values.max(), 0) / 2 if is_soft else 0)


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
    if not isinstance(given, str | os.PathLike) and (given := as_array(given, "a correction")).ndim < 2:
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
    name = labels if isinstance(labels, str | os.PathLike) else None
    labels = as_array(labels if name is None else read_mask(name), "labels")
    if labels.ndim != 2 or (labels != labels.astype(int)).any():
        raise ValueError(f"labels must be (H, W) whole numbers, got {labels.dtype} of shape {labels.shape}")
    if not labels.any():
        raise ValueError(f"{name or 'labels'} is empty; it must mark at least one pixel of an object")
    return {as_id(int(id_)): Mark.checked(mask=labels == id_) for id_ in np.unique(labels[labels != 0])}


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
