import cv2
import numpy as np
import pandas
import pytest
import tifffile
from matplotlib.path import Path as MatplotlibPath
from skimage.measure import regionprops

import gputrack
from gputrack import Estimate, Track, Tracks
from gputrack.io.csv_text import row_lines
from gputrack.io.zones import as_zones
from gputrack.results.estimate import Outline
from gputrack.results.objects import FrameObjects
from gputrack.results.units import Scale
from tests.footage import BrightTracker, square_mask
from tests.shapes import SHAPE, awkward_labels, disc, estimate_of, read_csv, track_along, tracks_of

LOST = (np.nan, np.nan)


def summary_of(points, times=None, **options):
    return {name: column[0] for name, column in track_along(points, times=times).summary(**options).items()}


def line(start, stop, count, y=45):
    return [(x, y) for x in np.linspace(start, stop, count)]


def test_overlapping_soft_masks_are_each_measured_as_if_alone(rng):
    blobs = [cv2.GaussianBlur(rng.random((37, 53)), (0, 0), blur) for blur in (0.5, 1.5, 3)]
    coverages = [cv2.normalize(blob, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for blob in blobs]
    coverages += [np.full((37, 53), 255, np.uint8), np.eye(37, 53, 20, np.uint8) * 255]
    estimates = {9 - index: estimate_of(coverage) for index, coverage in enumerate(coverages)}
    objects = FrameObjects(estimates | {1: Estimate.lost((37, 53))}, (37, 53))
    got = objects.geometry(Scale(2, 3))
    assert got["area"][0] == 0 and np.isnan([got["perimeter"][0], got["centroid_x"][0], got["orientation"][0]]).all()
    for row, coverage in enumerate(coverages[::-1], 1):
        mask = (coverage > 127).view(np.uint8)
        (expected,) = regionprops(mask, spacing=(3, 2))
        assert (got["centroid_y"][row], got["centroid_x"][row]) == pytest.approx(expected.centroid)
        assert got["area"][row] == pytest.approx(expected.area)
        assert np.sin(np.radians(got["orientation"][row] - 90) + expected.orientation) == pytest.approx(0, abs=1e-6)
        borders, nesting = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        length = sum(cv2.arcLength(np.float32(cv2.approxPolyDP(each, 1, True) * (2, 3)), True) for each in borders)
        turns = np.where(nesting[0, :, 3] < 0, 1, -1).sum()
        assert got["perimeter"][row] == pytest.approx(length + 2.5 * np.pi * turns, rel=0.01)


def test_an_outline_beyond_its_frame_is_refused():
    with pytest.raises(ValueError, match="outside the frame"):
        Track([Estimate.from_outline((4, 4), Outline.from_coverage(np.ones((5, 5), bool)), 1)]).table()


def test_jitter_at_rest_adds_no_distance(rng):
    points = rng.normal((100, 45), 0.5, (200, 2))
    points[120] += 9  # a mask that flickers
    row = summary_of(points, fps=25)
    assert row["distance"] == 0
    assert row["time_at_rest"] == row["duration"] == pytest.approx(199 / 25)
    table = track_along(points).table()
    steps = np.hypot(np.diff(table["centroid_x"]), np.diff(table["centroid_y"]))
    assert summary_of(points, min_move=0)["distance"] == pytest.approx(steps.sum()) and steps.sum() > 150


def test_a_centroid_that_shakes_more_than_its_size_suggests_still_rests(rng):
    rows = [summary_of(rng.normal((100, 45), 2, (300, 2))) for _ in range(5)]  # the steps of each add up to over 1,000
    assert np.mean([row["distance"] for row in rows]) < 25
    assert np.mean([row["time_at_rest"] for row in rows]) > 280


def test_a_speck_that_wobbles_by_a_pixel_rests():
    angles = np.arange(60) * np.pi / 4
    speck = track_along(np.column_stack([100 + 0.9 * np.cos(angles), 45 + 0.9 * np.sin(angles)]), radius=1.6)
    assert speck.summary()["distance"] == [0]


def test_a_fast_camera_does_not_turn_a_walk_into_rest():
    walk = line(20, 40, 201)
    assert summary_of(walk, fps=250)["time_at_rest"] == 0 < summary_of(walk, fps=25)["time_at_rest"]


@pytest.mark.parametrize(("step", "frames"), [(0.3, 120), (1, 100), (9, 18), (0.3, 10)])
def test_steady_travel_counts_in_full_and_is_no_rest(step, frames):
    row = summary_of(line(20, 20 + step * (frames - 1), frames), fps=25)
    assert row["distance"] == pytest.approx(step * (frames - 1), rel=0.02, abs=0.3)
    assert row["mean_speed"] == pytest.approx(25 * step, rel=0.1)
    assert row["time_at_rest"] == 0


def test_a_walk_with_a_pause_round_a_circle(rng):
    angles = np.concatenate([np.linspace(0, 3, 50), np.full(50, 3), np.linspace(3, 6, 50)])
    points = np.column_stack([100 + 33 * np.cos(angles), 45 + 33 * np.sin(angles)]) + rng.normal(0, 0.3, (150, 2))
    row = summary_of(points, fps=10, pixel_size=0.5, unit="mm")
    assert row["distance"] == pytest.approx(6 * 33 * 0.5, rel=0.02)
    assert row["time_at_rest"] == pytest.approx(5.1, abs=0.3)
    assert (row["length_unit"], row["time_unit"]) == ("mm", "s")


def test_the_user_can_say_what_rest_is():
    assert summary_of(line(20, 50, 101), rest_speed=0.4)["time_at_rest"] > 85


def test_a_gap_adds_no_distance_and_has_no_speed():
    points = [LOST, *line(20, 50, 11), LOST, LOST, *line(150, 180, 11), LOST]
    row = summary_of(points)
    assert (row["frames"], row["first_frame"], row["last_frame"]) == (22, 1, 24)
    assert (row["duration"], row["time_followed"], row["time_unit"]) == (23, 20, "frame")
    assert (row["distance"], row["mean_speed"]) == pytest.approx((60, 3))
    expected = [np.nan] * 2 + [3] * 10 + [np.nan] * 3 + [3] * 10 + [np.nan]
    np.testing.assert_allclose(track_along(points).table()["speed"], expected)


def test_speed_follows_an_uneven_clock():
    speeds = track_along(line(20, 38, 4), times=[5, 6, 6, 9]).table()["speed"]
    np.testing.assert_allclose(speeds, [np.nan, 6, np.nan, 2])


def test_time_in_and_entries_to_zones_that_overlap():
    points = [*line(20, 180, 17), *line(170, 20, 16), *line(30, 90, 7)]
    zones = {"band": (75, 0, 50, 91), "right": (115, 0, 500, 500), "nest": (20, 45, 12), "never": (0, 0, 3, 3)}
    xs, row = np.array(points)[:, 0], summary_of(points, zones=zones, fps=2)
    assert track_along(points).table(zones=zones)["zone"][[0, 3, 6, 10, 11]].tolist() == [
        *("nest", "", "band", "band|right", "right")
    ]
    assert row["time_in_band"] == ((xs > 75) & (xs < 125)).sum() / 2
    assert [row[f"entries_to_{name}"] for name in zones] == [3, 1, 2, 0]
    np.testing.assert_array_equal([row[f"latency_to_{name}"] for name in zones], [3, 5, 0, np.nan])


def test_wavering_on_a_border_or_being_lost_is_no_new_entry():
    points = [*line(40, 97, 20), *[(99, 45), (100, 45)] * 20, *line(103, 130, 10), LOST, *line(150, 160, 3)]
    assert summary_of(points, zones={"right": (100, 0, 103, 91)})["entries_to_right"] == 1


def zone_masks(zones):
    whole = gputrack.geometry.Region(0, 0, SHAPE[1], SHAPE[0])
    return {name: area.outline(SHAPE, name).mask(whole) for name, area in as_zones(zones).items()}


def test_each_shape_has_the_pixels_whose_centres_it_holds():
    corners = [(-20.3, 10.2), (150.7, -5.1), (90.2, 40.3), (230.1, 99.9), (30.4, 70.6)]
    masks = zone_masks({"polygon": corners, "circle": (195.5, 3, 20), "box": (4, 6, 12, 10)})
    centres = np.indices(SHAPE)[::-1].reshape(2, -1).T
    np.testing.assert_array_equal(masks["polygon"].ravel(), MatplotlibPath(corners).contains_points(centres))
    np.testing.assert_array_equal(masks["circle"], disc(195.5, 3, 20))
    np.testing.assert_array_equal(masks["box"], square_mask(0, 0, SHAPE))
    halves = zone_masks({"a": [(0, 0), (60, 0), (0, 60)], "b": [(60, 0), (60, 60), (0, 60)]})
    assert (halves["a"] ^ halves["b"]).sum() == 60 * 60


def test_the_zones_of_a_label_image_take_names(tmp_path):
    labels = np.where(disc(100, 45, 30), 5, 2).astype(np.uint8)  # as a mask of objects, it would look inverted
    cv2.imwrite(str(tmp_path / "zones.png"), labels)
    assert list(zone_masks(tmp_path / "zones.png")) == ["2", "5"]
    assert list(zone_masks({"well": labels, "a, b": labels == 5})) == ["well_2", "well_5", "a, b"]
    np.testing.assert_array_equal(zone_masks({"rim, centre": labels})["centre"], labels == 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zones": {"a": (500, 0, 9, 9)}}, "zone 'a' lies outside the 203x91 frame"),
        ({"zones": {"a": (5, 5, -2)}}, "positive size"),
        ({"zones": {"a": (5, 5, np.nan)}}, "NaN"),
        ({"zones": {"a": (0, 0, 1e300, 9)}}, "far outside"),
        ({"zones": {"a": [(0, 0), (9, 9), (18, 18)]}}, "holds no pixel"),
        ({"zones": {"a": np.zeros((10_001, 2))}}, "to 10,000"),
        ({"zones": {"a": np.ones((9, 9), bool)}}, "must have the frame's"),
        ({"zones": {"a|b": (5, 5, 2)}}, "cannot hold"),
        ({"zones": {"a\nb": (5, 5, 2)}}, "one line"),
        ({"zones": {"a": (5, 5, 2), "a ": (9, 9, 2)}}, "two zones are named"),
        ({"zones": {"a,b": awkward_labels()[0]}}, "2 names, but its image holds 4"),
        ({"zones": {str(number): (5, 5, 2) for number in range(2001)}}, "at most 2,000"),
        ({"zones": (5, 5, 2)}, "needs a name"),
        ({"pixel_size": 2, "unit": "seconds"}, "unit must be a length"),
        ({"pixel_size": 2, "unit": "px"}, "cannot be 2 px"),
        ({"unit": "mm"}, "give pixel_size"),
        ({"classes": ""}, "class name"),
        ({"min_move": -1}, "min_move"),
    ],
)
def test_a_bad_zone_or_unit_costs_no_earlier_result(tmp_path, options, message):
    track = track_along([(20, 20)])
    track.export(tmp_path, outputs="mot")
    with pytest.raises(ValueError, match=message):
        track.export(tmp_path, overwrite=True, **options)
    assert (tmp_path / "mot.txt").exists()


