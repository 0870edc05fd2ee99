"""How close a track is to the truth, as the DAVIS and OTB benchmarks and the DGACM paper define it."""

import math
from typing import Any

import cv2
import numpy as np

from gputrack.arrays import as_array
from gputrack.geometry import Region, overlap_area

SUCCESS_THRESHOLDS = np.linspace(0, 1, 21)
PRECISION_PIXELS = 20
BOUNDARY_TOLERANCE = 0.008
"""Of the frame's diagonal."""


def _as_masks(mask: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """Any non-zero value is the object, as in the DAVIS toolkit."""
    mask, truth = as_array(mask, "mask") != 0, as_array(truth, "truth") != 0
    if mask.shape != truth.shape:
        raise ValueError(f"mask has shape {mask.shape}; it must have the truth's shape {truth.shape}")
    return mask, truth


def jaccard(mask: Any, truth: Any) -> float:
    """J: the masks' intersection over their union, and 1 if both are empty."""
    mask, truth = _as_masks(mask, truth)
    union = np.count_nonzero(mask | truth)
    return float(np.count_nonzero(mask & truth) / union) if union else 1.0


def mistracked_pixel_rate(mask: Any, truth: Any) -> float:
    """MPR (DGACM, Eq. 23): wrong pixels over the true area. It is NaN where the truth is empty."""
    mask, truth = _as_masks(mask, truth)
    area = np.count_nonzero(truth)
    return float(np.count_nonzero(mask ^ truth) / area) if area else math.nan


def boundary_f(mask: Any, truth: Any) -> float:
    """F: the harmonic mean of the shares of each boundary that lie near the other."""
    mask, truth = _as_masks(mask, truth)
    radius = math.ceil(BOUNDARY_TOLERANCE * math.hypot(*mask.shape))
    near = Region.around(cv2.boundingRect((mask | truth).view(np.uint8)), mask.shape, 2).slices
    ours, theirs = _boundary(mask[near]), _boundary(truth[near])
    if not (ours.any() and theirs.any()):
        return float(ours.any() == theirs.any())
    precision, recall = _share_within(ours, theirs, radius), _share_within(theirs, ours, radius)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from their neighbour to the right, below, or both."""
    padded = np.pad(mask, (0, 1), "edge")
    return (mask ^ padded[:-1, 1:]) | (mask ^ padded[1:, :-1]) | (mask ^ padded[1:, 1:])


def _share_within(points: np.ndarray, others: np.ndarray, radius: int) -> float:
    distances = cv2.distanceTransform((~others).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return float(np.mean(distances[points] <= radius + 1e-3))


def box_overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Intersection over union of ``(..., 4)`` boxes; 0 where either is NaN."""
    common = overlap_area(boxes, truth)
    return np.nan_to_num(common / (boxes[..., 2:].prod(-1) + truth[..., 2:].prod(-1) - common)).clip(0, 1)


def centre_errors(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Pixels between the centres of ``(..., 4)`` boxes; NaN where either is NaN."""
    return np.linalg.norm(boxes[..., :2] - truth[..., :2] + (boxes[..., 2:] - truth[..., 2:]) / 2, axis=-1)


def success_curve(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of frames whose overlap exceeds each of ``SUCCESS_THRESHOLDS``, of those with the target in view."""
    return (box_overlaps(boxes, truth)[_in_view(truth), None] > SUCCESS_THRESHOLDS).mean(0)


def success_auc(boxes: np.ndarray, truth: np.ndarray) -> float:
    """The success curve's mean. No overlap exceeds 1, so a perfect track scores 20/21, as in OTB's toolkit."""
    return float(success_curve(boxes, truth).mean())


def precision(boxes: np.ndarray, truth: np.ndarray) -> float:
    """The share of frames, of those with the target in view, whose centre is within 20 pixels of the truth's."""
    return float(np.mean(centre_errors(boxes, truth)[_in_view(truth)] <= PRECISION_PIXELS))


def _in_view(truth: np.ndarray) -> np.ndarray:
    return ~np.isnan(truth).any(-1)
