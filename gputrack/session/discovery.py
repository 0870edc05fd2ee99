"""Where in a video to look for the main moving object, when the user marks none."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from gputrack.frame import Frame, FrameChecker
from gputrack.io.footage import Footage
from gputrack.session.engine import NothingToTrack
from gputrack.session.marks import Mark

_WHOLE, _STRETCH, _STRETCHES = 128, 48, 4  # a longer video is looked at in so many stretches of so many frames


class Finding(NamedTuple):
    position: int
    """Of the marked frame, among those that were looked at."""
    mark: Mark
    support: float
    """How well their motion bears it out, from 0 to 1."""


Discovery: TypeAlias = Callable[[Iterable[Frame], bool], Finding | None]
"""It is given consecutive frames, and whether the mark must be on the first."""


def discover_anywhere(find: Discovery, footage: Footage, check: FrameChecker) -> tuple[int, Mark]:
    """A frame's number and the mark on it, in footage that states its length."""
    stop = int(min(footage.stop or np.inf, footage.stated_length or 0))
    firsts, length = [footage.first], _WHOLE
    if stop - footage.first > _WHOLE:
        firsts, length = np.linspace(footage.first, stop - _STRETCH, _STRETCHES).astype(int).tolist(), _STRETCH
    findings = {}
    for first in firsts:
        with closing(_readable(footage, check, first, min(first + length, footage.stop or first + length))) as frames:
            if finding := find(frames, False):
                findings[first + finding.position] = finding
    if not findings:
        raise nothing_stands_out(footage.name)
    number = max(findings, key=lambda number: findings[number].support)
    return number, findings[number].mark


def nothing_stands_out(where: str) -> NothingToTrack:
    return NothingToTrack(f"nothing moves so as to stand out in {where}; mark the object with a box or a mask")


def _readable(footage: Footage, check: FrameChecker, first: int, stop: int) -> Generator[Frame, None, None]:
    """The frames up to any damage, which tracking will report."""
    with suppress(OSError, ValueError), closing(footage.shots(first, stop)) as shots:
        for shot in shots:
            yield check(shot.image)
