"""The ``yolo`` output: a segmentation data set in Ultralytics' layout."""

import json
from pathlib import Path

from gputrack.io.measurer import Measured
from gputrack.io.polygons import through_centres
from gputrack.io.writer import Writer

YOLO_IMAGES = "images/train"


class YoloWriter(Writer):
    def open(self) -> None:
        self._described = 0

    def write(self, frame: Measured) -> None:
        result, classes, lines = frame.result, self.measurer.classes, []
        for id_, estimate in result.estimates.items():
            if estimate.outline is not None:
                corners = (through_centres(estimate.outline) / result.frame_shape[::-1]).clip(0, 1)
                numbers = " ".join(f"{value:.6f}" for value in corners.ravel().tolist())
                lines.append(f"{classes.index_of(id_)} {numbers}\n")
        if len(classes.names) > self._described:
            self._describe(classes.names)
        name = Path(self.settings.image_name(result.number)).with_suffix(".txt")
        self.settings.ledger.write(self.path / "labels" / "train" / name, "".join(lines).encode())

    def _describe(self, names: list[str]) -> None:
        # A JSON string is a YAML string too, so a class named "no" or "1: a" stays text.
        listed = [f"  {index}: {json.dumps(name, ensure_ascii=False)}" for index, name in enumerate(names)]
        lines = [f"train: {YOLO_IMAGES}", f"val: {YOLO_IMAGES}  # put other footage here", "names:", *listed, ""]
        self.settings.ledger.write(self.path / "data.yaml", "\n".join(lines).encode())
        self._described = len(names)
