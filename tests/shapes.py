"""Tracks with known geometry, for the tests of measurements and outputs."""

import csv

import numpy as np

from gputrack import Estimate, Track, Tracks
from gputrack.io import Result
from gputrack.results.estimate import Outline

SHAPE = (91, 203)


def estimate_of(mask):
    return Estimate.from_outline(mask.shape, Outline.from_coverage(mask), 0.5)


def disc(x, y, radius=8, shape=SHAPE):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(columns - x, rows - y) <= radius


def track_along(points, radius=8, times=None):
    """A disc at each ``(x, y)``. At NaN it is lost."""
    return Track((estimate_of(disc(x, y, radius)) for x, y in points), times=times)


def tracks_of(label_images, parents=None):
    """Each object is followed only in the frames that show it."""
    results = []
    for number, labels in enumerate(label_images):
        estimates = {id_: estimate_of(labels == id_) for id_ in np.unique(labels[labels > 0]).tolist()}
        results.append(Result(number, np.nan, labels.shape, estimates, parents=parents or {}))
    return Tracks.collect(results)


def awkward_labels():
    """A ring, two pieces, a line and one pixel. The ring is missing from frame 2, and the pixel from the last two."""
    frames = np.zeros((5, *SHAPE), np.uint16)
    for time, labels in enumerate(frames):
        labels[disc(40 + 3 * time, 40, 25) & ~disc(42 + 3 * time, 40, 11)] = 3 * (time != 2)
        labels[disc(120, 25 + time, 18) | disc(195, 85, 14)] = 7
        labels[80, 90:130] = 8
        labels[0, 0] = 300 * (time < 3)
    return frames


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
