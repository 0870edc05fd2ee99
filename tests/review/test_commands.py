"""The commands round the page: opening and saving work, and replaying it with track and batch."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gputrack
from gputrack.cli import review as review_command
from gputrack.review import desk, marks_file
from gputrack.review.marks_file import MarksFile
from gputrack.review.store import STORE_NAME
from tests.cli.running import read_table, run
from tests.review.reviewing import LENGTH, Client, box, centre, command, outputs_in, reviewing, until, write_discs

SCENE = {
    "zones": [{"name": "=left", "kind": "box", "points": [[50.5, 0], [0, 120]]}],
    "scale": {"points": [[0, 0], [60, 80]], "length": 25, "unit": "mm"},
}
TABLES = ["masks", "csv", "summary"]


def boxes(number=0):
    return [word for id_ in (1, 2) for word in ("--box", ",".join(map(str, box(id_, number))))]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_track_and_batch_replay_an_export_byte_for_byte(tracked, video):
    x, y = centre(1, 12)
    tracked.act("stroke", frame=12, id=1, stroke={"points": [[x + 5, y]], "radius": 4, "is_object": False})
    tracked.act("swap", frame=25, ids=[1, 2])
    tracked.act("absent", id=2, frame=3, last=4)
    tracked.act("remove", id=2, frame=35)
    tracked.act("rename", id=1, name="<b>mouse</b>")
    tracked.act("draw", scene=SCENE)
    tracked.act("export", name="out", outputs=TABLES)
    exported = outputs_in(Path("work/out"))
    rows = {(int(row["frame"]), int(row["id"])): row for row in read_table(Path("work/out"))}
    assert (float(rows[0, 1]["centroid_x"]), rows[0, 1]["length_unit"]) == (pytest.approx(5, abs=0.3), "mm")
    assert (rows[0, 1]["zone"], rows[30, 1]["zone"], rows[3, 2]["found"]) == ("'=left", "", "0")
    assert (35, 2) not in rows
    assert b"<b>mouse</b>" in exported[Path("summary.csv")]

    options = ["--outputs", ",".join(TABLES), "--device", "cpu"]
    assert run("track", video, "--marks", "work/marks.json", "-o", "again", *options) == 0
    assert outputs_in(Path("again")) == exported
    Path("jobs.csv").write_text(f"video,marks,output\n{video},work/out/marks.json,batched\n")
    assert run("batch", "jobs.csv", "--workers", 1, *options) == 0
    assert outputs_in(Path("batched")) == exported


def test_a_replay_finishes_the_tracking_and_takes_its_own_units(client, video):
    client.mark_both()
    client.act("draw", scene=SCENE)
    assert run("track", video, "--marks", "work/marks.json", "--unit", "cm", "--outputs", "csv", "-o", "out") == 0
    last = read_table(Path("out"))[-1]
    assert float(last["centroid_x"]) == pytest.approx(centre(2, LENGTH - 1)[0] / 40, abs=0.03)


def test_version_1_of_the_marks_file_still_replays(video):
    """It has every kind of step but those of crowds and earlier results, and a stop."""
    fixture = Path(__file__).parents[1] / "data" / "marks-v1.json"
    assert run("track", video, "--marks", fixture, "--outputs", "csv,summary", "-o", "out") == 0
    rows = {(int(row["frame"]), int(row["id"])): row for row in read_table(Path("out"))}
    heights = {key: round(float(row["centroid_y"]) * 4, -1) for key, row in rows.items() if row["found"] == "1"}
    assert [heights.get((number, 1)) for number in (0, 3, 24, 25, 39)] == [30, 30, 30, 90, 90]
    assert [heights.get((number, 2)) for number in (0, 3, 24, 25, 39)] == [90, None, 90, 30, None]
    assert "mouse" in Path("out/summary.csv").read_text()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"version": 2}, [], "format version 2"),
        ({"format": "other"}, [], "not a marks file"),
        ({"width": 64}, [], "marks are of a 64x120 video"),
        ({"steps": []}, [], "nothing is marked"),
        ({"steps": [{"do": "box", "frame": 0, "id": 1}]}, [], "steps.0.box.box"),
        ({"steps": [{"do": "box", "frame": 99, "id": 1, "box": [1, 1, 9, 9]}]}, [], "no frame 99"),
        ({"padding": " " * 2000}, [], "too large"),
        ({}, ["--box", "1,1,9,9"], "leave out --box"),
        ({}, ["--tracker", "box"], "leave out --tracker"),
    ],
)
def test_bad_marks_are_refused_and_nothing_is_written(video, capsys, monkeypatch, change, options, words):
    monkeypatch.setattr(marks_file, "MAX_BYTES", 1000)
    marks = {"format": "gputrack-marks", "version": 1, "video": "discs", "width": 200, "height": 120}
    Path("marks.json").write_text(json.dumps(marks | change))
    assert run("track", video, "--marks", "marks.json", *options, "-o", "out") == 1
    assert words in capsys.readouterr().err
    assert not Path("out").exists()


def test_an_export_replaces_nothing_unasked(tracked):
    tracked.act("export", name="out", outputs=["csv"])
    first = outputs_in(Path("work/out"))
    tracked.act("remove", id=2, frame=0)
    assert tracked.post("export", name="out", outputs=["csv"])[0] == 409
    assert outputs_in(Path("work/out")) == first
    tracked.act("export", name="out", outputs=["csv"], overwrite=True)
    assert {row["id"] for row in read_table(Path("work/out"))} == {"1"}
    Path("work/mine").mkdir()
    Path("work/mine/marks.json").write_text("mine")
    assert tracked.post("export", name="mine", outputs=["csv"], overwrite=True)[0] == 400
    assert Path("work/mine/marks.json").read_text() == "mine"


def test_a_killed_server_loses_no_work_and_no_undo(tmp_path, video):
    with command("review", video, cwd=tmp_path) as client:
        client.mark_both()
        client.act("track")
        client.act("swap", frame=20, ids=[1, 2])
        client.act("rename", id=1, name="kept")
        client.act("undo")
    with reviewing(video) as client:
        assert client.desk.folder == Path("discs-review")
        assert client.discs(30) == {1: 2, 2: 1}
        assert client.act("redo")["state"]["names"] == {"1": "kept"}
        client.act("undo")
        client.act("undo")
        assert client.discs(30) == {1: 1, 2: 2}


def test_a_server_killed_as_it_tracks_keeps_its_frames(client, video, monkeypatch):
    """The files are copied as they are at frame 20, which is what a kill would leave."""
    monkeypatch.setattr(desk, "SAVE_EVERY", 0)
    keep = client.desk.reel.keep

    def keep_and_copy(still):
        if still.number == 20:
            shutil.copytree("work", "killed")
        keep(still)

    monkeypatch.setattr(client.desk.reel, "keep", keep_and_copy)
    client.mark_both()
    client.act("track")
    with reviewing("killed") as again:
        assert again.timeline()["tracked"] == [[0, 19]]
        again.act("export", name="out", outputs=["masks", "csv"])
    assert run("track", video, "--marks", "killed/marks.json", "--outputs", "masks,csv", "-o", "out") == 0
    assert outputs_in(Path("out")) == outputs_in(Path("killed/out"))
    assert len(read_table(Path("out"))) == 2 * LENGTH


def test_the_marks_alone_bring_a_moved_review_back(video):
    with reviewing(shutil.copytree(video, "clip"), "work") as client:
        client.mark_both()
        client.act("track")
        with pytest.raises(OSError, match="another gputrack review"):
            reviewing("work").__enter__()
    Path("work", STORE_NAME).unlink()
    Path("clip").rename("moved")
    with pytest.raises(FileNotFoundError, match="--video"):
        reviewing("work").__enter__()
    with reviewing("work", video="moved") as client:
        assert client.discs(30) == {1: 1, 2: 2}
    assert json.loads(Path("work/marks.json").read_text())["video"] == "../moved"


def test_stored_results_of_other_footage_are_not_shown():
    with reviewing(write_discs(Path("clip"), 8)) as client:
        client.mark_both()
        client.act("track")
    shutil.rmtree("clip")
    with reviewing(write_discs(Path("clip"), 8, is_hidden=lambda id_, number: id_ == 2 and number > 2)) as client:
        assert client.discs(7) == {1: 1, 2: None}


def test_another_video_of_the_same_name_gets_another_folder(video):
    with reviewing(video) as client:
        client.mark_both()
    other = write_discs(Path("discs"), 3)
    with reviewing(other) as client:
        assert (client.desk.folder, client.boxes(0)) == (Path("discs-review-2"), {})
    with reviewing(other, frames="1:") as client:
        assert client.desk.folder == Path("discs-review-3")
    with pytest.raises(FileExistsError, match="other footage"):
        reviewing(other, "discs-review").__enter__()


def test_a_step_that_cannot_be_saved_is_not_taken(tracked, monkeypatch):
    def fail(path, content):
        raise OSError(28, "No space left on device", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(marks_file, "write_whole", fail)
        for action in ({"do": "remove", "id": 1, "frame": 0}, {"do": "undo"}):
            status, answer = tracked.post(**action)
            assert (status, "No space left" in answer["error"]) == (500, True)
            assert tracked.discs(30) == {1: 1, 2: 2}


@pytest.mark.parametrize("outputs", ["masks,csv", "csv"])
def test_a_results_folder_opens_as_it_is_and_is_left_alone(video, outputs):
    shutil.copytree(video, "clip")
    options = ["--absent", "2:5-6", "--zone", "left=0,0,50,120", "--class", "1=mouse", "--pixel-size", 2, "--fps", 5]
    assert run("track", "clip", *boxes(), *options, "--outputs", outputs, "--device", "cpu", "-o", "runs/first") == 0
    before = outputs_in(Path("runs/first"))
    with reviewing("runs/first") as client:
        state = client.get("state")
        assert (state["names"], state["canUndo"], state["hasWork"]) == ({"1": "mouse"}, False, False)
        client.act("export", name="same", outputs=outputs.split(","))
        assert outputs_in(Path("first-review/same")) == before
        client.act("box", frame=5, id=2, box=box(2, 5))
    with reviewing("runs/first") as client:
        assert client.discs(6) == {1: 1, 2: 2}
    assert outputs_in(Path("runs/first")) == before

    assert run("track", "clip", "--marks", "first-review/marks.json", "--outputs", "csv", "-o", "fixed") == 0
    assert {row["found"] for row in read_table(Path("fixed"))} == {"1"}
    next(Path(MarksFile.read(Path("first-review/marks.json")).steps[0].folder).glob("masks/*")).unlink()
    assert run("track", "clip", "--marks", "first-review/marks.json", "-o", "stale") == 1


def test_a_crowd_s_folder_from_the_first_release_opens_and_is_finished(video):
    """Its record has no version, and its run was cut short."""
    assert run("track", video, "--all", "--count", 2, "--frames", ":30", "--device", "cpu", "-o", "old") == 0
    job = {"video": str(video), "all": True, "count": 2, "arena": "0,0,200,120", "pixel_size": 1.0, "box": []}
    record = {"finished": False, "frames": 30, "outputs": ["masks", "csv"], "pixel_size": 1.0, "job": job}
    Path("old/gputrack.json").write_text(json.dumps(record))
    Path("old/doubts.csv").write_text("first,last,ids,severity,reason\n3,5,1 2,0.5,they touched\n")
    with reviewing("old") as client:
        state, (doubt,) = client.get("state"), client.timeline()["doubts"]
        assert (state["crowd"]["count"], state["hasWork"], doubt["first"], doubt["ids"]) == (2, True, 3, [1, 2])
        client.act("track")
        assert client.discs(LENGTH - 1) == client.discs(0) == {1: 1, 2: 2}


def test_results_that_a_program_exported_open_with_their_footage(video):
    frames = gputrack.read_frames(video, 5, 10, channels=2)
    gputrack.DGACM(device="cpu").track(frames, box=box(2, 5)).export("elsewhere/out", outputs="masks")
    with reviewing("elsewhere/out") as client:
        assert (client.discs(9), client.get("video")["first"]) == ({1: 2}, 5)
        assert client.get("marks.json")["setup"]["channels"] == [2]


def test_a_path_that_is_not_utf_8_survives_the_marks_file():
    marks = MarksFile(video=str(Path("caf\udce9.mp4").resolve()), width=1, height=1)
    marks.write(Path("marks.json"))
    assert MarksFile.read(Path("marks.json")) == marks


def test_saved_steps_that_fail_are_kept_and_reported(video):
    steps = [{"do": "box", "frame": 99, "id": 1, "box": [1, 1, 9, 9]}]
    marks = {"format": "gputrack-marks", "version": 1, "video": str(video), "width": 200, "height": 120, "steps": steps}
    Path("work").mkdir()
    Path("work/marks.json").write_text(json.dumps(marks))
    with reviewing("work") as client:
        assert "no frame 99" in client.get("state")["notice"]["error"]
        assert client.post("box", frame=0, box=box(1, 0))[0] == 409
    assert json.loads(Path("work/marks.json").read_text())["steps"] == steps


def test_an_export_opens_with_its_steps(tracked):
    tracked.act("export", name="out", outputs=["csv"])
    with reviewing("work/out") as client:
        assert (client.desk.folder, client.discs(30)) == (Path("out-review"), {1: 1, 2: 2})
        client.act("undo")
        assert not client.discs(30)


@pytest.mark.parametrize("options", [[], ["--all"]])
def test_select_tracks_what_is_marked_in_the_page(video, monkeypatch, options):
    def mark(address):
        client = Client(address)
        client.wait()
        client.act("box", frame=client.get("video")["start"], box=box(2, 7))
        client.start("finish")

    monkeypatch.setattr(review_command, "_has_display", lambda: True)
    monkeypatch.setattr(review_command.webbrowser, "open", mark)
    assert (
        run("track", video, "--select", "--start", 7, "--frames", "5:35", *options, "--outputs", "csv", "-o", "out")
        == 0
    )
    rows = [row for row in read_table(Path("out")) if row["id"] == "1"]
    assert [(int(row["frame"]), round(float(row["centroid_y"]), -1)) for row in rows] == [(n, 90) for n in range(5, 35)]
    assert json.loads(Path("discs-review/marks.json").read_text())["steps"][-1]["do"] == ("find" if options else "box")
    assert run("track", video, "--select", "-o", "out") == 1  # before anything is marked


def test_with_no_argument_a_generated_clip_opens_and_sigterm_stops_it(tmp_path):
    with command("review", cwd=tmp_path) as client:
        assert client.get("video")["name"] == "creatures.mp4"
        client.process.send_signal(signal.SIGTERM)
        assert until(lambda: client.process.poll() is not None) and client.process.returncode == 0


def test_the_commands_load_no_server_until_one_is_needed():
    code = "import sys, gputrack.cli; sys.exit(bool({'starlette', 'uvicorn', 'pydantic', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
