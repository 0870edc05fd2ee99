"""Saved tracks: NumPy's .npz with plain arrays only. docs/formats.md describes both versions."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputrack.frame import check_frame_size
from gputrack.geometry import Region, Shape
from gputrack.io.files import write_whole
from gputrack.io.origin import Origin
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate, Outline
from gputrack.results.units import Scale

_BY_OBJECT, _BY_FRAME = 1, 2
"""The versions. The first is still written where it can hold everything, so that older programs can read it."""
_OWN_FIELDS = {field.name for field in dataclasses.fields(Estimate)}


class Saved(NamedTuple):
    numbers: np.ndarray
    times: np.ndarray
    frame_shape: Shape
    frames: Sequence[Mapping[int, Estimate]]
    parents: Mapping[int, int]
    doubts: Sequence[Doubt]
    origin: Origin = Origin()
    """Only its scale is saved."""


def _kind(estimate: Estimate) -> tuple[str, tuple[tuple[str, tuple[int, ...]], ...]]:
    """The class's name, and the names and shapes of its extra fields."""
    names = (field.name for field in dataclasses.fields(estimate) if field.name not in _OWN_FIELDS)
    return type(estimate).__name__, tuple((name, np.shape(getattr(estimate, name))) for name in names)


def save(path: str | os.PathLike[str], saved: Saved, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
    ids = sorted(set().union(*saved.frames))
    if saved.parents or saved.doubts or any(len(frame) < len(ids) for frame in saved.frames):
        version, estimates = _BY_FRAME, [estimate for frame in saved.frames for estimate in frame.values()]
    else:
        version, estimates = _BY_OBJECT, [frame[id_] for id_ in ids for frame in saved.frames]
    if not estimates:
        raise ValueError("the track is empty; there is nothing to save")
    outlines = [estimate.outline for estimate in estimates if estimate.outline is not None]
    kind_of = [_kind(estimate) for estimate in estimates]
    kinds = list(dict.fromkeys(kind_of))
    header = {
        "format": "gputrack",
        "version": version,
        "frame_shape": [int(side) for side in saved.frame_shape],
        "ids": [int(id_) for id_ in ids],
        "kinds": [{"name": name, "fields": [field for field, _ in fields]} for name, fields in kinds],
    }
    if saved.origin.scale != Scale():
        header["scale"] = saved.origin.scale._asdict()
    arrays: dict[str, Any] = {
        "header": json.dumps(header),
        "frame_numbers": saved.numbers,
        "times": saved.times,
        "boxes": [estimate.box for estimate in estimates],
        "scores": [float(estimate.score) for estimate in estimates],
        "found": [estimate.found for estimate in estimates],
        "kind": [kinds.index(kind) for kind in kind_of],
        "regions": np.array([outline.region for outline in outlines], np.int32).reshape(-1, 4),
        "run_counts": np.array([len(outline.lengths) for outline in outlines], np.int64),
        "run_lengths": np.concatenate([np.empty(0, np.int32), *(outline.lengths for outline in outlines)]),
        "run_values": np.concatenate([np.empty(0, np.uint8), *(outline.values for outline in outlines)]),
    }
    if version == _BY_FRAME:
        arrays["object_counts"] = [len(frame) for frame in saved.frames]
        arrays["object_ids"] = [id_ for frame in saved.frames for id_ in frame]
        arrays["parents"] = np.array(list(saved.parents.items()), np.int64).reshape(-1, 2)
        arrays["doubts"] = json.dumps([doubt._asdict() for doubt in saved.doubts], default=int)
    for index, (_, fields) in enumerate(kinds):
        members = [estimate for estimate, kind in zip(estimates, arrays["kind"], strict=True) if kind == index]
        arrays |= {f"kind{index}.{name}": [getattr(member, name) for member in members] for name, _ in fields}
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_whole(Path(path), content.getvalue())


def load(path: str | os.PathLike[str]) -> Saved:
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            if header["version"] in (_BY_OBJECT, _BY_FRAME):
                return _unpack(header, dict(arrays))
    except (ValueError, TypeError, LookupError, EOFError, StopIteration, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a track saved by gputrack") from error
    raise ValueError(f"{path} has format version {header['version']}; this gputrack reads versions 1 and 2")


@cache
def _estimate_class(name: str, fields: tuple[str, ...]) -> type[Estimate]:
    """A stand-in for a tracker's own kind of estimate, so that a file never chooses code to run."""
    if not fields:
        return Estimate
    return dataclasses.make_dataclass(name, fields, bases=(Estimate,), frozen=True, eq=False, repr=False)


def _unpack(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Saved:
    height, width = header["frame_shape"]
    check_frame_size((height, width))
    frame, cuts = Region(0, 0, width, height), np.cumsum(arrays["run_counts"])
    runs = np.split(arrays["run_lengths"], cuts)[:-1], np.split(arrays["run_values"], cuts)[:-1]
    outlines = [Outline(Region(*edges), *run) for edges, *run in zip(arrays["regions"].tolist(), *runs, strict=True)]
    if any(frame.intersection(o.region) != o.region or o.lengths.sum() != np.prod(o.region.shape) for o in outlines):
        raise ValueError("an outline does not fit its region")
    if arrays["run_lengths"].min(initial=0) < 0 or len(arrays["run_lengths"]) != len(arrays["run_values"]):
        raise ValueError("the runs are not those of outlines")  # compiled loops take them on trust

    classes = [_estimate_class(kind["name"], tuple(kind["fields"])) for kind in header["kinds"]]
    extras = [[iter(arrays[f"kind{i}.{name}"]) for name in kind["fields"]] for i, kind in enumerate(header["kinds"])]
    rows = zip(arrays["kind"], arrays["found"], arrays["boxes"], arrays["scores"].tolist(), strict=True)
    remaining = iter(outlines)
    estimates = [
        classes[kind]((height, width), next(remaining) if found else None, box, score, *map(next, extras[kind]))
        for kind, found, box, score in rows
    ]
    numbers, times, ids = arrays["frame_numbers"], arrays["times"], header["ids"]
    if header["version"] == _BY_OBJECT:
        frames = [dict(zip(ids, estimates[index :: len(times)], strict=True)) for index in range(len(times))]
        parents, doubts = {}, []
    else:
        pairs = zip(arrays["object_ids"].tolist(), estimates, strict=True)
        frames = [dict(islice(pairs, count)) for count in arrays["object_counts"]]
        parents = dict(arrays["parents"].tolist())
        doubts = [Doubt(**each | {"ids": tuple(each["ids"])}) for each in json.loads(str(arrays["doubts"]))]
    if not (len(numbers) == len(times) == len(frames) and len(estimates) == sum(map(len, frames)) > 0):
        raise ValueError("the arrays differ in length")
    origin = Origin(scale=Scale(**header.get("scale", {})))
    return Saved(numbers, times, (height, width), frames, parents, doubts, origin)
