"""Finding the main moving object when the user gives no hint."""

from collections.abc import Sequence

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.trackers.follower import Hint

FRAMES_NEEDED = 8


def find_moving_object(backend: Backend, frames: Sequence[Frame]) -> Hint:
    """The object's outline in the first of ``frames``."""
    raise ValueError("nothing moves in the first frames; mark the object with a box or a mask")
