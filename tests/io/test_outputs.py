import csv
import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from skimage.measure import regionprops

from gputrack import Estimate, Track, Tracks, read_frames, read_mask
from gputrack.io import OverlayWriter, measure
from gputrack.results.estimate import Outline
from tests.footage import square_mask, squares, write_video


def estimate_of(mask):
    return Estimate.from_outline(mask.shape, Outline.from_coverage(mask), 0.5)


def track_of(length):
    return Track(estimate_of(square_mask(t)) for t in range(length))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_measures_of_an_ellipse_and_a_ring():
    mask = cv2.ellipse(np.zeros((200, 300), np.uint8), (140, 90), (80, 40), 30, 0, 360, 1, -1)
    (expected,), got = regionprops(mask), measure(estimate_of(mask > 0), 0.5)
    assert (got.centroid_y, got.centroid_x) == pytest.approx(np.multiply(expected.centroid, 0.5))
    assert got.area == expected.area / 4
    assert got.perimeter == pytest.approx(expected.perimeter_crofton / 2, rel=0.02)
    assert got.orientation == pytest.approx(30, abs=0.5)
    radius = np.hypot(*np.ogrid[-70:70, -70:70])
    assert measure(estimate_of((radius > 30) & (radius < 60))).perimeter == pytest.approx(2 * np.pi * 90, rel=0.02)


def test_coco_masks_decode_to_the_same_pixels(tmp_path, rng):
    masks = [rng.random((37, 53)) > level for level in (-1, 0.02, 0.5, 0.99, 2)] + [np.eye(37, 53, 20, dtype=bool)]
    Track(map(estimate_of, masks)).export(tmp_path, outputs="coco")
    coco = COCO(tmp_path / "coco.json")
    assert sorted(coco.imgs) == list(range(6))
    assert [each["image_id"] for each in coco.anns.values()] == [0, 1, 2, 3, 5]
    for each in coco.anns.values():
        mask = masks[each["image_id"]]
        encoded = coco_mask.encode(np.asfortranarray(mask))
        assert each["segmentation"] == {"size": [37, 53], "counts": encoded["counts"].decode()}
        assert (each["area"], each["bbox"]) == (mask.sum(), coco_mask.toBbox(encoded).tolist())


@pytest.mark.parametrize("second", [2, 3, 4, 16, 255])
def test_masks_table_and_mot(tmp_path, second):
    other = Track([estimate_of(square_mask(0, 1)), Estimate.lost((48, 96))])
    Tracks({1: track_of(2), second: other}).export(tmp_path, outputs="masks,csv,mot,plot", fps=4, pixel_size=0.5)
    with Image.open(tmp_path / "masks/00000.png") as image:
        assert image.mode == "P"
        assert image.getpalette()[:9] == [0, 0, 0, 128, 0, 0, 0, 128, 0]
        np.testing.assert_array_equal(image, square_mask(0) + second * square_mask(0, 1))
    header, *rows = csv.reader((tmp_path / "track.csv").read_text().splitlines())
    assert (
        ",".join(header)
        == "frame,time,id,found,score,x,y,width,height,centroid_x,centroid_y,area,perimeter,orientation,parent"
        ",speed,intensity,zone,length_unit"
    )
    assert [float(cell) for cell in rows[2][:14]] == pytest.approx(
        [1, 0.25, 1, 1, 0.5, 2.5, 3, 6, 5, 5.25, 5.25, 30, 21.57, 0], abs=0.01
    )
    assert rows[3] == ["1", "0.25", str(second), "0", "0", "", "", "", "", "", "", "0", *[""] * 6, "units"]
    assert (tmp_path / "mot.txt").read_text().splitlines()[1:] == [
        f"1,{second},5,31,12,10,0.5,-1,-1,-1",
        "2,1,6,7,12,10,0.5,-1,-1,-1",
    ]
    with Image.open(tmp_path / "summary.png") as image:
        assert np.ptp(np.array(image.convert("RGB")), axis=2).max() > 100  # coloured curves


