import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile
import yaml
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from gputrack import Estimate, Track, read_frames
from gputrack.io import ResultWriter
from gputrack.io.claim import has_all_outputs, read_record
from tests.shapes import SHAPE, awkward_labels, tracks_of

LABELS = awkward_labels()
CLASSES = {3: 'no: "é" <&>', 8: "1"}


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "a&b").mkdir()
    for number, labels in enumerate(LABELS, 1):
        cv2.imwrite(str(tmp_path / "a&b" / f"img_{number:04}.jpg"), np.uint8(labels > 0) * 200)
    return tmp_path / "a&b"


def test_labels_are_a_calibrated_imagej_stack(tmp_path):
    tracks_of(LABELS).export(tmp_path, outputs="labels", pixel_size=0.65, unit="µm", fps=0.2)
    with tifffile.TiffFile(tmp_path / "labels.tif") as file:
        assert (file.series[0].kind, file.series[0].axes) == ("imagej", "TYX")
        np.testing.assert_array_equal(file.asarray(), LABELS, strict=True)
        assert (file.imagej_metadata["unit"], file.imagej_metadata["finterval"]) == ("um", 5)
        assert file.pages.first.resolution == pytest.approx((1 / 0.65, 1 / 0.65))


def test_labels_are_on_disk_as_they_come_and_widen_for_a_large_id(tmp_path):
    labels = LABELS.astype(np.uint32)
    labels[3:][labels[3:] == 8] = 70_000
    with ResultWriter(tmp_path, "labels") as writer:
        for result in tracks_of(labels).results():
            writer._write(result._replace(estimates={id_: e for id_, e in result.estimates.items() if e.found}))
            so_far = tifffile.imread(tmp_path / "labels.tif").reshape(-1, *SHAPE)
            np.testing.assert_array_equal(so_far, labels[: result.number + 1])
            assert so_far.itemsize == (2 if result.number < 3 else 4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gputrack.json", "labels.tif"]


def test_yolo_polygons_fill_the_masks(tmp_path, photos):
    tracks_of(LABELS).export(tmp_path / "out", photos, outputs="yolo,images", classes=CLASSES)
    root = tmp_path / "out/yolo"
    data = yaml.safe_load((root / "data.yaml").read_text("utf-8"))
    assert data["names"] == {0: CLASSES[3], 1: "1", 2: "object"}
    assert cv2.imread(str(root / data["train"] / "img_0002.png")).shape[:2] == SHAPE
    lines = [line.split() for line in (root / "labels/train/img_0002.txt").read_text().splitlines()]
    assert [line[0] for line in lines] == ["0", "2", "1", "2"]
    for (_, *numbers), id_, least in zip(lines, (3, 7, 8, 300), (0.98, 0.94, 0.45, 0.25), strict=True):
        corners = np.float64(numbers).reshape(-1, 2)
        assert len(corners) >= 3 and corners.min() >= 0 and corners.max() <= 1
        filled = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [np.int32(corners * SHAPE[::-1])], 1) > 0
        assert (filled >= (LABELS[1] == id_)).all() and (LABELS[1] == id_).sum() / filled.sum() >= least
    assert not (tmp_path / "out/images").exists()


def test_cvat_tracks_end_and_pause(tmp_path, photos):
    tracks_of(LABELS).export(tmp_path / "out", photos, outputs="cvat", classes=CLASSES)
    root = ElementTree.parse(tmp_path / "out/cvat/annotations.xml").getroot()
    assert [name.text for name in root.findall("meta/task/labels/label/name")] == [CLASSES[3], "1", "object"]
    assert (root.findtext("meta/source"), root.findtext("meta/task/size")) == ("a&b", "5")
    tracks = {int(track.get("id")): track for track in root.findall("track")}
    states = {
        id_: " ".join(each.get("frame") + "+-"[int(each.get("outside"))] for each in tracks[id_]) for id_ in tracks
    }
    assert (states[3], states[7], states[300]) == ("0+ 1+ 2- 3+ 4+", "0+ 1+ 2+ 3+ 4+", "0+ 1+ 2+ 3-")
    assert tracks[3].get("label") == CLASSES[3]
    for id_ in (3, 7):
        points = [float(value) for value in tracks[id_][1].get("points").replace(";", ",").split(",")]
        (drawn,), true = coco_mask.frPyObjects([points], *SHAPE), np.asfortranarray(LABELS[1] == id_)
        assert coco_mask.iou([drawn], [coco_mask.encode(true)], [0]) > 0.95


@pytest.mark.parametrize(("outputs", "first"), [("cvat", "2"), ("cvat,images", "0")])
def test_cvat_has_a_box_trackers_boxes_in_its_tasks_frames(tmp_path, photos, outputs, first):
    Track([Estimate.from_box(SHAPE, (4.25, 6, 12, 10), 1)] * 2, [2, 3]).export(
        tmp_path / "out", photos, outputs=outputs
    )
    box = ElementTree.parse(tmp_path / "out/cvat/annotations.xml").find("track/box")
    assert [box.get(name) for name in ("frame", "xtl", "ytl", "xbr", "ybr")] == [
        first,
        "4.25",
        "6.00",
        "16.25",
        "16.00",
    ]
    if "images" in outputs:
        image = cv2.imread(str(tmp_path / "out/cvat/images/frame_000000.png"), cv2.IMREAD_GRAYSCALE)
        np.testing.assert_array_equal(image, read_frames(photos).shot(2).image)


@pytest.mark.parametrize("is_folder", [True, False])
def test_coco_names_the_images_that_are_written(tmp_path, photos, is_folder):
    frames = photos if is_folder else np.uint8(LABELS)
    tracks_of(LABELS).export(tmp_path / "out", frames, outputs="coco,images", classes=CLASSES)
    coco = COCO(tmp_path / "out/coco.json")
    names = [image["file_name"] for image in coco.imgs.values()]
    assert names[0] == ("img_0001.jpg" if is_folder else "00000.png")
    assert names == sorted(path.name for path in (tmp_path / "out/images").iterdir())
    assert (tmp_path / "out/annotations/instances_default.json").read_text() == (tmp_path / "out/coco.json").read_text()
    classes = {each["attributes"]["track_id"]: coco.cats[each["category_id"]]["name"] for each in coco.anns.values()}
    assert classes == {7: "object", 300: "object", **CLASSES}


def test_replacing_a_data_set_removes_only_what_gputrack_wrote(tmp_path, photos):
    out, tracks, outputs = tmp_path / "out", tracks_of(LABELS), "yolo,cvat,coco,images"
    tracks.export(out, photos, outputs=outputs)
    (out / "yolo/labels/train.cache").touch()
    tracks[3][:2].export(out, photos, outputs=outputs, overwrite=True)
    for folder in ("images", "yolo/images/train", "yolo/labels/train", "cvat/images"):
        assert len(list((out / folder).iterdir())) == 2
    assert has_all_outputs(out, read_record(out))
    (out / "cvat/images/frame_000001.png").unlink()
    assert not has_all_outputs(out, read_record(out))

    mine = out / "yolo/labels/train/mine.txt"
    mine.touch()
    with pytest.raises(FileExistsError, match=r"mine\.txt is in the way"):
        tracks.export(out, photos, outputs=outputs, overwrite=True)
    tracks.export(out, outputs="mot", overwrite=True)
    assert {path.name for path in out.rglob("*.*")} == {"mine.txt", "train.cache", "mot.txt", "gputrack.json"}
    assert json.loads((out / "gputrack.json").read_text())["version"] == 2
