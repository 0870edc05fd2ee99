import cv2
import numpy as np
import pytest
from scipy import ndimage

from gputrack import Estimate, Track, read_frames
from gputrack.io import charts, drawing, plot
from tests.shapes import SHAPE, disc, estimate_of, track_along, tracks_of


def overlay_of(track, folder, **options):
    track.export(folder, np.full((9 + len(track), *SHAPE), 100, np.uint8), outputs="overlay", **options)
    return np.array(list(read_frames(folder / "overlay.mp4")), int)


def test_the_overlay_has_a_short_trail_that_does_not_cross_a_gap(tmp_path):
    points = [(10 + 5 * time, 50) if time not in (28, 29, 30) else (np.nan, np.nan) for time in range(36)]
    last = overlay_of(track_along(points, radius=3), tmp_path)[-1]
    is_red = (last[48:53, :, 0] - last[48:53, :, 1]).max(axis=0) > 25
    assert is_red[112:143].all() and is_red[167:185].all()
    assert not is_red[:105].any() and not is_red[150:161].any()


def test_the_overlay_shows_the_frames_own_number_and_the_zones(tmp_path):
    last = overlay_of(Track([Estimate.lost(SHAPE)] * 2, [7, 8]), tmp_path, zones={"a": (120, 30, 60, 50)})[-1]

    def mismatch(number):
        drawing.write_words(expected := np.full((*SHAPE, 3), 100, np.uint8), f"frame {number}")
        return np.abs(last[:14, :60] - expected[:14, :60]).mean()

    assert min(range(10), key=mismatch) == 8
    assert last[30, 125:175].mean() > 180 and abs(last[45, 150].mean() - 100) < 8


@pytest.fixture
def numbers_in(monkeypatch):
    """Draws objects with a plain block for each digit, whose ink says which digit it is. Gives those inks."""
    blocks = np.full((10, 2, 10, 6), 255, np.uint8)
    blocks[:, 1] = 20 * np.arange(10)[:, None, None] + 40
    monkeypatch.setattr(drawing, "_digits", lambda height: blocks)
    monkeypatch.setattr(drawing, "COLOURS", [(255, 0, 0)])

    def draw(masks):
        picture = np.zeros((*SHAPE, 3), np.uint8)
        drawing.draw(picture, {id_: estimate_of(mask) for id_, mask in masks.items()})
        return np.where(picture[:, :, 1] > 0, np.round((picture[:, :, 0] - 40.0) / 20), -1)

    return draw


def test_an_id_is_spelled_out_clear_of_other_objects(numbers_in):
    masks = {905: disc(100, 50), 7: disc(100, 32)}
    digits = numbers_in(masks)
    assert digits[50][digits[50] >= 0][::6].tolist() == [9, 0, 5]
    assert (digits == 7).sum() == 60 and (digits[masks[7] | masks[905]] < 0).all()


def test_ids_in_a_huddle_never_cover_one_another(numbers_in):
    digits = numbers_in({11 * (index + 1): disc(100 + index, 45, 2) for index in range(9)})
    shown = [ndimage.label(digits == digit)[0] for digit in range(10) if (digits == digit).any()]
    assert 3 <= len(shown) < 9
    assert all(pieces.max() == 1 and pieces.sum() >= 11 * 9 for pieces in shown)


def test_ids_shrink_in_a_crowd():
    picture = np.zeros((1080, 1920, 3), np.uint8)
    assert drawing.text_height(picture, 300) < drawing.text_height(picture, 3) / 1.5


@pytest.fixture
def panels_of(tmp_path, monkeypatch):
    def export(tracks, **options):
        figures = []
        monkeypatch.setattr(charts.Charts, "as_png", lambda self: figures.append(self.figure()) or b"")
        tracks.export(tmp_path, outputs="plot", **options)
        return {axes.get_label(): axes for axes in figures[0].axes}

    return export


def test_the_plot_has_units_heat_and_speed_in_bounded_memory(panels_of, monkeypatch):
    monkeypatch.setattr(plot, "_MOST_FRAMES", 16)
    points = [(20 + 4 * min(time, 30), 30) for time in range(60)]
    panels = panels_of(track_along(points), pixel_size=0.5, unit="um", fps=1 / 60)
    assert "lineage" not in panels
    assert (panels["paths"].get_xlabel(), panels["speed"].get_ylabel()) == ("x (µm)", "speed (µm/s)")
    minutes, speeds = panels["speed"].lines[0].get_data()
    assert (panels["speed"].get_xlabel(), minutes.tolist()) == ("time (min)", list(range(0, 60, 4)))
    assert speeds[1:].tolist() == pytest.approx([2 / 60] * 7 + [0] * 7)
    heat = np.array(panels["heat"].images[0].get_array())
    hottest = np.divide(cv2.minMaxLoc(heat)[3], heat.shape[::-1]) * SHAPE[::-1]
    assert hottest == pytest.approx((140, 30), abs=2) and heat.sum() == pytest.approx(100)


def test_the_plot_of_a_family_has_its_lineage_and_medians(panels_of):
    labels = np.zeros((6, *SHAPE), np.uint8)
    labels[:2, 0, 0], labels[2:, 0, 0], labels[2:4, 0, 5], labels[4:, 0, 4:6] = 1, 2, 3, (4, 5)
    labels[:, 50:53, :7] = np.arange(10, 17)
    panels = panels_of(tracks_of(labels, {2: 1, 3: 1, 4: 3, 5: 3}))
    lives = {text.get_text(): text.xy for text in panels["lineage"].texts}
    assert lives == {"1": (0, 0.75), "2": (2, 0), "3": (2, 1.5), "4": (4, 1), "5": (4, 2)}
    (median,) = panels["area"].lines
    assert median.get_ydata().tolist() == [3] * 6


def test_any_name_can_be_plotted(tmp_path):
    track_along([(np.nan, np.nan)]).export(tmp_path, outputs="plot", zones={r"$\bad{$ 水": (5, 5, 30)})
    assert cv2.imread(str(tmp_path / "summary.png")).shape[1] == 1400
