"""``gputrack eval`` for crowds."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from rich.box import SIMPLE
from rich.console import Console
from rich.table import Table

from gputrack.cli.console import compile_notice, console, progress_bar
from gputrack.evaluation.crowds import CROWD_SCORES, CrowdClip, evaluate_crowd
from gputrack.evaluation.report import score_sheet
from gputrack.evaluation.scoring import summarise
from gputrack.session.engine import NothingToTrack
from gputrack.trackers.crowd_tracker import CrowdTracker

_FORMATS = {"switches": ".3g", "fps": ".0f"}


def crowd_folders(dataset: Path, masks_suffice: bool) -> list[Path]:
    """The folder itself, or else those in it, that have a crowd's truth."""
    names = ("points.csv", "lineage.txt", "masks") if masks_suffice else ("points.csv", "lineage.txt")
    folders = [folder for folder in (dataset, *sorted(dataset.glob("*"))) if any((folder / n).exists() for n in names)]
    return [dataset] if dataset in folders else folders


def score_crowds(
    folders: Sequence[Path], csv: Path | None, radius: float | None, boxes: Any, divisions: bool, **options: Any
) -> None:
    """Print a row for each clip. ``options`` go to ``CrowdTracker``."""
    if not folders:
        raise ValueError("--only and --skip leave no clip to score")
    clips, rows = [CrowdClip.open(folder) for folder in folders], {}
    with ExitStack() as stack, compile_notice(), progress_bar() as bar:
        add_row = csv and stack.enter_context(score_sheet(csv, "clip", scores=CROWD_SCORES))
        for clip in bar.track(clips, description="Scoring"):
            tracker = CrowdTracker(divisions=divisions or bool(clip.parents), **options)
            try:
                rows[clip.name] = evaluate_crowd(tracker, clip, radius, boxes)[1]
            except NothingToTrack as error:
                console.print(f"warning: {clip.name} counts as lost throughout: {error}")
                rows[clip.name] = {"IDF1": 0.0, "recall": 0.0}
            if add_row:
                add_row({"clip": clip.name, **rows[clip.name]})

    table = Table("clip", title=f"CrowdTracker on {tracker.device}", box=SIMPLE)
    for name in CROWD_SCORES:
        table.add_column(name.replace("_", " "), justify="right")
    for label, scores in (*rows.items(), ("mean", summarise(list(rows.values())))):
        cells = (format(scores.get(name, np.nan), _FORMATS.get(name, ".3f")) for name in CROWD_SCORES)
        table.add_row(label, *(cell.replace("nan", "-") for cell in cells))
    Console(width=1000, markup=False, emoji=False, highlight=False).print(table)