@pytest.mark.parametrize("ids", [(255,), (1, 255), (65535,), (3, 256), (7, 65536), (2**32 - 2, 2**32 - 1)], ids=str)
def test_every_output_keeps_any_id(tmp_path, ids):
    tracks = Tracks({id_: Track([estimate_of(square_mask(0, row))]) for row, id_ in enumerate(ids)})
    for _ in range(2):
        tracks.export(tmp_path, squares(1), outputs="masks,csv,mot,coco,overlay,plot", overwrite=True)
    (mask,) = (tmp_path / "masks").iterdir()
    assert mask.name == ("00000.png" if max(ids) < 65536 else "00000.tif")
    np.testing.assert_array_equal(read_mask(mask), sum(id_ * square_mask(0, row) for row, id_ in enumerate(ids)))
    assert tuple(int(row["id"]) for row in csv.DictReader((tmp_path / "track.csv").read_text().splitlines())) == ids
    assert tuple(int(row.split(",")[1]) for row in (tmp_path / "mot.txt").read_text().splitlines()) == ids
    assert tuple(each["track_id"] for each in COCO(tmp_path / "coco.json").anns.values()) == ids
    tracks.save(tmp_path / "tracks.npz")
    assert tuple(Tracks.load(tmp_path / "tracks.npz")) == ids


@pytest.mark.parametrize(("turn", "expected"), [(None, Fraction(4, 3)), ((90, False), Fraction(3, 4))])
def test_the_overlay_keeps_the_pixel_aspect(tmp_path, turn, expected):
    video = write_video(tmp_path / "a.mp4", squares(2), turn=turn, aspect=Fraction(4, 3))
    Track([Estimate.lost(next(read_frames(video)).shape[:2])] * 2).export(tmp_path / "out", video)
    with av.open(tmp_path / "out/overlay.mp4") as file:
        assert file.streams.video[0].sample_aspect_ratio == expected


@pytest.mark.parametrize("shape", [(48, 96), (47, 95)])
def test_the_overlay_is_h264_that_shows_the_object_on_time(tmp_path, shape):
    times = [5, 5.1, 5.15, 6]
    with OverlayWriter(tmp_path / "o.mp4") as writer:
        for t, frame in enumerate(squares(4, 2, shape)):
            writer.write(frame, estimate_of(square_mask(t, 0, shape)), times[t])
    with av.open(tmp_path / "o.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.height, codec.width) == ("h264", "yuv420p", 48, 96)
    shots = list(read_frames(tmp_path / "o.mp4").shots())
    assert [shot.time + 5 for shot in shots] == pytest.approx(times)
    np.testing.assert_allclose(
        shots[0].image[[11, 35, 22], [10, 10, 60]], [(251, 173, 159), (250, 220, 200), (20, 30, 40)], atol=14
    )


def test_the_overlay_keeps_the_first_frames_intensity_mapping(tmp_path):
    ramp = np.tile(np.linspace(500, 600, 96), (48, 1)).astype(np.uint16)
    Track([Estimate.lost((48, 96))] * 2).export(tmp_path, [ramp, ramp - 40])
    first, second = read_frames(tmp_path / "overlay.mp4")
    assert np.ptp(first) > 180
    assert first.mean() - second.mean() > 60


def test_the_overlay_shows_a_dark_8_bit_frame_as_it_is(tmp_path):
    dark = np.tile(np.linspace(0, 20, 96), (48, 1)).astype(np.uint8)
    Track([Estimate.lost((48, 96))]).export(tmp_path, [dark])
    np.testing.assert_allclose(next(read_frames(tmp_path / "overlay.mp4"))[:, :, 1], dark, atol=6)


def test_earlier_results_are_replaced_only_when_asked(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    track_of(5).export(tmp_path, outputs="masks,csv,mot")
    (tmp_path / "coco.json").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="earlier results"):
        track_of(2).export(tmp_path)
    assert contents(tmp_path) == before
    track_of(2).export(tmp_path, overwrite=True)
    names = ["00000.png", "00001.png", "coco.json", "gputrack.json", "notes.txt", "summary.csv", "track.csv"]
    assert sorted(path.name for path in contents(tmp_path)) == names
    assert json.loads((tmp_path / "gputrack.json").read_text())["finished"] is True


@pytest.mark.parametrize("name", ["masks/00001.png", "masks/drawn.png", "mot.txt"])
def test_other_peoples_files_are_never_replaced(tmp_path, name):
    track_of(2).export(tmp_path)
    Image.new("L", (4, 4)).save(tmp_path / name, "PNG")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="in the way"):
        track_of(2).export(tmp_path, outputs="masks,mot", overwrite=True)
    assert contents(tmp_path) == before
