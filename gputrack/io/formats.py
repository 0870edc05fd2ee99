"""The output formats. Each writer takes one frame's result at a time."""

import csv
import io
import json
import math
from array import array
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from gputrack.io.files import GrowingFile, naming, write_whole
from gputrack.io.mask_files import encode_mask
from gputrack.io.overlay import OverlayWriter, draw, to_rgb8
from gputrack.io.result import MaskGeometry, Result, measure
from gputrack.results.estimate import Estimate, Outline

_PICTURE_SIDE, _MOST_ZOOM = 1400, 4


class Settings(NamedTuple):
    pixel_size: float
    """The side of a pixel in the user's unit."""
    playback_fps: float | None
    """The overlay's frame rate, or None to keep the source's timing."""
    source_fps: float | None
    pixel_aspect: Fraction


class Writer:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        self.open()

    def open(self) -> None:
        raise NotImplementedError

    def write(self, result: Result) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


def mask_name(number: int, suffix: str = ".png") -> str:
    return f"{number:05d}{suffix}"


def as_text_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _cells(*values: float) -> str:
    return ",".join(map(_cell, values))


def _cell(value: float) -> str:
    if isinstance(value, int | np.integer):  # an id may have ten digits
        return str(int(value))
    return "" if math.isnan(value) else f"{value + 0.0:.9g}"


class MaskWriter(Writer):
    def open(self) -> None:
        self.path.mkdir(exist_ok=True)

    def write(self, result: Result) -> None:
        labels = np.zeros(result.frame_shape, np.min_scalar_type(max(result.estimates, default=0)))
        for id_, estimate in sorted(result.estimates.items(), reverse=True):
            if estimate.outline is not None:
                labels[estimate.outline.region.slices][estimate.outline.mask()] = id_
        suffix, content = encode_mask(labels)
        write_whole(self.path / mask_name(result.number, suffix), content)


class CsvWriter(Writer):
    COLUMNS = ("frame", "time", "id", "found", "score", "x", "y", "width", "height", *MaskGeometry._fields, "parent")

    def open(self) -> None:
        self._file = GrowingFile(self.path)
        self._file.append(",".join(self.COLUMNS) + "\n")
        self._parents: dict[int, int] = {}

    def write(self, result: Result) -> None:
        size, rows = self.settings.pixel_size, []
        if result.parents:  # those of objects that have ended are forgotten
            self._parents = {id_: parent for id_, parent in self._parents.items() if id_ in result.estimates}
            self._parents.update(result.parents)
        for id_, estimate in result.estimates.items():
            values = estimate.found, round(estimate.score, 4), *estimate.box * size, *measure(estimate, size)
            rows.append(_cells(result.number, result.time, id_, *values, self._parents.get(id_, math.nan)) + "\n")
        self._file.append("".join(rows))

    def close(self) -> None:
        self._file.close()


class DoubtWriter(Writer):
    """In the order in which they come to light, so that a run that is cut short keeps its doubts."""

    def open(self) -> None:
        self._file = GrowingFile(self.path)
        self._file.append("first,last,ids,severity,reason\n")

    def write(self, result: Result) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            (first, last, " ".join(map(str, ids)), _cell(round(severity, 2)), as_text_cell(reason))
            for first, last, ids, reason, severity in result.doubts
        )
        self._file.append(text.getvalue())

    def close(self) -> None:
        self._file.close()


