"""How often the default DGACM is confidently wrong on real clips.

python -m bench.trust DATA
"""

import argparse
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

import gputrack
from bench.crowds import MOUSE_LEVEL, dark_blobs
from gputrack.evaluation.crowds import CrowdClip
from gputrack.evaluation.datasets import read_dataset
from gputrack.evaluation.metrics import jaccard

STRETCHES, STRETCH = 30, 75


def mouse(data):
    """The body is the largest thick dark blob. A good outline holds 80% of it, in three times its area at most.

    That leaves room for the tail and the fur's grey rim. In a good stretch, 80% of the outlines are good.
    """
    frames, good = list(gputrack.read_frames(CrowdClip.open(data / "crowds/mouse1").frames)), 0
    for first in np.linspace(0, len(frames) - STRETCH, STRETCHES).astype(int):
        stretch, verdicts = frames[first : first + STRETCH], []
        try:
            masks = gputrack.DGACM().track(stretch).masks
        except ValueError:
            continue
        for frame, mask in zip(stretch[::5], masks[::5], strict=True):
            labels, areas, _ = dark_blobs(cv2.morphologyEx(frame, cv2.MORPH_CLOSE, np.ones((15, 15))), MOUSE_LEVEL)
            body = labels == 1 + areas[1:].argmax()
            verdicts.append(mask[body].mean() > 0.8 and mask.sum() < 3 * body.sum())
        good += np.mean(verdicts) >= 0.8
    print(f"mouse1 with no hint: {good} of {STRETCHES} stretches are good")


def cuts(data):
    clips = [clip[:10].in_memory() for clip in read_dataset(data / "masks") if not clip.name.startswith("segtrack-")]
    pairs = list(permutations(clips, 2))
    tracks = (gputrack.DGACM().track([*one.frames, *other.frames], mask=one.masks[0]) for one, other in pairs)
    print(f"Cuts after which anything is followed: {sum(track.found[10:].any() for track in tracks)} of {len(pairs)}")


def scores(data):
    """From a mask and from a box, each forwards, backwards and from half-way."""
    pairs = []
    for whole in (clip.in_memory() for clip in read_dataset(data / "masks")):
        for clip in (whole, whole[::-1], whole[len(whole) // 2 :]):
            for hint in ({"mask": clip.masks[0]}, {"box": clip.boxes[0]}):
                track = zip(gputrack.DGACM().track(clip.frames, **hint)[1:], clip.masks[1:], strict=True)
                pairs += [(jaccard(each.mask, truth), each.score) for each, truth in track if each.found]
    is_wrong, is_sure = np.array(pairs)[:, 0] < 0.4, np.array(pairs)[:, 1] > 0.7
    print(
        f"Found frames with J under 0.4: {is_wrong.mean():.1%}; and a score over 0.7: {(is_wrong & is_sure).mean():.1%}"
    )


def dogs(data):
    folder = data / "scenes/dogs-jump"
    truths = [gputrack.read_mask(path) for path in sorted((folder / "masks").iterdir())]
    runs = (gputrack.MultiTracker(seed=seed).track(folder / "video.mp4", labels=truths[0]) for seed in range(3))
    overlaps = [
        jaccard(mask, truth == id_)
        for tracks in runs
        for id_, track in tracks.items()
        for mask, truth in zip(track.masks[1:-1], truths[1:-1], strict=True)
    ]
    print(f"dogs-jump: J {np.mean(overlaps):.3f}")


def main():
    checks = {check.__name__: check for check in (mouse, cuts, scores, dogs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; by default, all")
    options = parser.parse_args()
    for name in options.checks or checks:
        checks[name](options.data)


if __name__ == "__main__":
    main()
