import re

import pytest

from gputrack.cli import main
from gputrack.io import read_frames


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gputrack.cli.demo.LENGTH", 10)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main(["demo", "--device", "cpu", *arguments])
        return exit_.value.code, "".join(capsys.readouterr())

    return run


def test_it_tracks_and_writes_a_new_video_each_time(run, tmp_path):
    (tmp_path / "gputrack-demo.mp4").write_text("mine")
    for name in ("gputrack-demo-2.mp4", "gputrack-demo-3.mp4"):
        status, text = run()
        assert (status, f"Wrote {name}" in text) == (0, True)
        assert float(re.search(r"J ([\d.]+) .* \d+ fps", text)[1]) > 0.85
        assert [frame.shape for frame in read_frames(name)] == [(480, 854, 3)] * 10
    assert (tmp_path / "gputrack-demo.mp4").read_text() == "mine"


@pytest.mark.parametrize("arguments", [["-o", "demo.avi"], ["--tracker", "other"]])
def test_a_mistake_leaves_no_file(run, tmp_path, arguments):
    status, text = run(*arguments)
    assert (status, "must" in text, list(tmp_path.iterdir())) == (1, True, [])
