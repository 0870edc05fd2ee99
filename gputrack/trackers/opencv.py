"""A stand-in for ``cv2.Tracker``."""

from typing import Any

from gputrack.frame import as_pixels
from gputrack.geometry import Box
from gputrack.results.estimate import Estimate
from gputrack.trackers.base import Tracker
from gputrack.trackers.catalog import make_tracker


class OpenCVTracker:
    """``init`` and ``update`` as OpenCV's trackers have them: BGR frames in, whole-pixel boxes out.

    Args:
        tracker: The tracker to run. By default, ``BoxTracker(**options)``.

    Attributes:
        estimate: The last frame's full result, with its mask and score.
    """

    def __init__(self, tracker: Tracker | None = None, **options: Any) -> None:
        if tracker is not None and (options or not isinstance(tracker, Tracker)):
            raise TypeError(f"give a tracker, such as DGACM(seed=1), or else BoxTracker's options; got {tracker!r}")
        self.tracker = make_tracker("box", **options) if tracker is None else tracker
        self.estimate: Estimate | None = None

    def init(self, image: Any, boundingBox: Box) -> None:
        self.estimate = self.tracker.init(_as_rgb(image), box=boundingBox)

    def update(self, image: Any) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the object was found, and its box: all zeros if it was not."""
        self.estimate = self.tracker.update(_as_rgb(image))
        if not self.estimate.found:
            return False, (0, 0, 0, 0)
        x, y, w, h = (round(value) for value in self.estimate.box.tolist())
        return True, (x, y, max(w, 1), max(h, 1))


def _as_rgb(image: Any) -> Any:
    if image is None:
        raise ValueError("image is None, which is what OpenCV gives for a frame that it could not read")
    return as_pixels(image, "image", keep_on_gpu=True)[:, :, ::-1]
