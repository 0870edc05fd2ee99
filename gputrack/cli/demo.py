"""``gputrack demo``: see a tracker work with no footage at hand."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from gputrack.cli.console import compile_notice, progress_bar
from gputrack.cli.options import (
    AllOption,
    DeviceOption,
    PresetOption,
    SeedOption,
    TrackerOption,
    refuse_tracker_with_all,
)
from gputrack.evaluation.crowds import evaluate_crowd
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.generated_crowds import swimmers
from gputrack.evaluation.scoring import Start, evaluate, warm_up
from gputrack.io import OverlayWriter
from gputrack.trackers.base import Tracker
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.crowd_tracker import CrowdTracker

LENGTH, SHAPE = 120, (480, 854)
SWIMMERS = 30

_Shown: TypeAlias = tuple[Iterable[Any], Iterable[Any], str]
"""The frames, what was found in each, and the report."""


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MP4", help="The video. A name that is taken gets a number.")
    ] = Path("gputrack-demo.mp4"),
    all_: AllOption = False,
    tracker: TrackerOption = "dgacm",
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
) -> None:
    """Track a generated clip from a box or with --all, write an overlay video, and print the accuracy and speed."""
    if output.suffix.lower() != ".mp4":
        raise ValueError(f"--output must name an .mp4 file, got {output}")
    if all_:
        refuse_tracker_with_all(tracker, preset)
        run = partial(_follow_crowd, CrowdTracker(device=device, seed=seed), seed)
    else:
        run = partial(_follow_one, make_tracker(tracker, preset=preset, device=device, seed=seed), tracker)
    output = _reserve(output)
    try:
        with compile_notice(), progress_bar() as bar, OverlayWriter(output) as video:
            task = bar.add_task("Tracking", total=LENGTH)
            frames, estimates, report = run()
            bar.update(task, description="Writing")
            for frame, found in zip(frames, estimates, strict=True):
                video.write(frame, found)
                bar.advance(task)
    except BaseException:
        output.unlink()
        raise
    print(f"Tracked {LENGTH} frames of {SHAPE[1]}x{SHAPE[0]} with {report}")
    print(f"Wrote {output}")


def _follow_one(tracker: Tracker, name: str) -> _Shown:
    clip = moving_clip(LENGTH, SHAPE, seed=tracker.seed, hue=0.58)  # blue, so that the red overlay shows
    warm_up(tracker, clip, Start.BOX)
    result = evaluate(tracker, clip, Start.BOX)
    scores = result.scores
    figures = f"J {scores['J']:.3f} (mask overlap), AUC {scores['AUC']:.3f} (box overlap), {scores['fps']:.0f} fps"
    return clip.frames, result.track, f"{name} on {tracker.device}.\n{figures}"


def _follow_crowd(tracker: CrowdTracker, seed: int) -> _Shown:
    clip = swimmers(LENGTH, SHAPE, count=SWIMMERS, seed=seed)
    clip = replace(clip, frames=list(clip.frames))
    tracker.track(clip.frames)  # so that compiling is not timed
    tracks, scores = evaluate_crowd(tracker, clip)
    figures = f"{len(tracks)} ids for {SWIMMERS} fish, IDF1 {scores['IDF1']:.3f} (ids kept), {scores['fps']:.0f} fps"
    estimates = (result.estimates for result in tracks.results())
    return clip.frames, estimates, f"CrowdTracker on {tracker.device}.\nIt found {tracker.summary}.\n{figures}"


def _reserve(wanted: Path) -> Path:
    """Create an empty file at ``wanted`` or, if that is taken, at the first free ``NAME-2``, ``NAME-3``, ..."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    path, numbers = wanted, count(2)
    while True:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
        else:
            return path
