"""Writing the page's results as ``gputrack track`` writes them, with the marks that give them again."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gputrack.io import ResultWriter
from gputrack.io.claim import read_record
from gputrack.io.outputs import OUTPUTS, default_outputs
from gputrack.review.actions import Export
from gputrack.review.history import History
from gputrack.review.marks_file import MARKS_NAME, MarksFile
from gputrack.review.outcome import results_of
from gputrack.review.steps import Load

HAS_MARKS = "has_marks"
"""The note in a results folder's record that its marks file is the one that made it."""
_LABELS = {
    "masks": "Masks, a PNG for each frame",
    "labels": "Label stack for Fiji and napari",
    "csv": "Table of every frame",
    "summary": "Summary of each object",
    "doubts": "Table of doubts",
    "objects": "Picture of the first frame's objects",
    "images": "The frames as images",
    "coco": "COCO",
    "mot": "MOTChallenge",
    "yolo": "YOLO segmentation",
    "cvat": "CVAT video XML",
    "overlay": "Video with outlines",
    "plot": "Plots",
}


def output_choices(marks: MarksFile) -> list[dict[str, Any]]:
    defaults = default_outputs(marks.crowd is not None)
    return [{"name": name, "label": _LABELS.get(name, name), "isDefault": name in defaults} for name in OUTPUTS]


class Exporter:
    """Making one refuses whatever could not be written."""

    def __init__(self, folder: Path, request: Export, marks: MarksFile, history: History) -> None:
        self._folder, self._is_partial, self._history = folder, request.is_partial, history
        inputs = [marks.video, *(step.folder for step in marks.steps if isinstance(step, Load))]
        if any(Path(path).is_relative_to(folder.resolve()) for path in inputs):
            raise ValueError(f"{folder.name} holds what this review started from; choose another name")
        record = read_record(folder)
        if record and not request.overwrite:
            raise FileExistsError(f"{folder.name} holds earlier results; choose another name, or replace them")
        if os.path.lexists(folder / MARKS_NAME) and not record.get(HAS_MARKS):
            raise ValueError(f"{folder / MARKS_NAME} is in the way, and is not an export's; choose another name")
        footage = history.source.footage
        notes = {"job": {"video": marks.video, "marks": str(folder.resolve() / MARKS_NAME)}, HAS_MARKS: True}
        self._writer = ResultWriter(
            folder, request.outputs, overwrite=request.overwrite, source=footage, notes=notes, **marks.measuring()
        )
        self._writer.check(footage.origin, marks.frame_shape)

    def write(self, marks: MarksFile, on_frame: Callable[[int], None]) -> list[str]:
        """``on_frame`` may raise. Gives the names of the files, less those in folders."""
        try:
            with self._writer as writer:
                for result in results_of(
                    self._history.view, self._history.source, writer.uses_frames, self._is_partial
                ):
                    on_frame(result.number)
                    writer.write(result)
        finally:
            if self._writer.count:  # even a part must not lie beside an earlier export's marks
                marks.model_copy(update={"is_partial": self._is_partial}).write(self._folder / MARKS_NAME)
        names = [*(OUTPUTS[output].name for output in writer.outputs), MARKS_NAME]
        return [name for name in names if (self._folder / name).is_file()]
