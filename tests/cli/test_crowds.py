import csv
import json

import cv2
import numpy as np
import pytest
import tifffile

from gputrack.cli import demo
from gputrack.evaluation.generated_crowds import nuclei
from tests.cli.running import read_table, run
from tests.crowds import SHAPE, body, film, two_lanes


@pytest.fixture
def tank(tmp_path, monkeypatch):
    def draw(image, time):
        two_lanes(image, time)
        body(image, 80, 4 * time - 30 + 40 * (time < 8) * (1 - time / 10), axes=(4, 9))

    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("tank.tif", film(draw))
    return tmp_path


def test_all_says_what_it_decided_and_where_to_look(tank, capsys):
    assert run("track", "tank.tif", "--all", "--count", 3, "-o", "out") == 0
    said = capsys.readouterr().out
    assert "darker than the scene" in said and "Frame 0 has 3" in said and "they crossed" in said
    assert {row["id"] for row in read_table(tank / "out")} == {"1", "2", "3"}
    assert "they crossed" in (tank / "out" / "doubts.csv").read_text()
    picture = cv2.imread("out/objects.png").astype(int)
    assert picture.shape[:2] == (4 * SHAPE[0], 4 * SHAPE[1])
    assert np.ptp(picture[4 * 30, 4 * 20]) > 30 > np.ptp(picture[4 * 60, 4 * 20])  # tinted on an object only


@pytest.mark.parametrize("arena", ["0,75,160,45", "0,75,159,75,159,119,0,119", "arena.png"])
def test_a_batch_row_takes_the_crowd_options(tank, arena):
    cv2.imwrite("arena.png", np.uint8(255 * (np.indices(SHAPE)[0] >= 75)))
    (tank / "jobs.csv").write_text(f'video,all,count,arena,frames,outputs\ntank.tif,Yes,1,"{arena}",:12,csv\n')
    assert run("batch", "jobs.csv", "--workers", 1) == 0
    assert {round(float(row["centroid_y"])) for row in read_table(tank / "results" / "tank")} == {90}


def test_a_job_with_no_crowd_is_recorded_as_before(tank):
    assert run("track", "tank.tif", "--box", "11,26,18,8", "--tracker", "box", "--frames", ":2", "-o", "out") == 0
    assert "all" not in json.loads((tank / "out" / "gputrack.json").read_text())["job"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--count", 2], "add --all"),
        (["--all", "--tracker", "box"], "leave out --tracker"),
        (["--all", "--arena", "1,2,3,4,5"], "--arena must be"),
        (["--all", "--arena", "0,50,40,20"], "nothing stands out"),
        (["--all", "--correct", "3:5,5,9,9"], "which object"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tank, capsys, options, message):
    assert run("track", "tank.tif", "-o", "out", *options) == 1
    assert message in capsys.readouterr().err and not (tank / "out").exists()


@pytest.mark.parametrize("truth", ["points", "masks"])
def test_eval_scores_ids_and_divisions(tmp_path, truth):
    clip, folder = nuclei(12, (120, 120), count=14), tmp_path / "set" / "dish"
    (folder / "masks").mkdir(parents=True)
    tifffile.imwrite(folder / "video.tif", np.array(clip.frames))
    (folder / "lineage.txt").write_text("".join(f"{id_} 0 0 {parent}\n" for id_, parent in clip.parents.items()))
    if truth == "points":
        rows = [
            f"{t},{id_},{x},{y}\n" for t, points in enumerate(clip.points) for id_, (x, y) in zip(*points, strict=True)
        ]
        (folder / "points.csv").write_text("frame,id,x,y\n" + "".join(rows))
    for time, labels in enumerate(clip.labels if truth == "masks" else ()):
        cv2.imwrite(str(folder / "masks" / f"{time}.png"), labels.astype(np.uint16))
    assert run("eval", folder.parent, "--csv", tmp_path / "scores.csv") == 0
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert row["clip"] == "dish" and float(row["IDF1"]) > 0.95 and float(row["division_F1"]) == 1


def test_the_demo_follows_a_crowd(tmp_path, monkeypatch, capsys):
    for name, value in {"LENGTH": 12, "SHAPE": (160, 200), "SWIMMERS": 5}.items():
        monkeypatch.setattr(demo, name, value)
    assert run("demo", "--all", "-o", tmp_path / "demo.mp4") == 0
    assert "5 ids for 5 fish, IDF1 1.000" in capsys.readouterr().out
    assert (tmp_path / "demo.mp4").stat().st_size > 1000
