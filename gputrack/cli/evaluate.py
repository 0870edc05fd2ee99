"""``gputrack eval``: score a tracker on a data set."""

from collections.abc import Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.box import SIMPLE
from rich.console import Console
from rich.table import Table

from gputrack.cli.console import compile_notice, console, progress_bar
from gputrack.cli.evaluate_crowds import crowd_folders, score_crowds
from gputrack.cli.options import (
    AllOption,
    CountOption,
    DeviceOption,
    DivisionsOption,
    PresetOption,
    SeedOption,
    TrackerOption,
    refuse_tracker_with_all,
)
from gputrack.cli.parsing import parse_box
from gputrack.evaluation import scoring
from gputrack.evaluation.clip import Clip
from gputrack.evaluation.datasets import read_dataset, read_split
from gputrack.evaluation.report import draw_success, new_figure, score_sheet
from gputrack.evaluation.scoring import BOX_SCORES, MASK_SCORES, Result, Start, summarise
from gputrack.trackers.catalog import make_tracker

_FORMATS = {"centre_error": ".1f", "lost": ".1%", "fps": ".0f"}


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A DAVIS or OTB folder, a folder of clips, or one clip's folder.")],
    tracker: TrackerOption = "dgacm",
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Average this many seeds, counting up from --seed.")] = 1,
    start: Annotated[
        Start | None, typer.Option(help="What the tracker is given. By default, the mask if the clip has masks.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Score only clips so named.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Leave out clips so named.")] = None,
    split: Annotated[Path | None, typer.Option(metavar="FILE", help="Score only the clips in this list.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row for each clip and seed.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the success plot: PNG, PDF or SVG.")] = None,
    all_: AllOption = False,
    count: CountOption = None,
    divisions: DivisionsOption = False,
    box: Annotated[list[str] | None, typer.Option(metavar="X,Y,W,H", help="An example, for a crowd.")] = None,
    radius: Annotated[
        float | None,
        typer.Option(min=0, metavar="PIXELS", help="A hit in a crowd is this near. By default, half a body."),
    ] = None,
) -> None:
    """Score a tracker against ground truth: J and F for masks, AUC for boxes, and IDF1 and divisions for crowds."""
    if folders := crowd_folders(dataset, all_):
        refuse_tracker_with_all(tracker, preset)
        if seeds > 1 or start or split or plot:
            raise ValueError("--seeds, --start, --split and --plot do not apply to crowds")
        _check_outputs(csv, None)
        folders = [folder for folder in folders if _is_wanted(folder.name, only or ["*"], skip or [])]
        boxes = [parse_box(text) for text in box or []]
        score_crowds(folders, csv, radius, boxes, divisions, count=count, device=device, seed=seed)
        return
    if all_ or count is not None or divisions or box or radius is not None:
        raise ValueError(f"{dataset} holds no crowd to score; that needs points.csv, or masks and --all")
    clips = _chosen_clips(dataset, only or ["*"], skip or [], split)
    if start is Start.MASK and (bare := [clip.name for clip in clips if clip.labels is None]):
        raise ValueError(f"--start mask needs masks, but {bare[0]} has only boxes; use --start box")
    _check_outputs(csv, plot)
    figure = plot and new_figure()
    trackers = [make_tracker(tracker, preset=preset, device=device, seed=seed + step) for step in range(seeds)]
    title = f"{tracker} ({preset})" if preset else tracker

    results: dict[str, list[Result]] = {clip.name: [] for clip in clips}
    with ExitStack() as stack, compile_notice(), progress_bar() as bar:
        task = bar.add_task("Scoring", total=len(clips) * seeds)
        scoring.warm_up(trackers[0], clips[0], start)
        add_row = csv and stack.enter_context(score_sheet(csv, "clip", "tracker", "seed", "frames"))
        for clip in clips:
            for seeded in trackers:
                results[clip.name].append(result := scoring.evaluate(seeded, clip, start))
                if result.failure:
                    console.print(f"warning: {clip.name} counts as lost throughout: {result.failure}")
                if add_row:
                    add_row(dict(clip=clip.name, tracker=title, seed=seeded.seed, frames=len(clip), **result.scores))
                bar.advance(task)

    _print_table(f"{title} on {trackers[0].device}", clips, results, seed)
    if figure:
        curve = np.mean([result.success for runs in results.values() for result in runs], axis=0)
        draw_success(figure.subplots(), {title: curve})
        figure.savefig(plot)


def _is_wanted(name: str, only: Sequence[str], skip: Sequence[str]) -> bool:
    included, excluded = (any(p == name or fnmatchcase(name, p) for p in patterns) for patterns in (only, skip))
    return included and not excluded


def _chosen_clips(dataset: Path, only: Sequence[str], skip: Sequence[str], split: Path | None) -> list[Clip]:
    listed = None if split is None else read_split(split)
    present = set()

    def wanted(name: str) -> bool:
        present.add(name)
        return _is_wanted(name, only, skip) and (listed is None or name in listed)

    clips = read_dataset(dataset, wanted)
    if listed and (missing := sorted(listed - present)):
        raise ValueError(f"{split} lists {len(missing)} clips that {dataset} lacks, such as {missing[0]}")
    return clips


def _check_outputs(csv: Path | None, plot: Path | None) -> None:
    """Refuse now what would otherwise fail, or overwrite a file, after the whole run."""
    if plot and (plot == csv or plot.suffix.lower() not in (".png", ".pdf", ".svg")):
        raise ValueError(f"--plot must name a .png, .pdf or .svg file of its own, got {plot}")
    for path in filter(None, (csv, plot)):
        if path.exists():
            raise FileExistsError(f"{path} already exists; remove it or choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)


def _print_table(title: str, clips: Sequence[Clip], results: dict[str, list[Result]], first_seed: int) -> None:
    has_masks = {clip.labels is not None for clip in clips}
    names = [*(MASK_SCORES if True in has_masks else ()), *(BOX_SCORES if False in has_masks else ()), "lost", "fps"]
    table = Table(title=title, box=SIMPLE, caption="Summary rows give the median fps.")
    table.add_column("clip")
    for name in ("frames", *names):
        table.add_column(name.replace("_", " "), justify="right")

    def add(label: str, frames: int, runs: Sequence[Result]) -> None:
        scores = summarise([run.scores for run in runs])
        cells = (format(scores.get(name, np.nan), _FORMATS.get(name, ".3f")).replace("nan", "-") for name in names)
        table.add_row(label, str(frames), *cells)

    for clip in clips:
        add(clip.name, len(clip), results[clip.name])
    table.add_section()
    total, by_seed = sum(map(len, clips)), list(zip(*results.values(), strict=True))
    for seed, runs in enumerate(by_seed if len(by_seed) > 1 else [], first_seed):
        add(f"seed {seed}", total, runs)
    add("mean", total, [run for runs in by_seed for run in runs])
    Console(width=1000, markup=False, emoji=False, highlight=False).print(table)  # never cut a name or a number
