"""Where frames came from, in plain data that tracks can keep."""

from pathlib import Path
from typing import NamedTuple

from gputrack.frame import Channels
from gputrack.results.units import Scale


class Origin(NamedTuple):
    path: Path | None = None
    """With ``channels`` and ``series``, what ``read_frames`` was given. None for arrays and cameras."""
    channels: Channels = None
    series: int | None = None
    scale: Scale = Scale()
    """The pixel size that the source states."""
    modified: int | None = None
    """When ``path`` was last changed, as the tracks were made."""

    def _modified_now(self) -> int | None:
        return self.path.stat().st_mtime_ns if self.path and self.path.exists() else None

    def stamped(self) -> "Origin":
        return self if self.modified else self._replace(modified=self._modified_now())

    @property
    def is_unchanged(self) -> bool:
        return self.modified is not None and self.modified == self._modified_now()
