"""Saved tracks: NumPy's .npz with plain arrays only. docs/formats.md describes version 1."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputrack.frame import check_frame_size
from gputrack.geometry import Region
from gputrack.io.files import write_whole
from gputrack.results.estimate import Estimate, Outline

VERSION = 1
_OWN_FIELDS = {field.name for field in dataclasses.fields(Estimate)}


class Saved(NamedTuple):
    numbers: np.ndarray
    times: np.ndarray
    objects: Mapping[int, Sequence[Estimate]]


def _kind(estimate: Estimate) -> tuple[str, tuple[tuple[str, tuple[int, ...]], ...]]:
    """The class's name, and the names and shapes of its extra fields."""
    names = (field.name for field in dataclasses.fields(estimate) if field.name not in _OWN_FIELDS)
    return type(estimate).__name__, tuple((name, np.shape(getattr(estimate, name))) for name in names)


def save(path: str | os.PathLike[str], saved: Saved, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
    estimates = [estimate for track in saved.objects.values() for estimate in track]
    if not estimates:
        raise ValueError("the track is empty; there is nothing to save")
    outlines = [estimate.outline for estimate in estimates if estimate.outline is not None]
    kind_of = [_kind(estimate) for estimate in estimates]
    kinds = list(dict.fromkeys(kind_of))
    header = {
        "format": "gputrack",
        "version": VERSION,
        "frame_shape": [int(side) for side in estimates[0].frame_shape],
        "ids": [int(id_) for id_ in saved.objects],
        "kinds": [{"name": name, "fields": [field for field, _ in fields]} for name, fields in kinds],
    }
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
            if header["version"] == VERSION:
                return _unpack(header, dict(arrays))
    except (ValueError, TypeError, LookupError, EOFError, StopIteration, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a track saved by gputrack") from error
    raise ValueError(f"{path} has format version {header['version']}; this gputrack reads version {VERSION}")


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

    classes = [_estimate_class(kind["name"], tuple(kind["fields"])) for kind in header["kinds"]]
    extras = [[iter(arrays[f"kind{i}.{name}"]) for name in kind["fields"]] for i, kind in enumerate(header["kinds"])]
    rows = zip(arrays["kind"], arrays["found"], arrays["boxes"], arrays["scores"].tolist(), strict=True)
    remaining = iter(outlines)
    estimates = [
        classes[kind]((height, width), next(remaining) if found else None, box, score, *map(next, extras[kind]))
        for kind, found, box, score in rows
    ]
    length = len(arrays["times"])
    if not len(estimates) == length * len(header["ids"]) > 0:
        raise ValueError("the arrays differ in length")
    objects = {id_: estimates[index * length : (index + 1) * length] for index, id_ in enumerate(header["ids"])}
    return Saved(arrays["frame_numbers"], arrays["times"], objects)
