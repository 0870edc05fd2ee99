"""The ``coco`` output."""

import json
import shutil
from array import array
from typing import Any

import numpy as np

from gputrack.io.files import naming
from gputrack.io.measurer import Measured
from gputrack.io.writer import TextWriter
from gputrack.results.estimate import Estimate

DATA_SET_COPY = "annotations/instances_default.json"
"""Where Datumaro and CVAT look for the file, in a folder that has the images too."""
_LATE_CATEGORY = 50  # bytes for "object", which may join the named classes


class CocoWriter(TextWriter):
    """Annotations are streamed. The list of images follows them, in space that is reserved as frames arrive."""

    def open(self) -> None:
        super().open()
        self._count, self._numbers = 0, array("q")
        head = '{"info": {"description": "gputrack"}, "licenses": [], "annotations": ['
        self.file.append(head, reserve=len(self._ending()) + _LATE_CATEGORY)

    def _image(self, number: int) -> str:
        height, width = self.measurer.frame_shape
        return json.dumps(
            {"id": number, "file_name": self.settings.image_name(number), "height": height, "width": width}
        )

    def _ending(self) -> str:
        categories = [{"id": id_, "name": name} for id_, name in enumerate(self.measurer.classes.names, 1)]
        images = ",\n".join(map(self._image, self._numbers))
        return f'\n], "categories": {json.dumps(categories)}, "images": [\n{images}\n]}}\n'

    def write(self, frame: Measured) -> None:
        result, text, count = frame.result, "", self._count
        for id_, estimate in result.estimates.items():
            if estimate.found:
                count += 1
                category = self.measurer.classes.index_of(id_) + 1
                names = {"id": count, "image_id": result.number, "category_id": category, "track_id": id_, "iscrowd": 0}
                attributes = {"attributes": {"track_id": id_}}  # Datumaro and CVAT look for it here
                text += ("\n" if count == 1 else ",\n") + json.dumps(names | attributes | _coco_shape(estimate))
        self.file.append(text, reserve=len(self._image(result.number)) + 2)
        self._count = count
        self._numbers.append(result.number)

    def close(self) -> None:
        self.file.close(self._ending())
        if "images" in self.settings.outputs:
            copy = self.path.parent / DATA_SET_COPY
            with naming(copy):
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(self.path, copy)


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