@pytest.mark.parametrize(("dtype", "level"), [("u2", 400), ("f8", 1e12), ("i4", -3000)])
def test_intensities_are_raw_where_the_trackers_pixels_are_clipped(rng, dtype, level):
    labels = awkward_labels()
    frames = level + rng.integers(0, 20, labels.shape) + 40_000 * (labels == 7) * np.arange(5)[:, None, None] / 4
    table = tracks_of(labels).table(frames := frames.astype(dtype))
    for number, id_, mean in zip(table["frame"], table["id"], table["intensity"], strict=True):
        values = frames[number][labels[number] == id_]
        assert mean == pytest.approx(values.mean(), abs=0.01) if values.size else np.isnan(mean)


def test_each_chosen_channel_has_its_intensity():
    frames, track = np.full((2, *SHAPE, 5), (10, 20, 60, 70, 80), np.uint8), track_along(line(20, 30, 2))
    chosen = {name: column[0] for name, column in track.table(frames, channels=(4, 1)).items() if "inten" in name}
    assert chosen == {"intensity": 80, "intensity_4": 80, "intensity_1": 20}
    assert track.table(frames[..., :3])["intensity"].tolist() == [30, 30]
    assert track.summary(frames, channels=(4, 1))["mean_intensity_1"] == [20]


