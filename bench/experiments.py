"""Rerun the DGACM and MIVT papers' experiments: ``python -m bench.experiments DATA -o DIR``.

DATA holds the data sets ``masks`` and ``boxes``. DIR gets a CSV and a plot for each experiment, and summary.md.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from gputrack.errors import USER_ERRORS, describe
from gputrack.evaluation import alterations
from gputrack.evaluation.datasets import read_dataset
from gputrack.evaluation.generated import blurred_clip, moving_clip
from gputrack.evaluation.report import draw_success, new_figure, score_sheet
from gputrack.evaluation.scoring import evaluate, summarise
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.paper.options import PAPER_PRESETS

BLOCK_SIZES = (1, 3, 5, 7, 9, 11)
ALPHAS, BETAS = (1, 3, 5, 10, 20), (0.5, 1, 2.5, 10)
GENERATED_SCENES, GENERATED_LENGTH = 3, 150


class Laboratory:
    """Runs every variant of an experiment on every clip, and keeps the records."""

    def __init__(self, folder, device):
        self.folder, self.device = folder, device

    def run(self, experiment, clips, variants, seeds=1):
        """``{clip: {variant: [result of each seed]}}``. ``variants`` maps labels to ``make_tracker``'s arguments."""
        results, runs = {}, list(product(variants, range(seeds)))

        def track(clip, label, seed):
            return evaluate(make_tracker(**variants[label], device=self.device, seed=seed), clip)

        sheet = score_sheet(self.folder / f"{experiment}.csv", "clip", "variant", "seed")
        with sheet as add_row, ThreadPoolExecutor(os.cpu_count()) as threads:
            for clip in clips:
                print(f"{experiment}: {clip.name}", flush=True)
                outcomes = threads.map(partial(track, clip.in_memory()), *zip(*runs, strict=True))
                for (label, seed), result in zip(runs, outcomes, strict=True):
                    # Runs share the cores, so their speed means nothing.
                    add_row({"clip": clip.name, "variant": label, "seed": seed, **result.scores, "fps": np.nan})
                    results.setdefault(clip.name, {}).setdefault(label, []).append(result)
        return results

    def tabulate(self, title, results, score):
        """Add a clips-by-variants table to the summary, and return its numbers."""
        rows = [[summarise([run.scores for run in runs])[score] for runs in row.values()] for row in results.values()]
        table, labels = np.array(rows), list(next(iter(results.values())))
        named = [*zip(results, table, strict=True), ("mean", table.mean(0)), ("median", np.median(table, axis=0))]
        lines = [["clip", *labels], ["---"] * (1 + len(labels))]
        lines += [[name.replace("|", r"\|"), *(f"{value:.3f}" for value in row)] for name, row in named]
        with (self.folder / "summary.md").open("a", encoding="utf-8") as file:
            print(f"## {title}: {score}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", file=file)
        return table


def paper(**options):
    return {"name": "dgacm", "preset": "paper"} | options


def compare_methods(lab, clips):
    results = lab.run("methods", clips, {preset: paper(preset=preset) for preset in PAPER_PRESETS})
    figure = new_figure(max(7, 0.75 * len(clips)), 7)
    for axes, score in zip(figure.subplots(2, sharex=True), ("MPR", "J"), strict=True):
        table = lab.tabulate("DGACM and the methods that it is compared with", results, score)
        for index, (preset, column) in enumerate(zip(PAPER_PRESETS, table.T, strict=True)):
            axes.bar(np.arange(len(clips)) + (index - 2.5) / 7, column, 1 / 7, label=preset, log=score == "MPR")
        axes.set_ylabel(score)
        axes.set_xticks(range(len(clips)), list(results), rotation=40, ha="right", parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(PAPER_PRESETS))
    figure.savefig(lab.folder / "methods.png")


def vary_block_size(lab, clips):
    results = lab.run("block-size", clips, {f"{size}x{size}": paper(block_size=size) for size in BLOCK_SIZES})
    figure = new_figure(9, 4)
    for axes, score in zip(figure.subplots(1, 2), ("MPR", "J"), strict=True):
        table = lab.tabulate("Block size (Table I)", results, score)
        axes.plot(BLOCK_SIZES, table.T, color="0.8", linewidth=1)
        axes.plot(BLOCK_SIZES, table.mean(0), "o-", label="mean; grey lines are clips")
        axes.set(xlabel="Block side, pixels", xticks=BLOCK_SIZES, ylabel=score)
        axes.set_yscale("log" if score == "MPR" else "linear")
    axes.legend()
    figure.savefig(lab.folder / "block-size.png")


