"""The default DGACM: carry the mask along the flow, score pixels, fit a convex contour, and learn."""

import math
from dataclasses import replace

import numpy as np

from gputrack.frame import Frame
from gputrack.geometry import Region, centre_of, overlap_area
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.marks import Mark
from gputrack.trackers.outline.confidence import Confidence, quality
from gputrack.trackers.outline.growth import GrowthGuard
from gputrack.trackers.outline.search import Search
from gputrack.trackers.outline.segmenter import Reading, Segmenter
from gputrack.trackers.outline.window import Window
from gputrack.trackers.parts.exposure import Exposure
from gputrack.trackers.parts.follower import Follower

_SIZE_PACE, _USUAL_SIZE_PACE = 0.3, 0.09
_PART_HIDDEN = 0.8  # of its usual size: a smaller mask is not learned from
_VIEW_EVERY, _WHOLE = 8, 0.95  # how often a search's view of the target is renewed, and at what share of that size
_COAST_FRAMES = 5  # a lost target is expected to go on moving for this long
_BOX_SHRINK = 0.98


class OutlineFollower(Follower):
    def start(self, frame: Frame, mark: Mark) -> Estimate:
        self._exposure, self._segmenter = Exposure(frame), Segmenter(self.backend, self.rng, frame, mark.box)
        return self.correct(frame, mark)

    def correct(self, frame: Frame, mark: Mark) -> Estimate:
        frame, segmenter = self._exposure.levelled(frame), self._segmenter
        outline = mark.outline or Outline.from_box(mark.box, frame.shape)
        self._unsure = mark if mark.outline is None or mark.is_rough else None
        self._guard = GrowthGuard(outline.area())
        segmenter.size = segmenter.usual_size = math.sqrt(outline.area() * (0.5 if self._unsure else 1))
        segmenter.probe(frame, outline, trust=1.0)
        if self._unsure:
            outline = segmenter.guess(mark.box, mark.outline) or outline
        else:
            segmenter.overrule(outline)
        self._anchor()
        self._search = Search(self.backend, self.rng, frame, outline)
        self._box, self._velocity, self._age, self._frames_lost = mark.box, np.zeros(2), 0, 0
        self._last = Estimate.from_outline(frame.shape, outline, 1.0)
        return self._last

    def propose(self, frame: Frame) -> Estimate:
        frame = self._frame = self._exposure.levelled(frame)
        if self._unsure:  # with a second frame, motion can improve the guess that the models start from
            self._segmenter.look_back(frame)
            self._segmenter.guess(self._unsure.box, self._unsure.outline)
            self._anchor()
            self._unsure = None
        reading = self._reading = (None if self._frames_lost else self._follow(frame)) or self._look_for_target(frame)
        self._is_still = reading is not None and reading.is_followed and self._confidence.is_unchanged(reading.measures)
        if reading is None:
            self._proposal = Estimate.lost(frame.shape)
        elif self._is_still:
            self._proposal = replace(self._last, score=quality(reading.measures))
        else:
            self._proposal = Estimate.from_outline(frame.shape, reading.outline, quality(reading.measures))
        return self._proposal

    def claim(self, proposal: Estimate, region: Region) -> np.ndarray:
        return self._segmenter.force(region)

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        if self._reading is None or estimate.outline is None:
            self._frames_lost += 1
            return
        if estimate is not self._proposal:
            self._segmenter.overrule(estimate.outline)
        elif self._is_still:
            return  # keeping the old frame lets slow motion add up, and leaves noise nothing to wear away
        if self._reading.is_followed:
            self._move_on(self._reading, estimate.outline, estimate.box)
        else:
            # A target that is found again at once has outrun its window, and is likely to keep its speed.
            jump = centre_of(estimate.box) - centre_of(self._last.box)
            self._box, self._velocity = estimate.box, jump if self._frames_lost == 0 else np.zeros(2)
            self._segmenter.size = self._segmenter.usual_size = math.sqrt(estimate.outline.area())
        self._segmenter.accept()
        self._last, self._frames_lost = estimate, 0

    def _anchor(self) -> None:
        self._confidence = Confidence(self._segmenter.anchor())
        self._segmenter.accept()

    def _follow(self, frame: Frame) -> Reading | None:
        window = Window.around(self._box, frame.shape, self._velocity)
        reading = self._segmenter.follow(frame, window, self._guard.trust)
        if self._guard.raises_alarm(reading):
            reading = self._segmenter.follow(frame, window, self._guard.trust)
        is_there = reading.outline is not None and not self._confidence.is_gone(reading.measures)
        return reading if is_there or self._confidence.is_unchanged(reading.measures) else None

    def _look_for_target(self, frame: Frame) -> Reading | None:
        expected = centre_of(self._box) + self._velocity * min(self._frames_lost + 1, _COAST_FRAMES)
        return self._search.find(self._segmenter, self._confidence, frame, expected, self._frames_lost)

    def _move_on(self, reading: Reading, outline: Outline, box: np.ndarray) -> None:
        segmenter, measures, size = self._segmenter, reading.measures, math.sqrt(outline.area())
        self._velocity = -np.multiply(reading.window.step, (measures.carried_flow_x, measures.carried_flow_y))
        if not overlap_area(box, self._last.box):  # too fast for the flow
            self._velocity = centre_of(box) - centre_of(self._last.box)
        self._box, self._age = _next_box(self._box, self._velocity, box), self._age + 1
        segmenter.size += _SIZE_PACE * (size - segmenter.size)
        segmenter.usual_size += _USUAL_SIZE_PACE * (size - segmenter.usual_size)
        self._confidence.remember(measures)
        self._guard.remember(size**2)
        if size >= _PART_HIDDEN * segmenter.usual_size:
            segmenter.learn()
        if self._age % _VIEW_EVERY == 0 and size >= _WHOLE * segmenter.usual_size:
            self._search = Search(self.backend, self.rng, self._frame, outline)


def _next_box(last: np.ndarray, velocity: np.ndarray, tight: np.ndarray) -> np.ndarray:
    """A box that holds ``tight`` but shrinks slowly, so that parts which vanish for a moment stay in view."""
    size = np.maximum(tight[2:], _BOX_SHRINK * last[2:])
    corner = np.minimum(np.maximum(centre_of(last) + velocity - size / 2, tight[:2] + tight[2:] - size), tight[:2])
    return np.concatenate([corner, size])
