"""CrowdTracker's accuracy, with one set of parameters: ``python -m bench.crowds FOLDER [CLIP ...]``.

The folder holds the clips that docs/crowds.md names. Clips that are missing are skipped.
"""

import argparse
from itertools import product
from pathlib import Path

import cv2
import numpy as np

import gputrack
from gputrack.evaluation.clip import LazyImages
from gputrack.evaluation.crowds import CrowdClip, hits_of, mean_overlap, score_crowd
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.evaluation.identity import Points, division_f1

# Half a body in pixels, and the number of animals if the arena is closed.
ANIMALS = {
    "fly1-resting": (40, 1),
    "flies2-short": (40, 2),
    "flies2-long": (40, 2),
    "spiders2": (40, 2),
    "fish14": (18, 14),
    "people": (40, None),
}
FISH8_LEVEL, MOUSE_LEVEL = 135, 60  # the animals are darker than these


def show(name, scores):
    print(f"{name:34}", *(f"{key} {value:.3g}" for key, value in scores.items() if not np.isnan(value)), sep="  ")


def animals(clip, radius, count):
    for given in dict.fromkeys((count, None)):
        show(
            f"{clip.name}, count={given}",
            score_crowd(gputrack.CrowdTracker(count=given).track(clip.frames), clip, radius),
        )


def spiders_live(clip):
    tracks = gputrack.CrowdTracker().track(iter(gputrack.read_frames(clip.frames)))
    show("spiders2, from an iterator", score_crowd(tracks, clip, ANIMALS["spiders2"][0]))


def bacteria(clip):
    tracks = gputrack.CrowdTracker(divisions=True).track(clip.frames)
    hits = hits_of(tracks, clip, 16)
    by_slack = {f"within {slack}": division_f1(hits, clip.parents, tracks.parents, slack) for slack in (1, 3, 5)}
    overlap = np.mean(
        [((a > 0) & (b > 0)).sum() / ((a > 0) | (b > 0)).sum() for a, b in zip(tracks.labels, clip.labels, strict=True)]
    )
    show("bacteria", score_crowd(tracks, clip, 16) | by_slack | {"J": overlap})
    show("bacteria, link", score_crowd(gputrack.link(clip.labels, divisions=True), clip, 16))


def yeast(clip):
    """Five true centres of middling cells, each boxed as wide as the gap to its nearest neighbour, times a slack."""
    places = clip.points[0].places
    gaps = np.sort(np.linalg.norm(places[:, None] - places, axis=2), axis=1)[:, 1]
    for seed, slack in enumerate((1, 1, 1.2, 0.85, 1, 1, 1.1, 0.9)):
        picked = np.random.default_rng(seed).choice(np.flatnonzero((gaps >= 20) & (gaps < 29)), 5, replace=False)
        sides = slack * gaps[picked, None]
        tracks = gputrack.CrowdTracker().track(clip.frames, np.hstack([places[picked] + 0.5 - sides / 2, sides, sides]))
        show(f"yeast-3, boxes {seed}", score_crowd(tracks, clip, 12.5))


def dark_blobs(frame, level):
    _, labels, stats, places = cv2.connectedComponentsWithStats((frame[:, :, 1] < level).view(np.uint8))
    return labels, stats[:, cv2.CC_STAT_AREA], places


def fish8(clip):
    """There is no truth, so blobs of one fish's area stand for lone fish, and overlap from frame to frame for ids."""
    for count in (8, None):
        tracks = gputrack.CrowdTracker(count=count).track(clip.frames)
        ids_in_lone_fish, swaps, before, typical = [], 0, {}, None
        for frame, found in zip(gputrack.read_frames(clip.frames), tracks.labels, strict=True):
            labels, areas, places = dark_blobs(frame, FISH8_LEVEL)
            typical = typical or np.median(np.sort(areas[1:])[-6:])
            now = {}
            for blob in np.flatnonzero((areas > 0.6 * typical) & (areas < 1.3 * typical)):
                ids, shares = np.unique(found[labels == blob], return_counts=True)
                ids = ids[(ids > 0) & (shares > 0.15 * areas[blob])]
                ids_in_lone_fish.append(len(ids))
                now |= dict.fromkeys(ids[:1].tolist(), places[blob])
            for id_, place in now.items():
                near = [other for other, was in before.items() if np.linalg.norm(was - place) < 30]
                swaps += id_ in before and len(near) == 1 and near != [id_]
            before = now
        one_id = np.mean(np.equal(ids_in_lone_fish, 1))
        show(f"fish8, count={count}", {"ids": len(tracks), "lone fish with one id": one_id, "swaps in the open": swaps})


