"""The default DGACM: carry the mask along the flow, score pixels, fit a convex contour, and learn."""

import math
from dataclasses import replace

import numpy as np

from gputrack.estimate import Estimate, Outline
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.models.confidence import Confidence, is_unchanged
from gputrack.models.exposure import Exposure
from gputrack.models.search import Search
from gputrack.models.segmenter import Reading, Segmenter
from gputrack.models.tuning import T
from gputrack.models.window import Window
from gputrack.trackers.follower import Follower, Hint

_SEARCH_REFRESH = 8  # frames between updates of the view that a search would use


class OutlineFollower(Follower):
    def start(self, frame: Frame, hint: Hint) -> Estimate:
        self._exposure = Exposure(frame)
        self._segmenter = Segmenter(self.backend, self.rng, frame, Window.around(hint.box, frame.shape))
        return self._obey(frame, hint)

    def correct(self, frame: Frame, hint: Hint) -> Estimate:
        self._exposure.update(frame)
        return self._obey(frame, hint)

    def propose(self, frame: Frame) -> Estimate:
        self._exposure.update(frame)
        if self._unsure:
            self._guess_again(frame, self._unsure)
        self._reading = self._look_for_target(frame) if self._frames_lost else self._follow(frame)
        if self._reading is None:
            self._proposal = Estimate.lost(frame.shape)
        elif self._is_held():
            self._proposal = replace(self._last, score=Confidence.score(self._reading.measures))
        else:
            self._proposal = Estimate.from_outline(frame.shape, self._reading.outline, Confidence.score(self._reading.measures))
        return self._proposal

    def claim(self, proposal: Estimate, region: Region) -> np.ndarray:
        assert self._reading is not None  # a lost object claims nothing
        return self._segmenter.force(region)

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        if self._reading is None or estimate.outline is None:
            self._frames_lost += 1
            return
        if estimate is not self._proposal:
            self._segmenter.overrule(estimate.outline)
        elif self._is_held():
            return  # keeping the old frame lets slow motion add up, and leaves noise nothing to wear away
        segmenter, window, m = self._segmenter, self._reading.window, self._reading.measures
        size = math.sqrt(estimate.outline.area())
        if not self._reading.is_followed:
            self._box, self._velocity = estimate.box, np.zeros(2)
            segmenter.size = segmenter.usual_size = size
        else:
            self._velocity = -np.multiply(window.step, (m.carried_flow_x, m.carried_flow_y))
            self._box = _next_box(self._box, self._velocity, estimate.box)
            segmenter.size += 0.3 * (size - segmenter.size)
            segmenter.usual_size += T.urate * (size - segmenter.usual_size)
            self._confidence.remember(m)
            self._peak = max(T.peak * self._peak, size**2)
            self._slow += T.hrate * (size - self._slow)
            segmenter.bias = T.home * min(max(math.log(self._slow / size), 0), 0.5)
            self._age += 1
            if (T.asure or self._is_guess) and self._age in T.anchor:
                segmenter.anchor(forget=True)
            elif size >= T.gate * segmenter.usual_size:  # a mask that has just shrunk is probably part hidden
                segmenter.learn()
            if self._age % _SEARCH_REFRESH == 0 and size >= 0.95 * segmenter.usual_size:
                self._remember_view(frame, estimate.outline)
        segmenter.accept()
        self._last, self._frames_lost = estimate, 0

    def _obey(self, frame: Frame, hint: Hint) -> Estimate:
        """Learn the user's mask, or the best guess at the object in their box."""
        segmenter, outline = self._segmenter, hint.outline or Outline.from_box(hint.box, frame.shape)
        self._is_guess = hint.outline is None or hint.is_rough
        segmenter.size = segmenter.usual_size = math.sqrt(outline.area() * (0.5 if self._is_guess else 1))
        segmenter.probe(frame, self._exposure.factor, outline, trust=1.0)
        if self._is_guess:
            outline = segmenter.guess(hint.box, hint.outline) or outline
        else:
            segmenter.overrule(outline)
        self._anchor()
        self._remember_view(frame, outline)
        self._absorbed, self._restless = 0.0, 0.05
        self._wary, self._peak, self._slow = 0, hint.box[2] * hint.box[3] if self._is_guess else outline.area(), math.sqrt(outline.area())
        self._unsure = hint if self._is_guess else None
        self._box, self._velocity, self._age, self._frames_lost = hint.box, np.zeros(2), 0, 0
        self._last = Estimate.from_outline(frame.shape, outline, 1.0)
        return self._last

    def _guess_again(self, frame: Frame, hint: Hint) -> None:
        """With a second frame, motion can improve the guess that the models start from."""
        self._segmenter.look_back(frame, self._exposure.factor)
        self._segmenter.guess(hint.box, hint.outline)
        self._anchor()
        self._unsure = None

    def _anchor(self) -> None:
        self._confidence = Confidence(self._segmenter.anchor(forget=True))
        self._segmenter.accept()

    def _remember_view(self, frame: Frame, outline: Outline) -> None:
        self._search = Search(self.backend, self.rng, frame, self._exposure.factor, outline)

    def _follow(self, frame: Frame) -> Reading | None:
        window = Window.around(self._box, frame.shape, self._velocity)
        reading = self._segmenter.follow(frame, self._exposure.factor, window, T.strict if self._wary else 1.0)
        m, pixel = reading.measures, math.prod(window.step)
        growth = math.log((m.mask_count + 1) / (m.carried_count + 1))
        self._absorbed = T.jmem * self._absorbed + growth
        limit = T.jump + T.jk * self._restless
        self._restless += 0.1 * (min(abs(growth), 2 * self._restless + 0.01) - self._restless)
        if self._wary:
            self._wary -= 1
        elif self._absorbed > limit and m.mask_count * pixel > self._peak:
            self._wary = T.strictn
            reading = self._segmenter.follow(frame, self._exposure.factor, window, T.strict)
        if T.log is not None:
            T.log.append(reading)
        if is_unchanged(reading.measures) or (reading.outline and not self._confidence.is_gone(reading.measures)):
            return reading
        return self._look_for_target(frame)

    def _is_held(self) -> bool:
        return self._reading is not None and self._reading.is_followed and is_unchanged(self._reading.measures)

    def _look_for_target(self, frame: Frame) -> Reading | None:
        """Try where the target was heading and where the particle filter points, then home in on the better."""
        exposure, search, usual_area = self._exposure.factor, self._search, self._search.outline.area()

        def probe(centre: np.ndarray) -> tuple[float, Reading]:
            reading = self._segmenter.probe(frame, exposure, search.outline_at(centre, frame), T.trust)
            if reading.outline is None:
                return -math.inf, reading
            misfit = abs(math.log(reading.outline.area() / usual_area))
            return self._confidence.match(reading.measures) - T.misfit * misfit, reading

        self._segmenter.size = self._segmenter.usual_size = math.sqrt(usual_area)
        expected = _centre(self._box) + self._velocity * min(self._frames_lost + 1, T.coast)
        match, best = max(map(probe, (expected, search.best_place(frame, exposure))), key=lambda tried: tried[0])
        if best.outline is None or match < T.found - 0.3:
            return None
        match, best = probe(_centre(best.outline.region.box))
        if T.log is not None:
            T.log.append(match)
        return best if match >= T.found else None


def _centre(box: np.ndarray) -> np.ndarray:
    return box[:2] + box[2:] / 2


def _next_box(last: np.ndarray, velocity: np.ndarray, tight: np.ndarray) -> np.ndarray:
    """A box that holds ``tight`` but shrinks slowly, so that parts which vanish for a moment stay in view."""
    size = np.maximum(tight[2:], T.shrink * last[2:])
    corner = np.minimum(np.maximum(_centre(last) + velocity - size / 2, tight[:2] + tight[2:] - size), tight[:2])
    return np.concatenate([corner, size])
