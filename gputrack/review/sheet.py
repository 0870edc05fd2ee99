"""One frame's results, with what the person has said of them, in a form that is quick to store and to change."""

import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np

from gputrack.geometry import Region, Shape
from gputrack.io.result import Result
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate, Outline
from gputrack.results.packed import PackedEstimates
from gputrack.review.steps import Absent, Edit, Swap, ids_after
from gputrack.session.repair import without_pixels

_ARRAYS = {
    "ids": ("<i8", (-1,)),
    "scores": ("<f8", (-1,)),
    "boxes": ("<f8", (-1, 4)),
    "spans": ("<i8", (-1, 2)),
    "regions": ("<i4", (-1, 4)),
    "run_lengths": ("<i4", (-1,)),
    "run_values": ("u1", (-1,)),
}
"""Each array's type and shape, in the order in which they are stored."""


class Pin(StrEnum):
    """The person's word on an object in a frame, which tracking leaves alone."""

    MARKED = "marked"
    ABSENT = "absent"
    REMOVED = "removed"
    """Only on the first frame that is without it."""


@dataclass(frozen=True, eq=False, repr=False)
class Sheet(PackedEstimates):
    boxes: np.ndarray
    """A box tracker's are not whole pixels, so the regions cannot stand for them."""
    time: float = math.nan
    is_tracked: bool = False
    pins: Mapping[int, Pin] = field(default_factory=dict)
    parents: Mapping[int, int] = field(default_factory=dict)
    doubts: tuple[Doubt, ...] = ()
    """A crowd's. Those of marked objects are read from their estimates when they are wanted."""

    @classmethod
    def of(cls, estimates: Mapping[int, Estimate], frame_shape: Shape) -> Self:
        packed = PackedEstimates.of(estimates, frame_shape)
        if packed is estimates:
            corners = packed.regions[:, :2]
            boxes = np.hstack([corners, packed.regions[:, 2:] - corners]).astype(float)
        else:
            boxes = np.array([estimates[id_].box for id_ in packed], float).reshape(-1, 4)
        arrays = {name: getattr(packed, name) for name in _ARRAYS if name != "boxes"}
        return cls(**arrays, boxes=boxes, frame_shape=frame_shape)

    @classmethod
    def of_result(cls, result: Result) -> Self:
        sheet = cls.of(result.estimates, result.frame_shape)
        return replace(sheet, time=result.time, is_tracked=True, parents=result.parents, doubts=result.doubts)

    def result(self, number: int) -> Result:
        return Result(number, self.time, self.frame_shape, dict(self), None, self.parents, self.doubts)

    def __getitem__(self, id_: int) -> Estimate:
        row, outline = self._rows[id_], super().__getitem__(id_).outline
        if outline is None:
            return Estimate.lost(self.frame_shape, self.scores.item(row))
        return Estimate(self.frame_shape, outline, self.boxes[row], self.scores.item(row))

    def _picked(self, rows: np.ndarray, ids: np.ndarray) -> Self:
        return replace(super()._picked(rows, ids), boxes=self.boxes[rows])

    @property
    def is_found(self) -> np.ndarray:
        """For each of ``ids``."""
        return self.spans[:, 0] < self.spans[:, 1]

    def outline_of(self, id_: int) -> Outline | None:
        return self[id_].outline if id_ in self else None

    def near(self, region: Region) -> list[int]:
        """The found objects whose regions meet this one."""
        left, top, right, bottom = self.regions.T
        meets = (left < region.right) & (region.left < right) & (top < region.bottom) & (region.top < bottom)
        return self.ids[meets & self.is_found].tolist()

    def overlaps(self, outline: Outline) -> dict[int, float]:
        """By id, the intersection over union of each object that shares pixels with an outline."""
        outlines = {id_: self.outline_of(id_) for id_ in self.near(outline.region)}
        return {id_: overlap for id_, own in outlines.items() if own and (overlap := own.overlap(outline))}

    def twin_of(self, id_: int, outline: Outline, least_overlap: float) -> int | None:
        """Another object that has much the same outline."""
        overlaps = self.overlaps(outline).items()
        return next((other for other, overlap in overlaps if other != id_ and overlap > least_overlap), None)

    def with_estimates(self, estimates: Mapping[int, Estimate], takes_pixels: bool) -> Self:
        """If they ``takes_pixels``, other objects give way to them, except those that are marked here."""
        changed, others = dict(estimates), self.without(list(estimates))
        for id_, estimate in estimates.items():
            if estimate.outline is None or not takes_pixels:
                continue
            for other in others.near(estimate.outline.region):
                theirs = changed.get(other) or others[other]
                if self.pins.get(other) is Pin.MARKED and self.pins.get(id_) is not Pin.MARKED:
                    changed[id_] = without_pixels(changed[id_], theirs.outline)
                else:
                    changed[other] = without_pixels(theirs, estimate.outline)
        return others.without(list(changed))._joined(self.of(changed, self.frame_shape))

    def _joined(self, other: Self) -> Self:
        """With the objects of another sheet, which has none of its ids."""
        if not len(self):  # none of its runs is needed any more
            return replace(self, **other._arrays())
        own, others = self._arrays(), other._arrays() | {"spans": other.spans + len(self.run_lengths)}
        arrays: dict[str, Any] = {name: np.concatenate([own[name], others[name]]) for name in _ARRAYS}
        both = replace(self, **arrays)
        order = np.argsort(both.ids)
        return both._picked(order, both.ids[order])

    def _arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARRAYS}

    def pinned_ids(self, pin: Pin) -> list[int]:
        return [id_ for id_, own in self.pins.items() if own is pin]

    def without_absent(self) -> Self:
        return self.without(self.pinned_ids(Pin.ABSENT))

    def pinned(self, id_: int, pin: Pin | None) -> Self:
        pins = {other: each for other, each in self.pins.items() if other != id_}
        return replace(self, pins=pins if pin is None else pins | {id_: pin})

    def edited(self, edits: Iterable[Edit], number: int) -> Self:
        """After some edits, if this is frame ``number``."""
        sheet = self
        swaps: list[Swap] = []  # a hundred of them in a row cost little more than one
        for edit in edits:
            if number < edit.frame or (isinstance(edit, Absent) and number > edit.last):
                continue
            if isinstance(edit, Swap):
                swaps.append(edit)
                continue
            sheet, swaps = sheet._after_swaps(swaps, number), []
            if isinstance(edit, Absent):
                sheet = sheet.with_lost([edit.id]).pinned(edit.id, Pin.ABSENT)
            else:
                sheet = sheet.without([edit.id]).pinned(edit.id, Pin.REMOVED if number == edit.frame else None)
        return sheet._after_swaps(swaps, number)

    def _after_swaps(self, swaps: list[Swap], number: int) -> Self:
        if not swaps:
            return self
        new_ids = ids_after(swaps, number)
        ids = np.array([new_ids.get(id_, id_) for id_ in self], np.int64)
        order = np.argsort(ids)

        def new_id(id_: int, frame: int) -> int:
            return ids_after(swaps, frame).get(id_, id_)

        def ids_of(doubt: Doubt) -> tuple[int, ...]:
            return tuple(sorted(new_id(id_, doubt.last) for id_ in doubt.ids))

        return replace(
            self._picked(order, ids[order]),
            pins={new_ids.get(id_, id_): pin for id_, pin in self.pins.items()},
            parents={new_id(id_, number): new_id(parent, number - 1) for id_, parent in self.parents.items()},
            doubts=tuple(doubt._replace(ids=ids_of(doubt)) for doubt in self.doubts),
        )

    def to_bytes(self) -> bytes:
        """A line of JSON, and then the arrays."""
        arrays = [np.ascontiguousarray(getattr(self, name), dtype) for name, (dtype, _) in _ARRAYS.items()]
        head = {
            "sizes": [array.size for array in arrays],
            "time": self.time,
            "is_tracked": self.is_tracked,
            "pins": list(self.pins.items()),
            "parents": list(self.parents.items()),
            "doubts": [doubt._asdict() for doubt in self.doubts],
        }
        line = json.dumps(head, default=lambda value: value.item()).encode() + b"\n"
        return zlib.compress(b"".join([line, *(array.tobytes() for array in arrays)]), 1)

    @classmethod
    def from_bytes(cls, content: bytes, frame_shape: Shape) -> Self:
        line, _, body = zlib.decompress(content).partition(b"\n")
        head, arrays, offset = json.loads(line), {}, 0
        for (name, (dtype, shape)), size in zip(_ARRAYS.items(), head["sizes"], strict=True):
            arrays[name] = np.frombuffer(body, dtype, size, offset).reshape(shape)
            offset += arrays[name].nbytes
        return cls(
            **arrays,
            frame_shape=frame_shape,
            time=head["time"],
            is_tracked=head["is_tracked"],
            pins={id_: Pin(pin) for id_, pin in head["pins"]},
            parents=dict(head["parents"]),
            doubts=tuple(Doubt(**doubt | {"ids": tuple(doubt["ids"])}) for doubt in head["doubts"]),
        )
