"""A first mask from a box, by GrabCut (Rother, Kolmogorov and Blake, 2004) on a picture of bounded size."""

import math

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.results.estimate import Outline
from gputrack.trackers.parts.crop import host_planes

_WORKING_PIXELS = 20_000
_ITERATIONS = 3
_LEAST_FILL = 0.05  # a smaller share of the box means that GrabCut found nothing


def grab_cut(backend: Backend, frame: Frame, box: np.ndarray) -> Outline:
    """The object in ``box``, or the whole box where colour does not set an object apart."""
    region = Region.around(box, frame.shape, margin=0.2 * math.sqrt(box[2] * box[3]) + 4)
    zoom = min(1.0, math.sqrt(_WORKING_PIXELS / math.prod(region.shape)))
    shape = math.ceil(region.shape[0] * zoom), math.ceil(region.shape[1] * zoom)
    filled = Outline.from_box(box, frame.shape)
    inside = cv2.resize(filled.coverage(region), shape[::-1], interpolation=cv2.INTER_AREA) > 127
    if min(inside.sum(), (~inside).sum()) < 25:  # too few pixels for either mixture of five colours
        return filled

    labels = np.where(inside, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)  # its k-means draws from OpenCV's generator
    mixtures = np.zeros((1, 65)), np.zeros((1, 65))
    picture = np.dstack(list(host_planes(backend, frame, region, shape).clip(0, 255).round().astype(np.uint8)))
    cv2.grabCut(picture, labels, (0, 0, 0, 0), *mixtures, _ITERATIONS, cv2.GC_INIT_WITH_MASK)
    mask = labels == cv2.GC_PR_FGD
    coverage = np.minimum(cv2.resize(mask * np.uint8(255), region.shape[::-1]), filled.coverage(region))
    outline = Outline.from_coverage(coverage, region.left, region.top)
    return outline if outline and mask.sum() >= _LEAST_FILL * inside.sum() else filled
