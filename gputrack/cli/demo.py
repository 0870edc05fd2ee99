"""``gputrack demo``: see a tracker work with no footage at hand."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from gputrack.cli.console import compile_notice, progress_bar
from gputrack.cli.options import DeviceOption, PresetOption, SeedOption, TrackerOption
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.scoring import Start, evaluate, warm_up
from gputrack.io import OverlayWriter
from gputrack.trackers.catalog import make_tracker

LENGTH, SHAPE = 120, (480, 854)


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MP4", help="The video. A name that is taken gets a number.")
    ] = Path("gputrack-demo.mp4"),
    tracker: TrackerOption = "dgacm",
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
) -> None:
    """Track a generated clip from a box, write an overlay video, and print the accuracy and speed."""
    if output.suffix.lower() != ".mp4":
        raise ValueError(f"--output must name an .mp4 file, got {output}")
    chosen = make_tracker(tracker, preset=preset, device=device, seed=seed)
    clip = moving_clip(LENGTH, SHAPE, seed=seed, hue=0.58)  # blue, so that the red overlay shows
    output = _reserve(output)
    try:
        with compile_notice(), progress_bar() as bar, OverlayWriter(output) as video:
            task = bar.add_task("Tracking", total=len(clip))
            warm_up(chosen, clip, Start.BOX)
            result = evaluate(chosen, clip, Start.BOX)
            bar.update(task, description="Writing")
            for frame, estimate in zip(clip.frames, result.track, strict=True):
                video.write(frame, estimate)
                bar.advance(task)
    except BaseException:
        output.unlink()
        raise
    scores = result.scores
    print(f"Tracked {len(clip)} frames of {SHAPE[1]}x{SHAPE[0]} with {tracker} on {chosen.device}.")
    print(f"J {scores['J']:.3f} (mask overlap), AUC {scores['AUC']:.3f} (box overlap), {scores['fps']:.0f} fps")
    print(f"Wrote {output}")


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
