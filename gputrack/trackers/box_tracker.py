"""The recommended box tracker."""

from gputrack.session.engine import Engine
from gputrack.trackers.base import Tracker


class BoxTracker(Tracker):
    """Follows a box through changes of position, size, angle and look. It takes the options of ``Tracker``."""

    def engine(self) -> Engine:
        from gputrack.trackers.box.engine import BoxEngine  # it imports Numba, which is slow to load

        return BoxEngine(self.backend, self.seed)
