"""Zones, units and classes as options, for one video and for a folder."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from gputrack.cli import batch, job
from gputrack.cli.jobs_file import read_jobs
from tests.cli.running import read_table, run
from tests.footage import BrightFollower, BrightTracker, square_mask, squares, write_folder, write_video
from tests.shapes import read_csv

BOX = "--box", "4,6,12,10"


@pytest.fixture(autouse=True)
def footage(tmp_path, monkeypatch):
    """A calibrated stack and a label image in a folder. Batches run their jobs in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "make_tracker", lambda name, preset, **options: BrightTracker(**options))
    monkeypatch.setattr(batch, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    (tmp_path / "day=1").mkdir()
    frames = np.uint16([100 + 3000 * square_mask(time) for time in range(21)])
    metadata = {"axes": "TYX", "unit": "um", "finterval": 2}
    tifffile.imwrite("day=1/cells.tif", frames, imagej=True, resolution=(2, 2), metadata=metadata)
    Image.fromarray(np.uint8(1 + (np.indices((48, 96))[1] >= 20))).save("day=1/zones.png")
    return tmp_path / "day=1"


def test_every_form_of_zone(tmp_path, capsys):
    zones = "=a=0,0,15,48", "b = (30, 10, 2)", "c=0,0,96,0,96,48", "left,right=day=1/zones.png"
    assert (
        run("track", "day=1/cells.tif", *BOX, *(f"--zone={zone}" for zone in zones), "--class", "@ant", "-o", "out")
        == 0
    )
    assert "A pixel is 0.5 um" in capsys.readouterr().out
    rows = read_table(tmp_path / "out")
    assert [rows[number]["zone"] for number in (0, 7, 20)] == ["'=a|left", "left", "b|c|right"]
    (row,) = read_csv(tmp_path / "out/summary.csv")
    names = "distance", "duration", "time_in_right", "entries_to_right", "mean_intensity", "class", "length_unit"
    assert [row[name] for name in names] == ["10", "40", "22", "1", "3100", "'@ant", "um"]


@pytest.mark.parametrize(
    ("options", "width", "unit"),
    [("--unit px", "12", "px"), ("--unit nm", "6000", "nm"), ("--pixel-size 2 --unit mm", "24", "mm")],
)
def test_options_override_the_files_pixel_size(tmp_path, options, width, unit):
    assert run("track", "day=1/cells.tif", *BOX, *options.split(), "--outputs", "csv", "-o", "out") == 0
    assert [read_table(tmp_path / "out")[0][name] for name in ("width", "length_unit")] == [width, unit]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--zone 1,2,3,4", "needs a name"),
        ("--zone a=1,2,3,4,5", "--zone must be"),
        ("--zone a=1,2,x,4", "--zone must be"),
        ("--zone a=1;2;3;4", "--zone must be"),
        ("--zone a=", "--zone must be"),
        ("--zone a=500,2,3,4", "outside the 96x48 frame"),
        ("--zone a=1,2,3 --zone a=4,5,6", "two zones"),
        ("--zone a=nothing.png", "nothing.png"),
        ("--unit furlong", "unit must be"),
        ("--class dog --class cat", "two names"),
    ],
)
def test_a_mistake_is_refused_before_tracking_starts(tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.setattr(BrightFollower, "__init__", lambda *_, **__: pytest.fail("tracking started"))
    assert run("track", "day=1/cells.tif", *BOX, *options.split(), "-o", "out") == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_named_arenas_are_zones_too():
    options = job.Job("a.mp4", "out", all=True, arena=["dish=20,20,5", "60,0,4,4"])
    assert list(options.measuring()["zones"]) == ["dish"]
    assert options.make_tracker("cpu").tracker.arena.mask((48, 96)).sum() == 81 + 16


@pytest.mark.parametrize("source", ["out/labels.tif", "out/images"])
def test_results_that_are_the_input_are_not_replaced(capsys, source):
    run("track", "day=1/cells.tif", *BOX, "--outputs", "labels,images", "--frames", ":2", "-o", "out")
    assert run("track", source, *BOX, "--outputs", "csv", "-o", "out", "--overwrite") == 1
    assert "the input" in capsys.readouterr().err


@pytest.mark.filterwarnings("always:passed over")
def test_a_folder_of_videos_gives_one_summary(footage, capsys):
    write_video(footage / "cells.MP4", squares(5))
    write_video(footage / "=b, é.mp4", squares(7))
    write_folder(footage / "well.1", squares(3))
    tifffile.imwrite(footage / "snapshot.tif", squares(1)[0])
    for name in ("._cells.MP4", "notes.txt", "broken.avi", "odd.xyz"):
        (footage / name).write_text("no video")
    command = "batch", "day=1", *BOX, "--zone", "left,right=day=1/zones.png", "--outputs", "csv", "--workers", 1
    expected = [
        ("'=b, é.mp4", "7", "px", "'=b, é"),
        ("cells.MP4", "5", "px", "cells.MP4"),
        ("cells.tif", "21", "um", "cells.tif"),
        ("well.1", "3", "px", "well.1"),
    ]
    for counts in ("4 done, 0 skipped, 1 failed", "0 done, 4 skipped, 1 failed"):
        assert run(*command) == 1
        said = capsys.readouterr()
        assert counts in said.out and "broken.avi: failed" in said.err and "passed over 1 of" in said.err
        rows = read_csv(footage / "results/summary.csv")
        assert [(row["video"], row["frames"], row["length_unit"], row["output"]) for row in rows] == expected
    Image.fromarray(np.uint8(1 + (np.indices((48, 96))[1] >= 9))).save(footage / "zones.png")
    run(*command)
    assert read_csv(footage / "results/summary.csv")[1]["entries_to_left"] == "0" != rows[1]["entries_to_left"]


def test_results_may_go_beside_their_videos(footage):
    write_folder(footage / "well", squares(3))
    for _ in range(2):
        assert run("batch", footage, *BOX, "--outputs", "labels", "-o", footage) == 0
        assert [row["output"] for row in read_csv(footage / "summary.csv")] == ["cells", "well-results"]


def test_cells_override_options_and_jobs_may_have_their_own_zones(footage):
    rows = ["video;output;zone;Pixel size;class", "cells.tif;a;x=9,9,90|y=zones.png;;1=ant", "cells.tif;b;;0,25;"]
    (footage / "jobs.csv").write_text("\n".join(rows))
    assert run("batch", footage / "jobs.csv", *BOX, "--pixel-size", 2, "--zone", "z=0,0,99", "-o", "all") == 0
    names = "distance", "class", "time_in_x", "entries_to_y_2", "time_in_z", "output"
    got = [[row[name] for name in names] for row in read_csv(footage.parent / "all/summary.csv")]
    assert got == [["40", "ant", "40", "1", "", "a"], ["5", "object", "", "", "40", "b"]]


def test_a_batch_replaces_no_other_summary(footage, tmp_path, capsys):
    (tmp_path / "summary.csv").write_text("video,id,weight\n")
    assert run("batch", footage, *BOX, "-o", ".") == 1
    assert "in the way" in capsys.readouterr().err and not (tmp_path / "cells").exists()
    (footage / "jobs.csv").write_text("video,output\ncells.tif,results")
    assert run("batch", footage / "jobs.csv", *BOX) == 0
    assert "video" not in read_csv(footage / "results/summary.csv")[0]
    assert read_csv(footage / "results/batch-summary.csv")[0]["video"] == "cells.tif"


def test_results_from_before_summaries_are_kept_and_named(footage, request):
    """tests/data/record-v1.json was written before records had a version."""
    (footage / "jobs.csv").write_text('video,box,tracker\ncells.tif,"4,6,12,10",ivt')
    (old,) = read_jobs(footage / "jobs.csv").values()
    assert batch.run_job(old, "cpu", False).state == "done"
    folder = footage / "results/cells"
    (folder / "summary.csv").unlink()
    shutil.copy(request.config.rootpath / "tests/data/record-v1.json", folder / "gputrack.json")
    (footage / "cells.tif").unlink()
    with pytest.warns(UserWarning, match="has no summary.csv"):
        batch.write_summary(footage / "results/summary.csv", [old], footage)
    assert batch.run_job(old, "cpu", False).state == "skipped"
    assert "version" not in json.loads((folder / "gputrack.json").read_text())


@pytest.mark.parametrize(("cores", "each"), [(2, 2), (12, 3), (64, 4)])
def test_several_jobs_share_each_gpu(cupy, monkeypatch, cores, each):
    monkeypatch.setattr(batch, "usable_cores", lambda: cores)
    assert batch._devices("cuda", None) == ["cuda:0", "cuda:1"] * each
