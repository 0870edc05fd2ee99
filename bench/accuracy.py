"""The default DGACM's accuracy on real clips, plain and altered, as a Markdown table.

python -m bench.accuracy DATA/masks --seeds 3
"""

import argparse
from collections import defaultdict

import numpy as np

import gputrack
from gputrack.evaluation import alterations
from gputrack.evaluation.datasets import read_dataset
from gputrack.evaluation.metrics import jaccard

COVERED, FOUND_WITHIN, STILL_FRAMES, STILL_NOISE = 10, 5, 3000, 5


def overlaps(track, clip):
    return np.array([jaccard(*pair) for pair in zip(track.masks, clip.masks, strict=True)])


def measure(tracker, clip):
    """Each figure for one clip."""

    def follow(clip, **hint):
        return tracker.track(clip.frames, **(hint or {"mask": clip.masks[0]}))

    def j(clip, **hint):
        try:
            return overlaps(follow(clip, **hint), clip)[1:-1].mean()
        except ValueError as error:
            if "nothing moves" not in str(error):
                raise
            return 0.0

    plain, hidden = follow(clip), (len(clip) - COVERED) // 2
    by_frame, covered = overlaps(plain, clip), follow(alterations.painted_over(clip, hidden, COVERED))
    figures = {
        "J from the first mask": by_frame[1:-1].mean(),
        "J from its box": j(clip, box=clip.boxes[0]),
        "J with no hint": j(clip, box=None),
        "J played backwards": j(clip[::-1]),
        "J in grey": j(alterations.grey(clip)),
        "J lost when the second half is 30% darker": by_frame[1:-1].mean() - j(alterations.exposure_step(clip)),
        "Frames wrongly reported lost, %": 100 * (~plain.found).mean(),
        f"Frames reported lost, of {COVERED} painted over": (~covered.found[hidden : hidden + COVERED]).sum(),
        f"Clips found again (J > 0.3) within {FOUND_WITHIN} frames, %": 100
        * (overlaps(covered, clip)[hidden + COVERED :][:FOUND_WITHIN] > 0.3).any(),
    }
    return figures, np.c_[plain.scores, by_frame][1:]


def after_noisy_copies(tracker, clip):
    grey, rng = alterations.grey(clip).frames[0], np.random.default_rng(0)
    noise = rng.normal(0, STILL_NOISE, 2 * grey.size).astype(np.float32)

    def copy():
        return (grey + noise[rng.integers(grey.size) :][: grey.size].reshape(grey.shape)).clip(0, 255).astype(np.uint8)

    tracker.init(copy(), mask=clip.masks[0])
    for _ in range(STILL_FRAMES):
        last = tracker.update(copy())
    return jaccard(last.mask, clip.masks[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", help="a data set with masks; clips named segtrack-* get a column of their own")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    table, scored = defaultdict(lambda: defaultdict(list)), []
    for clip in (each.in_memory() for each in read_dataset(options.clips)):
        column = "SegTrack" if clip.name.startswith("segtrack-") else "DAVIS"
        for seed in range(options.seeds):
            tracker = gputrack.DGACM(device=options.device, seed=seed)
            figures, pairs = measure(tracker, clip)
            scored.append(pairs)
            if seed == 0:
                figures[f"J after {STILL_FRAMES:,} noisy copies of the first grey frame"] = after_noisy_copies(
                    tracker, clip
                )
            for name, value in figures.items():
                table[name][column].append(value)
    for row, (name, columns) in enumerate(table.items()):
        if row == 0:
            print("| |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
        print(f"| {name} |", " | ".join(f"{np.mean(values):.3f}" for values in columns.values()), "|")
    print(f"\nCorrelation of a frame's score with its J: {np.corrcoef(np.vstack(scored).T)[0, 1]:.2f}")


if __name__ == "__main__":
    main()
