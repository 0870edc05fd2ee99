"""The ways in which users mark objects, brought to one form."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gputrack.arrays import as_array, as_count
from gputrack.io.masks import MAX_ID, read_mask
from gputrack.trackers.run import Marks


def as_id(value: Any) -> int:
    if (id_ := as_count(value, "an object's id", 1)) > MAX_ID:
        raise ValueError(f"an object's id must be at most {MAX_ID}, got {id_}")
    return id_


def as_mask(mask: Any) -> Any:
    """A mask, given as an array or as an image's path."""
    return read_mask(mask) > 0 if isinstance(mask, str | os.PathLike) else mask


def box_or_mask(mark: Any) -> dict[str, Any]:
    mark = as_array(as_mask(mark), "a correction")
    return {"box": mark.tolist()} if mark.ndim < 2 else {"mask": mark}


def by_frame(changes: Any, name: str) -> dict[int, Any]:
    if not isinstance(changes, Mapping | None):
        raise TypeError(f"{name} must be a dict with frame numbers as keys, got {type(changes).__name__}")
    return {as_count(number, f"a frame number in {name}"): change for number, change in (changes or {}).items()}


def split_labels(labels: Any) -> Marks:
    """One mask for each non-zero label."""
    name = labels if isinstance(labels, str | os.PathLike) else None
    labels = as_array(labels if name is None else read_mask(name), "labels")
    if labels.ndim != 2 or (labels != labels.astype(int)).any():
        raise ValueError(f"labels must be (H, W) whole numbers, got {labels.dtype} of shape {labels.shape}")
    if not labels.any():
        raise ValueError(f"{name or 'labels'} is empty; it must mark at least one pixel of an object")
    return {as_id(int(id_)): {"mask": _Label(labels, id_)} for id_ in np.unique(labels[labels != 0])}


class _Label:
    """One label's mask, expanded when read, so that many labels do not cost many full frames."""

    def __init__(self, labels: np.ndarray, id_: int) -> None:
        self._labels, self._id = labels, id_

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._labels == self._id


def gather(boxes: Any, masks: Any, labels: Any, used: Iterable[int] = ()) -> Marks:
    """Marks by id. Those given in a list get the ids after the highest in use."""
    marks = {} if labels is None else dict(split_labels(labels))
    unnamed = []
    for kind, name, given in (("box", "boxes", boxes), ("mask", "masks", masks)):
        if given is None:
            continue
        if not isinstance(given, Iterable) or isinstance(given, str):
            raise TypeError(f"{name} must be a list, or a dict by id, got {type(given).__name__}")
        for id_, value in given.items() if isinstance(given, Mapping) else ((None, value) for value in given):
            mark = {kind: value if kind == "box" else as_mask(value)}
            if id_ is None:
                unnamed.append(mark)
            elif marks.setdefault(as_id(id_), mark) is not mark:
                raise ValueError(f"object {id_} is marked twice; give it one box or one mask")
    return marks | {as_id(id_): mark for id_, mark in enumerate(unnamed, max((0, *used, *marks)) + 1)}
