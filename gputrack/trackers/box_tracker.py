"""The recommended box tracker."""

from gputrack.session.engine import Engine
from gputrack.trackers.base import Tracker
from gputrack.trackers.box.follower import BoxFollower
from gputrack.trackers.parts.follower import Followers


class BoxTracker(Tracker):
    """Follows a box through changes of position, size, angle and look. It takes the options of ``Tracker``."""

    def engine(self) -> Engine:
        return Followers(BoxFollower, self.backend, self.seed)
