import csv

import pytest
from PIL import Image

from gputrack.cli import main
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.ivt import IVT
from tests.evaluation.folders import write_box_clip, write_mask_clip

CLIP = moving_clip(5, (96, 128), size=44).in_memory()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    write_mask_clip(tmp_path / "set" / "=[bold]x", CLIP)
    write_box_clip(tmp_path / "set" / "walk", CLIP)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main(["eval", "set", "--device", "cpu", *arguments])
        return exit_.value.code, "".join(capsys.readouterr())

    return run


def test_the_table_csv_and_plot_hold_the_trackers_scores(run, tmp_path):
    status, text = run("--tracker", "ivt", "--seed", "4", "--seeds", "2", "--csv", "out/a.csv", "--plot", "out/a.png")
    assert status == 0
    rows = list(csv.DictReader((tmp_path / "out/a.csv").read_text().splitlines()))
    assert [(row["clip"], row["seed"]) for row in rows] == [(c, s) for c in ("'=[bold]x", "walk") for s in "45"]
    track = IVT(device="cpu", seed=5).track(CLIP.frames, mask=CLIP.masks[0])
    expected = sum(jaccard(track.masks[t], CLIP.masks[t]) for t in (1, 2, 3)) / 3
    assert float(rows[1]["J"]) == pytest.approx(expected, abs=1e-4)
    assert (rows[2]["J"], rows[2]["precision"]) == ("", "1.0000")
    assert float(rows[2]["AUC"]) > 0.6
    assert all(label in text for label in ("=[bold]x", "walk", "seed 4", "seed 5"))
    mean = next(line for line in text.splitlines() if "mean" in line).split()
    assert float(mean[2]) == pytest.approx((float(rows[0]["J"]) + expected) / 2, abs=1e-3)
    with Image.open(tmp_path / "out/a.png") as plot:
        assert plot.width > 500


@pytest.mark.parametrize("choice", [["--only", "w*"], ["--skip", "=[bold]x"], ["--split", "list.txt"]])
def test_choosing_clips(run, tmp_path, choice):
    (tmp_path / "list.txt").write_text("walk\n")
    status, text = run("--tracker", "ivt", *choice)
    assert (status, "walk" in text, "bold" in text, "MPR" in text) == (0, True, False, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--csv", "mine.txt"], "already exists"),
        (["--plot", "plot.txt"], "--plot must name"),
        (["--start", "mask"], "walk has only boxes"),
        (["--only", "absent"], "none of the clips"),
        (["--split", "mine.txt"], "lacks, such as run"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(run, tmp_path, arguments, message):
    (tmp_path / "mine.txt").write_text("walk\nrun\n")
    status, text = run(*arguments)
    assert (status, message in text) == (1, True)
    assert (tmp_path / "mine.txt").read_text() == "walk\nrun\n"