@pytest.fixture
def stack(tmp_path):
    frames = np.uint16([[np.full((48, 96), 7), 100 + 3000 * square_mask(time)] for time in range(6)])
    metadata = {"axes": "TCYX", "unit": "micron", "finterval": 2, "tunit": "min"}
    tifffile.imwrite(tmp_path / "cells.tif", frames, imagej=True, resolution=(4, 2), metadata=metadata)
    return tmp_path / "cells.tif"


def test_tables_are_the_files_and_take_units_and_intensities_from_the_tracked_file(stack, tmp_path):
    track = BrightTracker(channels=1).track(stack, box=(4, 6, 12, 10))
    zones = {'=1+1, "é"': (0, 0, 13, 48)}
    track.export(tmp_path / "out", zones=zones)
    for name, columns in (("track", track.table(zones=zones)), ("summary", track.summary(zones=zones))):
        written = pandas.read_csv(tmp_path / "out" / f"{name}.csv")
        expected = pandas.DataFrame(columns).replace({"": np.nan, '=1+1, "é"': '\'=1+1, "é"'})
        pandas.testing.assert_frame_equal(written, expected, check_dtype=False)
    row = read_csv(tmp_path / "out/track.csv")[1]
    assert [row[name] for name in ("time", "width", "height", "area", "intensity")] == ["120", "3", "5", "15", "3100"]
    assert (float(row["speed"]), row["length_unit"]) == (pytest.approx(0.25 / 120), "um")
    assert track[2:].table(unit="nm")["width"][0] == pytest.approx(3000)

    tifffile.imwrite(stack, np.zeros((6, 2, 48, 96), np.uint16), imagej=True)
    assert np.isnan(track.table()["intensity"]).all()


