"""Frames for an engine to study before it tracks."""

from contextlib import suppress

import numpy as np

from gputrack.frame import Frame, FrameChecker
from gputrack.io.footage import Footage

SAMPLES = 17
LOOK_AHEAD = 3 * (SAMPLES - 1) + 1
"""Frames that are read before the first result, from a source that can be read only once."""


def spread_samples(footage: Footage, check: FrameChecker) -> list[Frame]:
    """Frames from all through footage that states its length. Damage is passed over: tracking will report it."""
    stop = min(footage.stop or np.inf, footage.stated_length or 0)
    numbers = np.unique(np.linspace(footage.first, max(stop - 1, footage.first), SAMPLES).astype(int)).tolist()
    samples = []
    with suppress(OSError, ValueError):
        for image in footage.glimpses(numbers):
            with suppress(ValueError):
                samples.append(check(image).copy())
    return samples
