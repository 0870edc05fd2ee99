"""The mask tracker."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

from gputrack.backends import Device
from gputrack.frame import Channels
from gputrack.session.engine import Engine
from gputrack.trackers.base import Tracker
from gputrack.trackers.paper.follower import PaperFollower
from gputrack.trackers.paper.options import PAPER_PRESETS, PaperOptions
from gputrack.trackers.parts.follower import Followers

PRESETS = ("default", *PAPER_PRESETS)


class DGACM(Tracker):
    """Follows an object's outline: locate it, score pixels with an online SVM, fit a contour, and learn.

    Args:
        preset: ``"default"`` is the accurate one. ``"paper"`` is the published algorithm, and ``"static"``,
            ``"no-morphology"``, ``"drlse"``, ``"gac"`` and ``"chan-vese"`` are the methods that the paper compares.
        options: Fields of ``PaperOptions``, for any preset but the default.

    The other arguments are those of every ``Tracker``.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        device: Device = "auto",
        seed: int = 0,
        intensity_range: tuple[float, float] | None = None,
        channels: Channels = None,
        **options: Any,
    ) -> None:
        super().__init__(device=device, seed=seed, intensity_range=intensity_range, channels=channels)
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {PRESETS}, got {preset!r}")
        known = [field.name for field in fields(PaperOptions)]
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"DGACM has no option {unknown[0]!r}; the paper presets take {', '.join(known)}")
        if options and preset == "default":
            raise TypeError(f'{next(iter(options))}= is an option of the paper\'s algorithm; add preset="paper"')
        self.preset = preset
        self.options = None if preset == "default" else replace(PAPER_PRESETS[preset], **options)

    def engine(self) -> Engine:
        if self.options is None:
            from gputrack.trackers.outline.engine import OutlineEngine  # it imports Numba, which is slow to load

            return OutlineEngine(self.backend, self.seed)
        return Followers(partial(PaperFollower, options=self.options), self.backend, self.seed)
