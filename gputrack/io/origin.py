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
