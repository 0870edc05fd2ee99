"""Generated input for the benchmarks."""

from functools import cache

import cv2
import numpy as np
import pytest

from gputrack.evaluation.generated import moving_clip

FRAME_SHAPES = {"240p": (240, 320), "480p": (480, 854), "4K": (2160, 3840)}
each_frame_size = pytest.mark.parametrize("size", FRAME_SHAPES)


@cache
def scene(size):
    """Two frames and the first mask."""
    clip = moving_clip(2, FRAME_SHAPES[size], pan=2)
    return clip.frames[0], clip.frames[1], clip.masks[0]


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def corners(count, shape, side, layout):
    """The top left corners of squares inside a frame: a particle cloud, or strewn everywhere."""
    rng, room = np.random.default_rng(0), np.subtract(shape[::-1], side)
    points = rng.normal(room / 2, side / 6, (count, 2)) if layout == "clustered" else rng.uniform(0, room, (count, 2))
    return points.clip(0, room).astype(int)
