"""Scores as CSV files and plots."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gputrack.evaluation.metrics import SUCCESS_THRESHOLDS
from gputrack.evaluation.scoring import BOX_SCORES, MASK_SCORES
from gputrack.io.csv_text import as_text_cell

SCORE_COLUMNS = (*MASK_SCORES, *BOX_SCORES, "lost", "fps")


@contextmanager
def score_sheet(
    path: Path, *labels: str, scores: Sequence[str] = SCORE_COLUMNS
) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """A function that adds a row of ``labels`` and scores to a new CSV file. Each row is on disk when it returns."""
    with path.open("x", newline="", encoding="utf-8", errors="backslashreplace", buffering=1) as file:
        writer = csv.DictWriter(file, [*labels, *scores])
        writer.writeheader()
        yield lambda row: writer.writerow({name: _cell(value) for name, value in row.items()})


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4f}"
    return as_text_cell(value) if isinstance(value, str) else value


def new_figure(width: float = 6, height: float = 4.5) -> Any:
    """A Matplotlib figure that needs no display."""
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise ModuleNotFoundError('plots need Matplotlib; install the "plot" extra') from None
    return Figure((width, height), dpi=130, layout="constrained")


def draw_success(axes: Any, curves: Mapping[str, np.ndarray]) -> None:
    """OTB's success plot, with each curve's AUC in the legend."""
    for name, curve in curves.items():
        axes.plot(SUCCESS_THRESHOLDS, curve, label=f"{name} [{curve.mean():.3f}]")
    axes.set(xlabel="Overlap threshold", ylabel="Share of frames above it", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(title="AUC", loc="lower left")
