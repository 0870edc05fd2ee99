import numpy as np

from gputrack import read_frames
from tests.cli.running import run
from tests.footage import squares, write_folder


def test_a_frame_is_saved_with_a_grid_or_bare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "my frames", squares(3))
    assert run("frame", "my frames", "--start", 2, "-o", "grid.png") == 0
    shown = next(read_frames("grid.png"))[-48 * 5 :: 5, -96 * 5 :: 5]
    changed = (shown != squares(3)[2]).any(2)
    assert np.flatnonzero(changed.all(0)).tolist() == list(range(0, 96, 10))
    assert run("frame", "my frames", "-o", "grid.png") == 1
    assert run("frame", "my frames", "--no-grid", "-o", "plain.png") == 0
    np.testing.assert_array_equal(next(read_frames("plain.png")), squares(1)[0])
