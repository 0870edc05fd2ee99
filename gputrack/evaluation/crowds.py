"""Crowds with their truth, and a tracker's scores on them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gputrack.evaluation.clip import LazyImages
from gputrack.evaluation.identity import Hits, Identities, Points, centres, division_f1
from gputrack.io.images import list_images
from gputrack.io.masks import read_mask
from gputrack.results.track import Tracks
from gputrack.trackers.multi import MultiTracker

CROWD_SCORES = ("IDF1", "switches", "recall", "precision", "division_F1", "fps")


@dataclass(frozen=True, eq=False)
class CrowdClip:
    """Footage with true ``points`` or true ``labels`` for each frame, or both."""

    name: str
    frames: Any
    points: Sequence[Points] | None = None
    labels: Sequence[np.ndarray] | None = None
    parents: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> "CrowdClip":
        """A folder with ``video.*`` or ``frames/``, with ``points.csv`` or ``masks/``, and perhaps ``lineage.txt``."""
        frames = next((path for path in (folder / "frames", *sorted(folder.glob("video.*"))) if path.exists()), None)
        if frames is None:
            raise FileNotFoundError(f"{folder} holds neither frames/ nor a file named video")
        points = _read_points(folder / "points.csv") if (folder / "points.csv").is_file() else None
        masks = list_images(folder / "masks") if (folder / "masks").is_dir() else []
        labels = LazyImages(lambda index: read_mask(masks[index]), range(len(masks))) if masks else None
        parents = {}
        if (lineage := folder / "lineage.txt").is_file():
            parents = {
                int(id_): int(parent) for id_, _, _, parent in _read_table(lineage, "id first last parent") if parent
            }
        return cls(folder.resolve().name, frames, points, labels, parents)


def _read_table(path: Path, columns: str, **options: Any) -> np.ndarray:
    try:
        return np.loadtxt(path, ndmin=2, usecols=range(4), **options)
    except ValueError as error:
        raise ValueError(f"{path} must have rows of {columns}: {error}") from None


def _read_points(path: Path) -> list[Points]:
    rows = _read_table(path, "frame,id,x,y after a header", delimiter=",", skiprows=1)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    frames = np.split(rows, np.searchsorted(rows[:, 0], np.arange(1, rows[:, 0].max(initial=0) + 1)))
    return [Points(frame[:, 1].astype(np.int64), frame[:, 2:]) for frame in frames]


def half_a_body(tracks: Tracks) -> float:
    """Half of the median diagonal of the found boxes."""
    results = list(tracks.results())
    boxes = [estimate.box for result in results[:: len(results) // 20 + 1] for estimate in result.estimates.values()]
    return float(np.nanmedian(np.hypot(*np.array(boxes)[:, 2:].T)) / 2)


def hits_of(tracks: Tracks, clip: CrowdClip, radius: float | None = None) -> list[Hits]:
    """Against the points, within ``radius`` or else half a body; with no points, against the labels' outlines."""
    if clip.points is not None:
        found, radius = centres(tracks), radius or half_a_body(tracks)
        if len(clip.points) > len(found):
            raise ValueError(
                f"the truth of {clip.name} has {len(clip.points)} frames, but only {len(found)} were tracked"
            )
        nothing = [Points(np.empty(0, np.int64), np.empty((0, 2)))] * (len(found) - len(clip.points))
        return [Hits.of_points(*pair, radius) for pair in zip([*clip.points, *nothing], found, strict=True)]
    if clip.labels is None or len(clip.labels) != len(tracks.labels):
        raise ValueError(f"{clip.name} needs points, or a label image for each of its {len(tracks.labels)} frames")
    return [Hits.of_labels(*pair) for pair in zip(clip.labels, tracks.labels, strict=True)]


def score_crowd(tracks: Tracks, clip: CrowdClip, radius: float | None = None) -> dict[str, float]:
    hits = hits_of(tracks, clip, radius)
    identities = Identities.of(hits)
    scores = identities.idf1, identities.switches, identities.recall, identities.precision
    return dict(zip(CROWD_SCORES, (*scores, division_f1(hits, clip.parents, tracks.parents)), strict=False))


def mean_overlap(found: Iterable[np.ndarray], truth: Iterable[np.ndarray]) -> float:
    """J of outlines, whatever their ids: each true object's intersection over union with the one that hits it, or 0."""
    frames = [Hits.of_labels(*pair) for pair in zip(truth, found, strict=True)]
    return float(sum((1 - hits.distances).sum() for hits in frames) / sum(len(hits.true_ids) for hits in frames))


def evaluate_crowd(
    tracker: MultiTracker, clip: CrowdClip, radius: float | None = None, boxes: Any = None
) -> tuple[Tracks, dict[str, float]]:
    """Track and score one clip. ``fps`` counts reading the frames too."""
    began = time.perf_counter()
    tracks = tracker.track(clip.frames, boxes)
    fps = len(tracks.frame_numbers) / (time.perf_counter() - began)
    return tracks, score_crowd(tracks, clip, radius) | {"fps": fps}
