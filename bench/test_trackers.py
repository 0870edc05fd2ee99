"""Times are for a frame under ``update``. Starts are timed apart, for us and for the peers alike."""

import os
import time
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gputrack
from bench.inputs import FRAME_SHAPES
from bench.race import GOAL
from gputrack.evaluation import metrics
from gputrack.evaluation.datasets import read_dataset
from gputrack.evaluation.generated import blurred_clip, moving_clip
from gputrack.evaluation.scoring import score_track
from gputrack.trackers.catalog import make_tracker

CSRT_TARGETS = {"dgacm": 8, "box": 10, "mivt": 10}


@cache
def generated(size):
    return moving_clip(12 if size == "4K" else 60, FRAME_SHAPES[size], speed=0.3 if size == "4K" else 1).in_memory()


def follow(tracker, clip, from_mask):
    """The track, and the seconds a frame."""
    estimates = [tracker.init(clip.frames[0], **({"mask": clip.masks[0]} if from_mask else {"box": clip.boxes[0]}))]
    began = time.perf_counter()
    estimates += map(tracker.update, clip.frames[1:])
    seconds = (time.perf_counter() - began) / (len(clip) - 1)
    return gputrack.Track(estimates), seconds


def compare(race, opencv, name, clips, target):
    tracker = (
        make_tracker("dgacm", preset="paper", device=race.device)
        if name == "paper"
        else make_tracker(name, device=race.device)
    )
    from_mask, ours, theirs = name in ("dgacm", "paper"), [], []
    for clip in clips:
        track, _ = follow(tracker, clip, from_mask)
        ours.append(
            (
                min(follow(tracker, clip, from_mask)[1] for _ in range(2)),
                score_track(track, clip)["J" if from_mask else "AUC"],
            )
        )
        theirs.append(opencv(clip))
    (seconds, score), peers = np.mean(ours, 0), {peer: np.mean([t[peer] for t in theirs], 0) for peer in theirs[0]}
    note = f"{'J' if from_mask else 'AUC'} {score:.3f}"
    if peers:
        note += f"; CSRT's AUC {peers['CSRT'][1]:.2f}; KCF {peers['KCF'][0] * 1e3:.2f} ms, AUC {peers['KCF'][1]:.2f}"
    race.report(seconds, {"CSRT": peers["CSRT"][0] if peers else None}, target, note)
    return score


@pytest.mark.parametrize("size", FRAME_SHAPES)
@pytest.mark.parametrize("name", ["dgacm", "paper", "box", "mivt", "ivt"])
def test_tracker_on_a_generated_clip(race, opencv, name, size):
    target = CSRT_TARGETS.get(name, GOAL) if size == "480p" else GOAL
    assert compare(race, opencv, name, [generated(size)], target) > 0.5


@pytest.mark.parametrize(
    ("name", "folder"), [("dgacm", "masks"), ("paper", "masks"), ("box", "boxes"), ("mivt", "boxes"), ("ivt", "boxes")]
)
def test_tracker_on_real_clips(race, opencv, request, name, folder):
    if not (root := request.config.getoption("--clips")):
        pytest.skip("give --clips=DIR")
    clips = (clip for clip in read_dataset(Path(root, folder)) if folder == "boxes" or clip.frames[0].shape[0] == 480)
    assert compare(race, opencv, name, (clip.in_memory() for clip in clips), CSRT_TARGETS.get(name, GOAL)) > 0.1


def test_paper_on_blurred(race):
    clip, tracker = blurred_clip().in_memory(), gputrack.DGACM("paper", device=race.device)
    error = score_track(tracker.track(clip.frames, box=clip.boxes[0]), clip)["MPR"]
    assert error <= 0.105
    seconds = race.time(lambda: tracker.track(clip.frames, box=clip.boxes[0])) / len(clip)
    race.report(seconds, {"100 fps": 0.01}, 1, f"MPR {error:.3f}")


@pytest.mark.parametrize("size", ["480p", "4K"])
def test_first_mask_from_a_box(race, size):
    clip, tracker = generated(size), gputrack.DGACM(device=race.device)
    assert metrics.jaccard(tracker.init(clip.frames[0], box=clip.boxes[0]).mask, clip.masks[0]) > 0.9
    race.report(race.time(lambda: tracker.init(clip.frames[0], box=clip.boxes[0])), {"the limit": 0.3}, 1)


def test_4k_against_480p(race):
    tracker = gputrack.DGACM(device=race.device)
    small, large = (min(follow(tracker, generated(size), True)[1] for _ in range(4)) for size in ("480p", "4K"))
    race.report(large, {"5 frames of 480p": 5 * small}, 1, f"{large / small:.1f} times a 480p frame")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to limit the cores in use")
@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("objects", [1, 4, 32])
def test_many_objects(race, opencv, objects, cores):
    clip, allowed = moving_clip(12, (1080, 1920), objects=objects, size=110).in_memory(), os.sched_getaffinity(0)

    def run():
        tracker = gputrack.MultiTracker(gputrack.DGACM(device=race.device))
        tracker.init(clip.frames[0], labels=clip.labels[0])
        began = time.perf_counter()
        last = [tracker.update(frame) for frame in clip.frames[1:]][-1]
        seconds = (time.perf_counter() - began) / (len(clip) - 1)
        assert min(metrics.jaccard(estimate.mask, clip.labels[-1] == id_) for id_, estimate in last.items()) > 0.8
        return seconds

    peer = opencv(clip).get("CSRT")
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        seconds = min(run() for _ in range(3))
    finally:
        os.sched_setaffinity(0, allowed)
    race.report(seconds, {"CSRT, times objects per core": peer and peer[0] * -(-objects // cores)})


@pytest.mark.parametrize("name", ["dgacm", "box"])
def test_memory_over_20000_updates(race, name):
    clip, tracker = moving_clip(50, (120, 160)).in_memory(), make_tracker(name, device=race.device)
    there_and_back, held = clip.frames[1:] + clip.frames[-2::-1], []
    tracker.init(clip.frames[0], mask=clip.masks[0])
    tracemalloc.start()
    try:
        began = time.perf_counter()
        for index in range(20_000):
            estimate = tracker.update(there_and_back[index % len(there_and_back)])
            if index in (1999, 19_999):
                held.append(tracemalloc.get_traced_memory()[0] / 2**20)
    finally:
        tracemalloc.stop()
    assert estimate.found and held[1] < held[0] + 2
    race.report(
        (time.perf_counter() - began) / 20_000, {}, None, f"{held[1] - held[0]:+.2f} MiB after frame 2,000; traced"
    )


def test_no_hint_against_a_plain_run(race):
    """The search may take five times as long as the run that follows it."""
    clip, tracker = moving_clip(66, (480, 854), pan=1).in_memory(), gputrack.DGACM(device=race.device)
    plain = race.time(lambda: tracker.track(clip.frames, mask=clip.masks[0]))
    race.report(race.time_peer(lambda: tracker.track(clip.frames)), {"six plain runs": 6 * plain}, 1)
