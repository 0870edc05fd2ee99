"""The outputs by name."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gputrack.io.coco import DATA_SET_COPY, CocoWriter
from gputrack.io.cvat import CvatWriter
from gputrack.io.frame_images import ImagesWriter, has_own_folder
from gputrack.io.label_stack import LabelStackWriter
from gputrack.io.picture_writers import MaskWriter, ObjectsWriter, VideoWriter
from gputrack.io.plot import PlotWriter, require_matplotlib
from gputrack.io.tables import DoubtWriter, MotWriter, SummaryWriter, TrackWriter
from gputrack.io.writer import Writer
from gputrack.io.yolo import YoloWriter


class Output(NamedTuple):
    name: str
    """Of its file or folder."""
    writer: type[Writer]


# In the order of writing, so that a frame in the CSV always has its mask.
OUTPUTS = {
    "masks": Output("masks", MaskWriter),
    "labels": Output("labels.tif", LabelStackWriter),
    "csv": Output("track.csv", TrackWriter),
    "summary": Output("summary.csv", SummaryWriter),
    "doubts": Output("doubts.csv", DoubtWriter),
    "objects": Output("objects.png", ObjectsWriter),
    "images": Output("images", ImagesWriter),
    "coco": Output("coco.json", CocoWriter),
    "mot": Output("mot.txt", MotWriter),
    "yolo": Output("yolo", YoloWriter),
    "cvat": Output("cvat", CvatWriter),
    "overlay": Output("overlay.mp4", VideoWriter),
    "plot": Output("summary.png", PlotWriter),
}
DEFAULT_OUTPUTS = ("masks", "csv", "summary", "overlay")


def default_outputs(is_crowd: bool) -> list[str]:
    return [*DEFAULT_OUTPUTS, *(("doubts", "objects") if is_crowd else ())]


def as_outputs(outputs: str | Iterable[str]) -> list[str]:
    """Checked, and in the order of writing."""
    wanted = outputs.replace(",", " ").lower().split() if isinstance(outputs, str) else list(outputs)
    if not wanted or not set(wanted) <= set(OUTPUTS):
        raise ValueError(f"outputs must be some of {', '.join(OUTPUTS)}, got {outputs!r}")
    if "plot" in wanted:
        require_matplotlib("the plot")
    return [output for output in OUTPUTS if output in wanted]


def paths_of(outputs: list[str], folder: Path) -> dict[str, Path]:
    """The files and folders that these outputs make, each by the name of what it holds."""
    paths = {output: folder / OUTPUTS[output].name for output in OUTPUTS if output in outputs}
    if "images" in outputs and not has_own_folder(outputs):
        del paths["images"]
    if "images" in outputs and "coco" in outputs:
        paths["copy of coco"] = folder / DATA_SET_COPY
    return paths
