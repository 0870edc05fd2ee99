import json
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from gputrack import read_frames, read_mask
from gputrack.cli import job
from gputrack.cli.console import compile_notice
from tests.cli.running import read_table, run
from tests.footage import BrightFollower, BrightTracker, square_mask, squares, write_video

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "make_tracker", lambda name, preset, **options: BrightTracker(**options))
    return write_video(tmp_path / "my clip é.mp4", squares(60, 2), movflags="faststart")


def finished_frames(folder):
    """The frames in the table, once each is shown to have its mask."""
    numbers = [int(row["frame"]) for row in read_table(folder)]
    for number in numbers:
        np.testing.assert_array_equal(read_mask(folder / f"masks/{number:05d}.png"), square_mask(number))
    return numbers


def test_default_outputs(video, tmp_path):
    assert run("track", video, "--box", "4,6,12,10", "-o", "out") == 0
    assert finished_frames(tmp_path / "out") == list(range(60))
    assert len(list(read_frames("out/overlay.mp4"))) == 60
    assert read_table(tmp_path / "out")[25]["time"] == "1"


def test_swaps_absences_and_the_doubts_that_are_printed(video, tmp_path, capsys):
    marks = "--box", "4,6,12,10", "--box", "4,30,12,10", "--box", "80,20,5,3"
    assert run("track", video, *marks, "--swap", "10:1,2", "--absent", "2:20-29", "-o", "out") == 0
    tops = {(int(row["frame"]), int(row["id"])): row["y"] for row in read_table(tmp_path / "out")}
    assert [tops[9, 1], tops[10, 1], tops[19, 2], tops[20, 2], tops[30, 2]] == ["6", "30", "6", "", "6"]
    assert "Check first: frames 0 to 59, id 3: lost" in capsys.readouterr().out


