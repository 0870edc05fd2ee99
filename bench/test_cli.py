"""The command line from end to end, in a process of its own and on all cores."""

import os
import subprocess
import sys
import time

import pytest

from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.generated_crowds import swimmers
from gputrack.evaluation.metrics import jaccard
from gputrack.io import read_mask
from gputrack.io.claim import read_record

FRAMES = 300
CROWD_FRAMES, CROWD_SIZES = 200, {1: 60, 30: 40, 1000: 20}


def write_video(path, frames):
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast"}, width=1920, height=1080, pix_fmt="yuv420p")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24" if frame.ndim == 3 else "gray")))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Ten seconds of 1080p H.264, and its clip."""
    clip = moving_clip(FRAMES, (1080, 1920), pan=1)
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", clip.frames), clip


def timed(race, path, folder, *options, **environment):
    command = [sys.executable, "-m", "gputrack.cli", "track", path, "--device", race.device, "-o", folder]
    began = time.perf_counter()
    subprocess.run([*command, "--overwrite", *options], check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def track(race, video, folder, *options, **environment):
    path, clip = video
    box = ",".join(f"{value:g}" for value in clip[:1].boxes[0])
    return timed(race, path, folder, "--box", box, *options, **environment)


def looped(path, times):
    """The same packets again and again, which spares drawing and encoding a long clip."""
    import av

    longer = path.with_name("longer.mp4")
    with av.open(longer, "w") as target:
        for loop in range(times):
            with av.open(path) as source:
                video = source.streams.video[0]
                stream = target.streams.video[0] if loop else target.add_stream_from_template(video)
                for packet in (packet for packet in source.demux(video) if packet.size):
                    packet.pts, packet.dts = packet.pts + loop * video.duration, packet.dts + loop * video.duration
                    packet.stream = stream
                    target.mux(packet)
    return longer


@pytest.mark.parametrize("count", CROWD_SIZES)
def test_track_all_1080p(race, tmp_path, count):
    """With the default outputs, beside the least that can be written and beside a run ten times as long."""
    there = list(swimmers(CROWD_FRAMES // 2, (1080, 1920), count=count, size=CROWD_SIZES[count]).frames)
    path, out = (
        write_video(tmp_path / "clip.mp4", there + there[::-1]),
        tmp_path / "out",
    )  # so that it loops with no jump

    def seconds_a_frame(path, frames, *options):
        seconds = timed(race, path, out, "--all", *options)
        assert read_record(out)["frames"] == frames
        return seconds / frames

    timed(race, path, out, "--all", "--frames", ":20")  # to compile
    bare = seconds_a_frame(path, CROWD_FRAMES, "--outputs", "doubts")
    tables = seconds_a_frame(path, CROWD_FRAMES, "--outputs", "masks,csv,summary")
    usual = seconds_a_frame(path, CROWD_FRAMES)
    assert len((out / "track.csv").read_text().splitlines()) - 1 == pytest.approx(count * CROWD_FRAMES, rel=0.05)
    long = seconds_a_frame(looped(path, 10), 10 * CROWD_FRAMES)
    note = f"a frame, start-up included; {1000 * long:.1f} ms at ten times the length"
    race.report(usual, {"only doubts.csv": bare, "no overlay": tables}, None, note)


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
