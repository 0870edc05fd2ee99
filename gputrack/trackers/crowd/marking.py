"""Making the user's marks pieces of their own."""

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.geometry import Region, overlap_area
from gputrack.session.marks import Mark, Marks
from gputrack.trackers.crowd.finder import PieceFinder
from gputrack.trackers.crowd.outlines import encode
from gputrack.trackers.crowd.pieces import Pieces

SAME_BOX = 0.45
"""The overlap of boxes at which a piece is the object that was marked."""


def boxes_of(pieces: Pieces) -> np.ndarray:
    regions = encode(pieces.runs, pieces.starts).regions
    return np.hstack([regions[:, :2], regions[:, 2:] - regions[:, :2]])


def box_overlaps(boxes: np.ndarray, pieces: Pieces) -> np.ndarray:
    """The intersection over union of each box with each piece's."""
    own = boxes_of(pieces)
    common = overlap_area(boxes[:, None], own)
    return common / (boxes[:, 2:].prod(axis=1)[:, None] + own[:, 2:].prod(axis=1) - common)


def ellipse_in(region: Region, scale: float = 1.0) -> np.ndarray:
    height, width = region.shape
    rows, columns = np.ogrid[:height, :width]
    inside = np.hypot((columns + 0.5) / width - 0.5, (rows + 0.5) / height - 0.5) <= scale / 2
    inside[height // 2, width // 2] = True
    return inside


def _pixels_of(mark: Mark, pieces: Pieces, labels: np.ndarray) -> tuple[Region, np.ndarray]:
    """A mask as it is. For a box, the piece that fits it, or else the foreground in it, or else its ellipse."""
    if mark.outline is not None:
        return mark.outline.region, mark.outline.mask()
    overlaps, region = box_overlaps(mark.box[None], pieces)[0], Region.around(mark.box, labels.shape)
    if overlaps.max(initial=0) >= SAME_BOX:
        whole = labels == overlaps.argmax() + 1
        region = Region.around(cv2.boundingRect(whole.view(np.uint8)), labels.shape)
        return region, whole[region.slices]
    inside = (labels[region.slices] > 0) & (labels[region.slices] <= len(overlaps))
    return region, inside if inside.mean() > 0.1 else ellipse_in(region)


def with_marks(pieces: Pieces, marks: Marks, finder: PieceFinder, frame: Frame) -> tuple[Pieces, dict[int, int]]:
    """The pieces with each mark cut out as one of the last, and the piece of each marked id."""
    labels = pieces.picture(frame.shape)
    values = {id_: len(pieces.table) + 1 + index for index, id_ in enumerate(marks)}
    for id_, mark in marks.items():
        region, inside = _pixels_of(mark, pieces, labels)
        labels[region.slices][inside] = values[id_]
    if covered := [id_ for id_, value in values.items() if value not in labels]:
        raise ValueError(f"the mark of object {covered[0]} lies wholly under other marks")
    pieces = finder.redrawn(labels, frame)
    return pieces, dict(zip(marks, range(len(pieces.table) - len(marks), len(pieces.table)), strict=True))