def test_ranges_starts_and_changes(video, tmp_path):
    Image.fromarray(square_mask(20)).save("first.png")
    Image.fromarray(square_mask(22, 1)).save("later.png")
    changes = "--correct", "22:5:later.png", "--remove", "24:1", "--fps", 10
    assert run("track", video, "--mask", "first.png", "--frames", "18:26", "--start", 20, *changes, "-o", "out") == 0
    rows = [(int(row["frame"]), int(row["id"]), int(row["x"]), row["time"]) for row in read_table(tmp_path / "out")]
    expected = sorted([(t, 1) for t in range(18, 24)] + [(t, 5) for t in range(22, 26)])
    assert rows == [(t, id_, t + 4, f"{t / 10:g}") for t, id_ in expected]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--box 1,2,3", "--box must be four numbers"),
        ("--box 4,6,12,10 --swap 3:1", "--swap must be FRAME:ID,ID"),
        ("--box 500,2,3,4", "outside the 96x48 frame"),
        ("--box 1,2,3,nan", "NaN"),
        ("--mask nothing.png", "No such file or directory: nothing.png"),
        ("--box 1,2,3,4 --start 60", "ends before frame 60"),
        ("--box 1,2,3,4 --frames 9:3", "--frames must be"),
        ("--box 1,2,3,4 --fps 0", "fps must be"),
        ("--box 1,2,3,4 --outputs masks,gif", "outputs must be"),
        ("--box 1,2,3,4 --box 5,6,7,8 --correct 3:1,2,3,4", "which object"),
        ("--box 1,2,3,4 --correct 3:1:500,2,3,4", "correction for frame 3"),
        ("--box 1,2,3,4 --device tpu", "device must be"),
        ("--box 1,2,3,4 --select", "not both"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_no_earlier_result(video, tmp_path, capsys, options, message):
    run("track", video, "--box", "4,6,12,10", "--frames", ":2", "-o", "out")
    assert run("track", video, *options.split(), "-o", "out", "--overwrite") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert finished_frames(tmp_path / "out") == [0, 1]


def test_a_correction_takes_its_own_id_from_a_label_image(video, tmp_path, capsys):
    Image.fromarray(square_mask(0) * np.uint16(7) + square_mask(0, 1) * np.uint16(900)).save("labels.png")
    options = "--mask", "labels.png", "--frames", ":2", "-o", "out"
    assert run("track", video, *options, "--correct", "1:8:labels.png") == 1
    assert "holds 2 objects (ids 7, 900), and none has id 8" in capsys.readouterr().err
    assert run("track", video, *options, "--correct", "1:7:labels.png") == 0
    assert "Read 2 objects (ids 7, 900) from labels.png" in capsys.readouterr().out
    np.testing.assert_array_equal(read_mask("out/masks/00001.png"), 7 * square_mask(1) + 900 * square_mask(1, 1))


def test_a_run_goes_on_from_its_own_mask_with_any_id(video, tmp_path):
    changes = "--correct", "1:255:5,30,12,10", "--remove", "2:1"
    assert run("track", video, "--box", "4,6,12,10", *changes, "--frames", ":3", "-o", "out") == 0
    assert run("track", video, "--mask", "out/masks/00002.png", "--frames", "2:4", "-o", "rest") == 0
    assert [row["id"] for row in read_table(tmp_path / "rest")] == ["255", "255"]


def test_one_series_of_several(video, tmp_path, capsys):
    with tifffile.TiffWriter("a.ome.tif") as file:
        for length in (5, 6):
            file.write(np.array(squares(length)), metadata={"axes": "TYXS"})
    assert run("track", "a.ome.tif", "--box", "4,6,12,10", "-o", "out") == 1
    assert "2 series" in capsys.readouterr().err
    assert run("track", "a.ome.tif", "--box", "4,6,12,10", "--series", 1, "-o", "out") == 0
    assert finished_frames(tmp_path / "out") == list(range(6))


def test_the_input_is_never_overwritten(video, capsys):
    run("track", video, "--box", "4,6,12,10", "--frames", ":2", "-o", "out")
    assert run("track", "out/overlay.mp4", "--box", "4,6,12,10", "-o", "out", "--overwrite") == 1
    assert "the input" in capsys.readouterr().err


def test_one_finished_frame_is_named_in_the_singular(video, monkeypatch, capsys):
    def failing(self, frame, estimate):
        raise OSError("it broke")

    monkeypatch.setattr(BrightFollower, "learn", failing)
    assert run("track", video, "--box", "4,6,12,10", "-o", "out", "--outputs", "csv") == 1
    assert "the one finished frame is in out" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_finished_frames(video, tmp_path, monkeypatch, capsys, number):
    learn = BrightFollower.learn

    def interrupting(self, frame, estimate):
        if estimate.box[0] == 4 + 20:
            signal.raise_signal(number)
        learn(self, frame, estimate)

    monkeypatch.setattr(BrightFollower, "learn", interrupting)
    assert run("track", video, "--box", "4,6,12,10", "-o", "out", "--outputs", "masks,csv,overlay,coco") == 130
    assert "interrupted; the 21 finished frames are in out" in capsys.readouterr().err
    assert finished_frames(tmp_path / "out") == list(range(21))
    assert len(list(read_frames("out/overlay.mp4"))) == 21
    assert len(json.loads((tmp_path / "out/coco.json").read_text())["images"]) == 21
    assert json.loads((tmp_path / "out/gputrack.json").read_text())["finished"] is False


def test_a_truncated_video_keeps_the_finished_frames(video, tmp_path, capsys):
    video.write_bytes(video.read_bytes()[:-700])
    assert run("track", video, "--box", "4,6,12,10", "-o", "out") == 1
    count = len(finished_frames(tmp_path / "out"))
    assert 10 < count == len(list(read_frames("out/overlay.mp4"))) < 60
    assert f"truncated or damaged after {count} frames" in capsys.readouterr().err


def command(request, setup, *arguments):
    """``gputrack track`` for a process of its own, which runs ``setup`` first."""
    run("track", arguments[0], "--box", "4,6,12,10", "--frames", ":2", "-o", "warm")  # it may have no room to compile
    program = f"""
import resource, signal, sys
sys.path.insert(0, {str(request.config.rootpath)!r})
from gputrack.cli import job, main
from tests.footage import BrightFollower, BrightTracker
job.make_tracker = lambda *_, **__: BrightTracker(device="cpu")
{setup}
main()"""
    return [sys.executable, "-B", "-c", program, "track", *arguments]


@posix_only
@pytest.mark.parametrize("frames", [8, 45])
def test_a_killed_run_leaves_an_overlay_that_plays(video, tmp_path, request, frames):
    stall = f"""
def learn(self, frame, estimate):
    self._box = estimate.box
    if estimate.box[0] == {4 + frames}:
        signal.pause()
BrightFollower.learn = learn"""
    with subprocess.Popen(command(request, stall, video, "--box", "4,6,12,10", "-o", "out")) as process:
        while process.poll() is None and not (tmp_path / f"out/masks/{frames - 1:05d}.png").exists():
            time.sleep(0.02)
        process.kill()
    with av.open("out/overlay.mp4") as file:
        assert frames - 6 <= sum(1 for _ in file.decode(video=0)) <= frames


@posix_only
def test_a_full_temporary_folder_is_named(video, tmp_path, request, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    arguments = video, "--box", "54,6,12,10", "--start", "50", "-o", "out", "--outputs", "masks,csv"
    ended = subprocess.run(command(request, limit, *arguments), capture_output=True, text=True)
    assert ended.stderr.startswith(f"error: File too large: {tmp_path / 'scratch'}; that is the temporary folder")
    assert finished_frames(tmp_path / "out")[-3:] == [47, 48, 49]


@posix_only
@pytest.mark.parametrize(
    ("outputs", "limit"),
    [("csv", 1500), ("csv,coco", 5000), ("csv,overlay", 6000), ("csv,labels", 6000), ("csv,cvat", 6000)],
)
def test_a_full_disk_keeps_the_finished_frames(video, tmp_path, request, outputs, limit):
    setup = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    arguments = video, "--box", "4,6,12,10", "-o", "out", "--outputs", f"masks,{outputs}"
    ended = subprocess.run(command(request, setup, *arguments), capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: File too large: out/")
    assert len(ended.stderr.splitlines()) == 1
    assert len(finished_frames(tmp_path / "out")) > 10
    assert None not in read_table(tmp_path / "out")[-1].values()
    if "overlay" in outputs:
        assert len(list(read_frames("out/overlay.mp4"))) > 10
    if "labels" in outputs:
        labels = tifffile.imread("out/labels.tif")
        assert len(labels) > 10 and (labels[-1] == square_mask(len(labels) - 1)).all()
    if "coco" in outputs:
        coco = json.loads((tmp_path / "out/coco.json").read_text())
        assert len(coco["images"]) == len(coco["annotations"]) > 10


def test_compiling_is_announced_once(capsys):
    import numba

    with compile_notice():
        assert not capsys.readouterr().err
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling") == 1
