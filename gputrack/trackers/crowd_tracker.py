"""Every animal, cell or particle before a fixed camera."""

from typing import Any

from gputrack.arrays import as_count
from gputrack.session.engine import FindingEngine
from gputrack.session.session import Session
from gputrack.trackers.base import Tracker
from gputrack.trackers.crowd.arena import Arena
from gputrack.trackers.multi import MultiTracker


class _CrowdAlgorithm(Tracker):
    def __init__(self, count: int | None, divisions: bool, arena: Any, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(divisions, bool):
            raise TypeError(f"divisions must be True or False, got {divisions!r}")
        if divisions and count is not None:
            raise ValueError("count fixes the number of objects, and divisions change it; give only one of them")
        self.count = None if count is None else as_count(count, "count", 1)
        self.divisions = divisions
        self.arena = None if arena is None else Arena.checked(arena)
        self.latest: FindingEngine | None = None

    def engine(self) -> FindingEngine:
        from gputrack.trackers.crowd.engine import Crowd  # SciPy and Numba are slow to load

        self.latest = Crowd(self.backend, self.count, self.divisions, self.arena, self.seed)
        return self.latest

    def run(self, *arguments: Any, **options: Any) -> Any:
        run = super().run(*arguments, **options)
        if self.divisions and run.plan.start > run.footage.first:
            raise ValueError("divisions can only be followed forwards; mark the examples in the first frame to track")
        return run


class CrowdTracker(MultiTracker):
    """Finds and follows every object of a kind. It works out their contrast and size by itself.

    It has ``MultiTracker``'s methods. Marks on the first frame are examples: they keep their ids, and the others like
    them are found. Later marks are corrections. With nothing to find, or a moving camera, ``track`` and ``stream``
    raise ``ValueError``, and ``update`` gives no objects.

    Args:
        count: For a closed arena: there are exactly this many ids, from the first frame to the last.
        divisions: A parent's track ends, and two children's start; see ``Tracks.parents``.
        arena: Where objects may be: a mask or its path, a box, a circle ``(x, y, radius)``, a polygon's ``(K, 2)``
            corners, or a dict of those.
        options: ``device``, ``seed``, ``intensity_range`` and ``channels``, as for every tracker.
    """

    tracker: _CrowdAlgorithm

    def __init__(self, *, count: int | None = None, divisions: bool = False, arena: Any = None, **options: Any) -> None:
        super().__init__(_CrowdAlgorithm(count, divisions, arena, **options))

    @property
    def device(self) -> str:
        return self.tracker.device

    @property
    def summary(self) -> str:
        """What it decided to look for in the latest video, or why it finds nothing, in words."""
        return "no frame has been seen" if self.tracker.latest is None else self.tracker.latest.summary

    def session(self) -> Session:
        """A new live pass over a video."""
        return self.tracker.session()
