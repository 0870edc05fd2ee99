import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import KeyEvent, MouseEvent

from gputrack import read_frames
from gputrack.cli.select import Selector
from tests.cli.running import run
from tests.footage import BrightTracker, square_mask, squares, write_folder

matplotlib.use("agg")


@pytest.fixture
def selector():
    picture, figure = squares(1, 2)[0], pyplot.figure()
    yield Selector(figure, picture, lambda box: BrightTracker().init(picture, box=box).mask)
    pyplot.close(figure)


def drag(selector, start, end, button=1):
    canvas = selector.axes.figure.canvas
    canvas.draw()
    for name, point in (("button_press", start), ("motion_notify", end), ("button_release", end)):
        event = MouseEvent(f"{name}_event", canvas, *selector.axes.transData.transform(point), button)
        canvas.callbacks.process(event.name, event)


def press(selector, key):
    canvas = selector.axes.figure.canvas
    canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", canvas, key))


def test_two_boxes_make_two_objects(selector):
    press(selector, "enter")
    assert not selector.accepted
    drag(selector, (18, 18), (-9, -9))  # backwards, and off the picture
    press(selector, "n")
    drag(selector, (2, 28), (18, 42))
    press(selector, "enter")
    assert selector.accepted
    np.testing.assert_array_equal(selector.labels, square_mask(0) + 2 * square_mask(0, 1))


def test_strokes_take_whole_parts_along_and_can_be_undone(selector):
    drag(selector, (2, 4), (18, 18))
    drag(selector, (8, 34), (11, 35))
    assert selector.labels[:37][(square_mask(0) | square_mask(0, 1))[:37]].all()
    assert not selector.labels[18:28].any()
    drag(selector, (6, 10), (13, 10), button=3)
    assert not selector.labels[10, 6:13].any()
    press(selector, "u")
    press(selector, "u")
    np.testing.assert_array_equal(selector.labels, square_mask(0))


def test_with_no_display_the_message_leads_to_a_grid(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "my frames", squares(3))
    assert run("track", "my frames", "--select", "--start", 2, "-o", "out") == 1
    assert "gputrack frame 'my frames' --start 2 -o grid.png" in capsys.readouterr().err
    assert run("frame", "my frames", "--start", 2, "-o", "grid.png") == 0
    shown = next(read_frames("grid.png"))[-48 * 5 :: 5, -96 * 5 :: 5]
    changed = (shown != squares(3)[2]).any(2)
    assert np.flatnonzero(changed.all(0)).tolist() == list(range(0, 96, 10))
    assert run("frame", "my frames", "-o", "grid.png") == 1
    assert run("frame", "my frames", "--no-grid", "-o", "plain.png") == 0
    np.testing.assert_array_equal(next(read_frames("plain.png")), squares(1)[0])
