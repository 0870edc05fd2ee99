"""Reading a folder of results back, so that it can be looked at and corrected."""

import csv
import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from gputrack.geometry import Shape
from gputrack.io import Result, read_mask
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate
from gputrack.session.marks import marks_of_labels


def mask_files(folder: Path) -> dict[int, Path]:
    """By rising frame number."""
    return dict(sorted((int(path.stem), path) for path in (folder / "masks").glob("*") if path.stem.isdecimal()))


def masks_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in mask_files(folder).values():
        digest.update(path.read_bytes())
    return digest.hexdigest()


def read_results(folder: Path, frame_shape: Shape) -> Iterator[Result]:
    """The masks, with the times, scores, lost objects and parents of the table and the doubts, where there are any."""
    doubts = defaultdict(list)
    for row in _rows(folder / "doubts.csv"):
        ids = tuple(map(int, row["ids"].split()))
        doubt = Doubt(int(row["first"]), int(row["last"]), ids, row["reason"], float(row["severity"]))
        doubts[doubt.last].append(doubt)
    seen: set[int] = set()
    with closing(_rows(folder / "track.csv")) as table:
        frames = groupby(table, key=lambda row: int(row["frame"]))
        ahead, group = next(frames, (None, iter(())))
        for number, path in mask_files(folder).items():
            while ahead is not None and ahead < number:
                ahead, group = next(frames, (None, iter(())))
            rows = {int(row["id"]): row for row in group} if ahead == number else {}
            time = next((float(row["time"]) for row in rows.values() if row["time"]), float("nan"))
            parents = {id_: int(row["parent"]) for id_, row in rows.items() if row.get("parent") and id_ not in seen}
            estimates = _estimates(path, {id_: float(row["score"]) for id_, row in rows.items()}, frame_shape)
            seen.update(estimates)
            yield Result(number, time, frame_shape, estimates, None, parents, tuple(doubts[number]))


def _estimates(path: Path, scores: dict[int, float], frame_shape: Shape) -> dict[int, Estimate]:
    labels = read_mask(path)
    if labels.shape != frame_shape:
        raise ValueError(f"{path} is not of the video's size, so these are the results of another video")
    estimates = {id_: Estimate.lost(frame_shape, score) for id_, score in scores.items()}
    for id_, mark in marks_of_labels(labels).items():
        estimates[id_] = Estimate(frame_shape, mark.outline, mark.box, scores.get(id_, 1.0))
    return estimates


def _rows(path: Path) -> Generator[dict[str, str], None, None]:
    if path.exists():
        with path.open(encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)
