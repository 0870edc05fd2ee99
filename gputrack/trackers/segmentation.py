"""One object in one image, by a classic active contour."""

from itertools import islice
from typing import Any

import numpy as np

from gputrack.arrays import as_count
from gputrack.backends import Device, select
from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Box, Region
from gputrack.results.estimate import Outline
from gputrack.session.marks import Mark
from gputrack.trackers.parts.contours import CONTOUR_MODELS, STEPS_PER_ROUND, ContourModel, evolve_contour
from gputrack.trackers.parts.crop import Crop

_RIM = 4
_ROUNDS_PER_CHECK = 4
_SETTLED = 0.001  # the share of the mask that may still change between checks


def segment(
    image: Any,
    box: Box | None = None,
    mask: Any = None,
    *,
    model: ContourModel = "drlse",
    iterations: int = 4000,
    device: Device = "auto",
    intensity_range: tuple[float, float] | None = None,
    channels: Channels = None,
) -> np.ndarray:
    """Evolve a contour from ``box`` or ``mask`` until it settles, or for ``iterations`` steps. Returns a bool mask.

    ``"drlse"`` and ``"gac"`` shrink onto the first strong edges, so start them outside the object.
    ``"chan-vese"`` grows or shrinks to part two mean brightnesses, and needs no sharp edge.
    """
    if model not in CONTOUR_MODELS:
        raise ValueError(f"model must be one of {CONTOUR_MODELS}, got {model!r}")
    rounds, backend = -(-as_count(iterations, "iterations", 1) // STEPS_PER_ROUND), select(device)
    frame = FrameChecker(as_intensity_range(intensity_range), channels, backend.on_gpu)(image)
    mark = Mark.checked(box, mask).within(frame.shape)
    region = frame.region if model == "chan-vese" else Region.around(mark.box, frame.shape, margin=16)
    grey = backend.empty(region.shape)
    backend.edges.luminance(Crop(backend, frame).load(frame, region), frame.gain, frame.offset, grey)
    start = (mark.outline or Outline.from_box(mark.box, frame.shape)).mask(region)
    if start.all():  # there would be no contour to move
        start[:_RIM] = start[-_RIM:] = start[:, :_RIM] = start[:, -_RIM:] = False

    checked = start
    for count, phi in enumerate(islice(evolve_contour(model, backend, backend.download(grey), start), rounds), 1):
        if count % _ROUNDS_PER_CHECK == 0:
            before, checked = checked, phi < 0
            if np.count_nonzero(before != checked) <= _SETTLED * np.count_nonzero(checked):
                break
    result = np.zeros(frame.shape, bool)
    result[region.slices] = phi < 0
    return result
