"""The command line from end to end, in a process of its own and on all cores."""

import os
import subprocess
import sys
import time

import pytest

from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.io import read_mask

FRAMES = 300


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Ten seconds of 1080p H.264, and its clip."""
    import av

    clip, path = moving_clip(FRAMES, (1080, 1920), pan=1), tmp_path_factory.mktemp("video") / "clip.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast"}, width=1920, height=1080, pix_fmt="yuv420p")
        for frame in clip.frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path, clip


def track(race, video, folder, *options, **environment):
    path, clip = video
    box = ",".join(f"{value:g}" for value in clip[:1].boxes[0])
    command = [sys.executable, "-m", "gputrack.cli", "track", path, "--box", box, "--device", race.device, "-o", folder]
    began = time.perf_counter()
    subprocess.run([*command, "--overwrite", *options], check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


@pytest.mark.parametrize("tracker", ["dgacm", "box"])
def test_track_1080p(race, video, tmp_path, tracker):
    seconds = min(track(race, video, tmp_path, "--tracker", tracker) for _ in range(2))
    assert jaccard(read_mask(tmp_path / "masks" / f"{FRAMES - 1:05}.png") > 0, video[1].masks[-1]) > 0.5
    race.report(seconds / FRAMES, {"playing at 30 fps": 1 / 30}, 1, "a frame, start-up and all outputs included")


@pytest.mark.parametrize(("cache", "limit"), [("warm", 2), ("cold", 40)])
def test_start_up(race, video, tmp_path, cache, limit):
    caches = {name: str(tmp_path / "cache") for name in ("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR") if cache == "cold"}
    runs = [track(race, video, tmp_path / "out", "--frames", "0:3", **caches) for _ in range(1 if caches else 3)]
    assert len(list((tmp_path / "out" / "masks").iterdir())) == 3
    race.report(min(runs), {"the limit": limit}, 1, "a whole run of 3 frames")