def vary_weights(lab, clips):
    variants = {f"α={alpha} β={beta}": paper(alpha=alpha, beta=beta) for beta in BETAS for alpha in ALPHAS}
    results = lab.run("alpha-beta", clips, variants)
    figure = new_figure(10, 4)
    for axes, score, shades in zip(figure.subplots(1, 2), ("MPR", "J"), ("Blues_r", "Blues"), strict=True):
        means = lab.tabulate("α and β (Fig. 7)", results, score).mean(0).reshape(len(BETAS), len(ALPHAS))
        axes.imshow(means, shades, origin="lower", alpha=0.6)
        for (row, column), value in np.ndenumerate(means):
            axes.text(column, row, f"{value:.3f}", ha="center", va="center")
        axes.set(title=f"Mean {score}; darker is better", xlabel="α", ylabel="β")
        axes.set_xticks(range(len(ALPHAS)), ALPHAS)
        axes.set_yticks(range(len(BETAS)), BETAS)
    figure.savefig(lab.folder / "alpha-beta.png")


def compare_cues(lab, groups, seeds):
    """IVT against MIVT, both as published, on each group of clips, and MIVT's cue weights over time."""
    figure, tracks = new_figure(4 * len(groups), 4), {}
    for axes, (group, clips) in zip(figure.subplots(1, len(groups)), groups.items(), strict=True):
        results = lab.run(f"cues-{group}", clips, {"IVT": paper(name="ivt"), "MIVT": paper(name="mivt")}, seeds)
        lab.tabulate(f"IVT and MIVT on {group} clips", results, "AUC")
        curves = {name: [run.success for row in results.values() for run in row[name]] for name in ("IVT", "MIVT")}
        draw_success(axes, {name: np.mean(each, axis=0) for name, each in curves.items()})
        axes.set_title(f"{group} clips")
        tracks |= {name: row["MIVT"][0].track for name, row in results.items()}
    figure.savefig(lab.folder / "cues-success.png")

    rows = -(-len(tracks) // 4)
    figure = new_figure(13, 2 * rows + 0.5)
    for index, (name, track) in enumerate(tracks.items(), 1):
        axes = figure.add_subplot(rows, 4, index, ylim=(0, 1), xlabel="Frame", ylabel="Weight")
        axes.plot([estimate.cue_weights for estimate in track], label=["grey", "edges"], linewidth=1)
        axes.set_title(name, fontsize=9, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(lab.folder / "cues-weights.png")


def run_all(options):
    new_figure()  # fail now if Matplotlib is missing
    masks = [clip[: options.frames] for clip in (blurred_clip(), *read_dataset(options.data / "masks"))]
    scenes = [moving_clip(options.frames or GENERATED_LENGTH, seed=seed) for seed in range(GENERATED_SCENES)]
    groups = {
        "real": [clip[: options.frames] for clip in read_dataset(options.data / "boxes")],
        "plain": scenes,
        "shadow": [alterations.shadow(scene) for scene in scenes],
        "low-contrast": [alterations.low_contrast(scene) for scene in scenes],
    }
    options.output.mkdir(parents=True, exist_ok=True)
    if any(options.output.iterdir()):
        raise FileExistsError(f"{options.output} is not empty; choose a new folder")
    method = f"Frames of each clip: {options.frames or 'all'}, and at most {options.sweep_frames} in the two sweeps."
    (options.output / "summary.md").write_text(f"{method} Seeds: 1 for DGACM, {options.seeds} for IVT and MIVT.\n\n")
    lab, short = Laboratory(options.output, options.device), [clip[: options.sweep_frames] for clip in masks]
    compare_cues(lab, groups, options.seeds)
    compare_methods(lab, masks)
    vary_block_size(lab, short)
    vary_weights(lab, short)
    print(f"Wrote {options.output / 'summary.md'}, and the CSVs and plots beside it")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--frames", type=int, help="use only the first frames of each clip")
    parser.add_argument("--sweep-frames", type=int, default=20, help="the same, for block size, α and β; default: 20")
    parser.add_argument("--seeds", type=int, default=3, help="for IVT and MIVT; default: 3")
    options = parser.parse_args()
    if options.seeds < 1 or min(options.sweep_frames, 3 if options.frames is None else options.frames) < 3:
        parser.error("--seeds must be at least 1, and --frames and --sweep-frames at least 3")
    try:
        run_all(options)
    except USER_ERRORS as error:
        parser.exit(1, f"error: {describe(error)}\n")


if __name__ == "__main__":
    main()