def mouse1(clip):
    """The truth is the centre of the largest dark blob. Shifted copies, overlaid, give several mice with exact ids."""
    frames = [frame[:, :, 1].copy() for frame in gputrack.read_frames(clip.frames)]
    places = []
    for frame in frames:
        _, areas, middles = dark_blobs(cv2.dilate(frame, np.ones((25, 25)))[:, :, None].repeat(2, 2), MOUSE_LEVEL)
        places.append(middles[1 + areas[1:].argmax()])
    animals(CrowdClip("mouse1", frames, [Points(np.array([1]), place[None]) for place in places]), 60, 1)
    for copies in (2, 3):
        starts = np.arange(copies) * (length := len(frames) // copies)
        overlaid = LazyImages(
            lambda time, starts=starts: np.min([frames[at] for at in starts + time], 0), range(length)
        )
        points = [Points(starts + 1, np.array(places)[starts + time]) for time in range(length)]
        animals(CrowdClip(f"mouse1 times {copies}", overlaid, points), 60, copies)


def mice2(clip):
    """There is no truth, but there are two mice throughout."""
    tracks = gputrack.CrowdTracker().track(clip.frames)
    show("mice2, count=None", {"ids": len(tracks), "found": np.mean([track.found for track in tracks.values()])})


def embryo(clip):
    """There is no truth, but three nuclei are seen to divide."""
    tracks = gputrack.CrowdTracker(divisions=True).track(clip.frames)
    show("embryo", {"ids": len(tracks), "divisions": len(tracks.parents) / 2})


def outlines():
    """DGACM is given the true masks of the first frame, which is not scored."""
    for make, length, shape, count, sizes in (
        (swimmers, 30, (360, 480), 8, (14, 30, 80)),
        (nuclei, 6, (300, 300), 12, (14, 36)),
    ):
        for size, blur in product(sizes, (0, 1.2)):
            clip = make(length, shape, count=count, size=size, seed=5)
            frames = [cv2.GaussianBlur(frame, (0, 0), blur) if blur else frame for frame in clip.frames]
            crowd = gputrack.CrowdTracker(divisions=make is nuclei).track(frames)
            dgacm = gputrack.MultiTracker().track(frames, labels=clip.labels[0])
            truth = list(clip.labels)[1:]
            scores = {"J": mean_overlap(crowd.labels[1:], truth), "DGACM's J": mean_overlap(dgacm.labels[1:], truth)}
            show(f"{make.__name__} of {size}, blur {blur}", scores)


def generated():
    for options in ({"count": 300}, {"count": 600, "seed": 1}):
        clip = nuclei(**options)
        show(
            f"{options['count']} nuclei", score_crowd(gputrack.CrowdTracker(divisions=True).track(clip.frames), clip, 7)
        )
        show(f"{options['count']} nuclei, link", score_crowd(gputrack.link(clip.labels, divisions=True), clip, 7))
    for seed in range(3):
        animals(swimmers(count=25, seed=seed), 15, 25)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("clips", nargs="*")
    arguments = parser.parse_args()
    special = {
        "bacteria": bacteria,
        "yeast-3": yeast,
        "fish8": fish8,
        "mouse1": mouse1,
        "mice2": mice2,
        "embryo": embryo,
    }
    drawn = {"generated": generated, "outlines": outlines}
    for name in arguments.clips or [*ANIMALS, *special, *drawn]:
        if name in drawn:
            drawn[name]()
        elif (arguments.folder / name).is_dir():
            clip = CrowdClip.open(arguments.folder / name)
            special[name](clip) if name in special else animals(clip, *ANIMALS[name])
            if name == "spiders2":
                spiders_live(clip)


if __name__ == "__main__":
    main()
