"""One polygon for a mask, as YOLO and CVAT need. Pixel (0, 0) covers 0 to 1."""

from collections.abc import Sequence

import cv2
import numpy as np

from gputrack.results.estimate import Outline

_LEAST_TOLERANCE = 0.4  # pixels
_TOLERANCE = 0.004  # of an object's size


def along_edges(outline: Outline) -> np.ndarray:
    """It encloses the mask's area, in few enough corners to be edited by hand."""
    tolerance = max(_LEAST_TOLERANCE, _TOLERANCE * outline.area() ** 0.5)
    rings = []
    for contour in outline.contours():
        ring = cv2.approxPolyDP(contour[:-1].astype(np.float32), tolerance, True)[:, 0]
        rings.append(ring if len(ring) >= 3 else contour[:-1])
    return _joined(rings) + 0.5


def through_centres(outline: Outline) -> np.ndarray:
    """For readers that, like Ultralytics, fill every pixel that the border touches."""
    mask, corner = outline.mask().view(np.uint8), (outline.region.left, outline.region.top)
    borders, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    polygon = _joined([border[:, 0] for border in borders]) + 0.5
    # A point or a line would be read as a box, or dropped.
    return polygon if len(polygon) >= 3 and np.ptp(polygon, axis=0).all() else along_edges(outline)


def _joined(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Pieces and holes are reached by bridges of no width, there and back between the nearest corners."""
    polygon, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        from scipy.spatial import KDTree

        distances, nearest = KDTree(polygon).query(ring)
        landing = int(distances.argmin())
        start, ring = nearest[landing], np.roll(ring, -landing, axis=0)
        polygon = np.concatenate([polygon[: start + 1], ring, ring[:1], polygon[start:]])
    return polygon.astype(float)
