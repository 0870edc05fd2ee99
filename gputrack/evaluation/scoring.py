"""Running a tracker on a clip, and scoring what it says."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gputrack.evaluation import metrics
from gputrack.evaluation.clip import Clip
from gputrack.results.estimate import Estimate
from gputrack.results.track import Track
from gputrack.trackers.base import Tracker

MASK_SCORES = {"J": metrics.jaccard, "F": metrics.boundary_f, "MPR": metrics.mistracked_pixel_rate}
BOX_SCORES = ("AUC", "precision", "centre_error")
WARM_UP_FRAMES = 12


class Start(StrEnum):
    """What the tracker is told about the first frame."""

    MASK = "mask"
    BOX = "box"
    NOTHING = "nothing"


@dataclass(frozen=True, eq=False)
class Result:
    track: Track
    scores: dict[str, float]
    """``MASK_SCORES`` if the clip has masks, ``BOX_SCORES``, the share of frames reported ``lost``, and ``fps``."""
    success: np.ndarray
    """The success curve."""
    failure: str = ""
    """Why a tracker with no hint could not start. Such a clip counts as lost throughout."""


def evaluate(tracker: Tracker, clip: Clip, start: Start | str | None = None) -> Result:
    """Track and score one clip, by default from its mask if it has one and else from its box.

    ``fps`` counts all of the tracker's time, its start included, and none spent reading frames. Call ``warm_up`` first.
    """
    if len(clip) < 3:
        raise ValueError(f"the clip {clip.name} has {len(clip)} frames; scoring needs at least 3")
    track, fps, failure = _run(tracker, clip, start)
    scores = score_track(track, clip) | {"fps": fps}
    return Result(track, scores, metrics.success_curve(track.boxes, clip.boxes), failure)


def warm_up(tracker: Tracker, clip: Clip, start: Start | str | None = None) -> None:
    """Track a few frames, so that compiling and loading kernels is not timed."""
    _run(tracker, clip[:WARM_UP_FRAMES], start)


def score_track(track: Track, clip: Clip) -> dict[str, float]:
    """Mask scores leave out the first and last frames, as DAVIS does. Box scores take every frame, as OTB does."""
    scores = {}
    if clip.labels is not None:
        pairs = zip(track.masks[1:-1], clip.truth.masks[1:-1], strict=True)
        by_frame = [[score(mask, truth) for score in MASK_SCORES.values()] for mask, truth in pairs]
        scores = dict(zip(MASK_SCORES, map(_mean, zip(*by_frame, strict=True)), strict=True))
    boxes = track.boxes, clip.boxes
    box_scores = metrics.success_auc(*boxes), metrics.precision(*boxes), _mean(metrics.centre_errors(*boxes))
    return scores | dict(zip(BOX_SCORES, box_scores, strict=True)) | {"lost": _mean(~track.found)}


def summarise(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each score's mean over the rows that have it; for ``fps``, the median."""
    columns = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
    return {name: _mean(values, median=name == "fps") for name, values in columns.items()}


def _mean(values: Iterable[float], *, median: bool = False) -> float:
    """Of the values that are not NaN."""
    known = [value for value in values if not np.isnan(value)]
    return float((np.median if median else np.mean)(known)) if known else np.nan


def _run(tracker: Tracker, clip: Clip, start: Start | str | None) -> tuple[Track, float, str]:
    start = Start(start or (Start.BOX if clip.labels is None else Start.MASK))
    mask, box = clip.masks[0] if start is Start.MASK else None, clip[:1].boxes[0]
    if np.isnan(box).any():
        raise ValueError(f"the truth of the clip {clip.name} is empty in its first frame; it must show the target")
    reading = 0.0

    def frames() -> Iterator[np.ndarray]:
        nonlocal reading
        for index in range(len(clip)):
            before = time.perf_counter()
            frame = clip.frames[index]
            reading += time.perf_counter() - before
            yield frame

    began = time.perf_counter()
    try:
        track = tracker.track(frames(), box=box if start is Start.BOX else None, mask=mask)
    except ValueError as error:
        if start is not Start.NOTHING:
            raise ValueError(f"{clip.name}: {error}") from error
        return Track([Estimate.lost(clip.frames[0].shape[:2])] * len(clip)), np.nan, str(error)
    return track, len(clip) / (time.perf_counter() - began - reading), ""
