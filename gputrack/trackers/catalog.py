"""Trackers by name."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gputrack.trackers.base import Tracker

TRACKERS = {
    "dgacm": ("dgacm", "DGACM"),
    "box": ("box_tracker", "BoxTracker"),
    "mivt": ("ivt", "MIVT"),
    "ivt": ("ivt", "IVT"),
}


def make_tracker(name: str, *, preset: str | None = None, **options: Any) -> "Tracker":
    """The tracker that the command line calls ``name``. ``options`` go to its class."""
    if name not in TRACKERS:
        raise ValueError(f"tracker must be one of {', '.join(TRACKERS)}, got {name!r}")
    if preset is not None:
        if name == "box":
            raise ValueError(f"the box tracker has no presets, got preset {preset!r}")
        options["preset"] = preset
    module, class_name = TRACKERS[name]
    return getattr(importlib.import_module(f"gputrack.trackers.{module}"), class_name)(**options)
