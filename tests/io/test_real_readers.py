"""Other programs' own readers. They are too large for CI, so each test is skipped where its program is missing."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from gputrack import read_frames
from tests.shapes import SHAPE, awkward_labels, tracks_of

pytestmark = pytest.mark.filterwarnings("ignore")  # theirs

LABELS, NAME = awkward_labels(), 'no: "é" <&>'
IMAGEJ = Path(os.environ.get("IMAGEJ_JAR", "/usr/share/java/ij.jar"))
DESCRIBE = """
class Describe {
    public static void main(String[] arguments) {
        var image = new ij.io.Opener().openImage(arguments[0]);
        var scale = image.getCalibration();
        System.out.println(image.getNFrames() + " " + image.getNSlices() + " " + scale.getUnit().equals("\\u00b5m")
            + " " + (float) scale.pixelWidth + " " + scale.frameInterval + " " + scale.getTimeUnit()
            + " " + image.getStack().getProcessor(3).getf(0, 0) + " " + image.getStack().getProcessor(4).getf(0, 0));
    }
}"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    photos, out = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("out")
    for number, labels in enumerate(LABELS, 1):
        cv2.imwrite(str(photos / f"img_{number:04}.jpg"), np.uint8(labels > 0) * 200)
    options = {"classes": {3: NAME}, "pixel_size": 0.65, "unit": "um", "fps": 0.2}
    tracks_of(LABELS).export(out, read_frames(photos), outputs="labels,coco,yolo,cvat,images", **options)
    return out


def overlap(mask, other):
    return (mask & other).sum() / (mask | other).sum()


@pytest.mark.parametrize(("path", "kind"), [(".", "coco_instances"), ("cvat", "cvat")])
def test_datumaro(out, path, kind):
    dataset = pytest.importorskip("datumaro").Dataset.import_from(str(out / path), kind)
    names, items = dataset.categories()[pytest.importorskip("datumaro").AnnotationType.label], list(dataset)
    assert len(items) == len(LABELS)
    for item, labels in zip(sorted(items, key=lambda item: item.id), LABELS, strict=True):
        assert item.media.data.shape[:2] == SHAPE
        shapes = [each for each in item.annotations if not each.attributes.get("outside")]
        assert {each.attributes["track_id"] for each in shapes} == set(labels[labels > 0].tolist())
        assert {each.attributes["track_id"] for each in shapes if names[each.label].name == NAME} == {3} & set(
            labels.flat
        )
        for shape in (each for each in shapes if each.type.name == "mask"):
            np.testing.assert_array_equal(shape.image, labels == shape.attributes["track_id"])


def test_ultralytics(out, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    data_tools = pytest.importorskip("ultralytics.data.utils")
    from ultralytics.data import YOLODataset

    monkeypatch.setattr(data_tools, "check_font", lambda _: None)  # it would download one
    data = data_tools.check_det_dataset(str(out / "yolo/data.yaml"), autodownload=False)
    assert data["names"] == {0: NAME, 1: "object"}
    dataset = YOLODataset(data["train"], data=data, task="segment", augment=False)
    assert [len(each["segments"]) for each in dataset.labels] == [4, 4, 3, 3, 3]
    ring = dataset.labels[1]["segments"][0] * SHAPE[::-1]
    assert overlap(data_tools.polygon2mask(SHAPE, [ring.ravel()]) > 0, LABELS[1] == 3) > 0.98
    assert dataset[1]["masks"].max() > 0


def test_napari(out, request, tmp_path, monkeypatch):
    viewer = pytest.importorskip("napari.components").ViewerModel()
    pytest.importorskip("npe2").PluginManager.instance().discover()  # as its window does
    (layer,) = viewer.open(out / "labels.tif", layer_type="labels", plugin="napari")
    np.testing.assert_array_equal(layer.data, LABELS)

    page = (request.config.rootpath / "docs/measurements.md").read_text("utf-8")
    monkeypatch.setattr("napari.Viewer", lambda: viewer)  # the same layers, with no window
    names = {"tracks": tracks_of(LABELS, {8: 300}), "frames": np.uint8(LABELS)}
    exec(re.search(r"```py\n(.*?)```", page, re.S)[1], names)
    labels, tracks = viewer.layers[-2:]
    np.testing.assert_array_equal(labels.data, LABELS)
    assert tracks.graph == {8: [300]} and tracks.data[tracks.data[:, 0] == 8][0].tolist() == [8, 0, 80, 109.5]


@pytest.mark.skipif(not (IMAGEJ.exists() and shutil.which("javac")), reason="needs a JDK, and ImageJ at IMAGEJ_JAR")
def test_imagej(out, tmp_path):
    (tmp_path / "Describe.java").write_text(DESCRIBE)
    command = ["java", "-Djava.awt.headless=true", "-cp", IMAGEJ, tmp_path / "Describe.java", out / "labels.tif"]
    assert subprocess.check_output(command, text=True).split() == [
        "5",
        "1",
        "true",
        "0.65",
        "5.0",
        "sec",
        "300.0",
        "0.0",
    ]
