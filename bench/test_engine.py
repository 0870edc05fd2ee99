"""What the batched engines cost for many objects, and what they cost the host when a GPU does the rest."""

import os
import subprocess
import sys
import time
from functools import cache

import numpy as np
import pytest

import gputrack
from bench.replay import Player, Recorder
from gputrack.backends.cuda.device import CudaBackend
from gputrack.evaluation.discs import discs_clip
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.catalog import make_tracker

FULL_HD, UNTIMED = (1080, 1920), 2
HOST_SECONDS, HOST_SECONDS_PER_OBJECT = 150e-6, 15e-6


def seconds_a_frame(tracker, clip, least_overlap=0.8):
    """The mean over the frames after the first few, in which graphs are recorded."""
    multi = gputrack.MultiTracker(tracker)
    multi.init(clip.frames[0], labels=clip.labels[0])
    for frame in clip.frames[1:UNTIMED]:
        multi.update(frame)
    began = time.perf_counter()
    for frame in clip.frames[UNTIMED:]:
        last = multi.update(frame)
    seconds = (time.perf_counter() - began) / (len(clip) - UNTIMED)
    for id_, estimate in last.items():
        region = estimate.outline.region
        assert jaccard(estimate.outline.mask(), clip.labels[-1][region.slices] == id_) > least_overlap
    return seconds


@cache
def host_seconds(name, objects):
    """One object is a creature in 480p, and more are discs in 1080p. The frames are a whole cycle of periodic work."""
    length, least = UNTIMED + 8, 0.8 if name == "dgacm" else 0.5
    clip = (moving_clip(length, (480, 854)) if objects == 1 else discs_clip(length, FULL_HD, objects)).in_memory()
    seconds_a_frame(make_tracker(name, device=CudaBackend(recorder := Recorder())), clip, least)
    players = (CudaBackend(Player(recorder.tape)) for _ in range(15))
    return np.median([seconds_a_frame(make_tracker(name, device=player), clip, least) for player in players])


@pytest.mark.parametrize(("name", "objects"), [("dgacm", 1), ("dgacm", 64), ("box", 1), ("box", 16)])
def test_host_time(race, name, objects):
    if race.on_gpu:
        pytest.skip("it needs no GPU")
    seconds, further = host_seconds(name, objects), objects - 1
    note = f"{(seconds - host_seconds(name, 1)) / further * 1e6:.1f} µs for each further object" if further else ""
    limits = {"the limit": HOST_SECONDS + HOST_SECONDS_PER_OBJECT * further} if name == "dgacm" else {}
    race.report(seconds, limits, 1, note)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to limit the cores in use")
@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize(("name", "target"), [("dgacm", 30), ("box", 10)])
def test_500_small_objects(race, opencv, name, target, cores):
    """Times are for one object in one frame."""
    clip, allowed = discs_clip(UNTIMED + 16, FULL_HD, 500).in_memory(), os.sched_getaffinity(0)
    peer, least = opencv(clip).get("CSRT"), 0.8 if name == "dgacm" else 0.5
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        seconds = min(seconds_a_frame(make_tracker(name, device=race.device), clip, least) for _ in range(2))
    finally:
        os.sched_setaffinity(0, allowed)
    race.report(seconds / 500, {"CSRT, over the cores": peer and peer[0] / cores}, target)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_of_500_small_objects(race):
    program = (
        "import gputrack, pathlib; from gputrack.evaluation.discs import discs_clip; "
        f"clip = discs_clip(20, {FULL_HD}, 500); "
        f"gputrack.MultiTracker(device={race.device!r}).track(clip.frames, labels=clip.labels[0]); "
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    began = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", program])) / 2**20
    race.report(time.perf_counter() - began, {}, None, f"a whole process peaks at {peak:.2f} GiB; the limit is 1.5")