def test_saved_tracks_keep_their_scale(stack, tmp_path, request):
    BrightTracker(channels=1).track(stack, box=(4, 6, 12, 10)).save(tmp_path / "new.npz")
    for path in (tmp_path / "new.npz", request.config.rootpath / "tests/data/track-scaled.npz"):
        table = Track.load(path).table()
        assert (table["width"][0], table["height"][0], table["length_unit"][0]) == (3, 5, "um")


def test_parents_and_inherited_classes():
    labels = np.uint8([disc(50, 45) + 2 * disc(9, 9)] * 2 + [3 * disc(40, 45) + 4 * disc(60, 45) + 2 * disc(9, 9)])
    tracks = tracks_of(labels, {3: 1, 4: 1})
    summary = tracks.summary(classes={1: "stem", 4: "neuron", None: "other"})
    np.testing.assert_array_equal(summary["parent"], [np.nan, np.nan, 1, 1])
    assert summary["class"].tolist() == ["stem", "other", "stem", "neuron"]
    assert (tracks[4].table()["id"][-1], tracks[4].table()["parent"][-1]) == (4, 1)


def test_an_object_that_is_never_found_has_a_row():
    summary = Tracks({1: track_along([LOST] * 3), 2: track_along(line(20, 30, 3))}).summary()
    assert summary["frames"].tolist() == [0, 3] and np.isnan(summary["mean_speed"][0])


def test_numbers_are_written_as_python_writes_them(rng):
    values = np.append(rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000), [0.5, 0.99999999999, 1e-5, -1e300])
    cells = row_lines([values]).split()
    assert list(map(float, cells)) == pytest.approx([float(f"{value:.9g}") for value in values], rel=1.1e-8, abs=0)
    exact = np.array([-0.0, np.nan, 2**32 - 1, 0.25, -1.5, 0.1 + 0.2])
    assert row_lines([exact, exact]) == "0,0\n,\n4294967295,4294967295\n0.25,0.25\n-1.5,-1.5\n0.3,0.3\n"