class ObjectsWriter(Writer):
    """A picture of the first frame's objects, enlarged if it is small, so that their ids can be read."""

    def open(self) -> None:
        self._is_written = False

    def write(self, result: Result) -> None:
        if self._is_written or result.frame is None:
            return
        zoom = min(max(_PICTURE_SIDE // max(result.frame_shape), 1), _MOST_ZOOM)
        picture = cv2.resize(to_rgb8(result.frame), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        enlarged = {}
        for id_, estimate in result.estimates.items():
            if (outline := estimate.outline) is not None:
                coverage = outline.coverage().repeat(zoom, axis=0).repeat(zoom, axis=1)
                outline = Outline.from_coverage(coverage, zoom * outline.region.left, zoom * outline.region.top)
                enlarged[id_] = Estimate.from_outline(picture.shape[:2], outline, estimate.score)
        draw(picture, enlarged, thickness=1)
        write_whole(self.path, cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes())
        self._is_written = True


class MotWriter(Writer):
    """MOTChallenge text, which counts frames and pixels from 1."""

    def open(self) -> None:
        self._file = GrowingFile(self.path)

    def write(self, result: Result) -> None:
        rows = (
            _cells(result.number + 1, id_, *np.add(estimate.box, (1, 1, 0, 0)).round(2), round(estimate.score, 4))
            for id_, estimate in result.estimates.items()
            if estimate.found
        )
        self._file.append("".join(f"{row},-1,-1,-1\n" for row in rows))

    def close(self) -> None:
        self._file.close()


class CocoWriter(Writer):
    """Annotations are streamed. The list of images follows them, in space that is reserved as frames arrive."""

    def open(self) -> None:
        self._file, self._count, self._numbers = GrowingFile(self.path), 0, array("q")
        head = '{"info": {"description": "gputrack"}, "categories": [{"id": 1, "name": "object"}], "annotations": ['
        self._file.append(head, reserve=len(self._ending()))

    def _image(self, number: int) -> str:
        height, width = self._shape
        return json.dumps({"id": number, "file_name": mask_name(number), "height": height, "width": width})

    def _ending(self) -> str:
        return '\n], "images": [\n' + ",\n".join(map(self._image, self._numbers)) + "\n]}\n"

    def write(self, result: Result) -> None:
        self._shape, text, count = result.frame_shape, "", self._count
        for id_, estimate in result.estimates.items():
            if estimate.found:
                count += 1
                names = {"id": count, "image_id": result.number, "category_id": 1, "track_id": id_, "iscrowd": 0}
                text += ("\n" if count == 1 else ",\n") + json.dumps(names | _coco_shape(estimate))
        self._file.append(text, reserve=len(self._image(result.number)) + 2)
        self._count = count
        self._numbers.append(result.number)

    def close(self) -> None:
        self._file.close(self._ending())


def _coco_shape(estimate: Estimate) -> dict[str, Any]:
    assert estimate.outline is not None
    (height, width), region, mask = estimate.frame_shape, estimate.outline.region, estimate.outline.mask()
    # COCO's runs go down the frame's columns. Two edges at one place are a run that goes on in the next column.
    columns, rows = np.nonzero(np.diff(mask.T, axis=1, prepend=False, append=False))
    edges, repeats = np.unique((columns + region.left) * height + rows + region.top, return_counts=True)
    runs = np.diff(edges[(repeats == 1) & (edges < height * width)], prepend=0, append=height * width)
    runs[3:] -= runs[1:-2].copy()
    text = bytearray()
    for value in runs.tolist():  # signed, five bits to a character
        while not -16 <= value < 16:
            text.append(48 + 32 + (value & 31))
            value >>= 5
        text.append(48 + (value & 31))
    return {
        "bbox": estimate.box.round(2).tolist(),
        "area": int(np.count_nonzero(mask)),
        "score": round(float(estimate.score), 4),
        "segmentation": {"size": [height, width], "counts": text.decode()},
    }


class VideoWriter(Writer):
    def open(self) -> None:
        fps = self.settings.playback_fps or self.settings.source_fps or 30
        self._overlay = OverlayWriter(self.path, fps, pixel_aspect=self.settings.pixel_aspect)

    def write(self, result: Result) -> None:
        with naming(self.path):
            self._overlay.write(result.frame, result.estimates, math.nan if self.settings.playback_fps else result.time)

    def close(self) -> None:
        with naming(self.path):
            self._overlay.close()
