"""The default DGACM: carry the mask along the flow, score pixels, fit a convex contour, and learn."""

import math

import numpy as np

from gputrack.estimate import Estimate, Outline
from gputrack.models.exposure import Exposure
from gputrack.models.segmenter import Segmenter
from gputrack.models.tuning import T
from gputrack.models.window import Window
from gputrack.trackers.follower import Follower


class OutlineFollower(Follower):
    def start(self, frame, hint):
        self._exposure = Exposure(frame)
        self._segmenter = Segmenter(self.backend, self.rng, frame, Window.around(hint.box, frame.shape))
        return self._take(frame, hint, True)

    def correct(self, frame, hint):
        self._exposure.update(frame)
        return self._take(frame, hint, False)

    def _take(self, frame, hint, forget):
        s = self._segmenter
        outline = hint.outline or Outline.from_box(hint.box, frame.shape)
        sure = hint.outline is not None and not hint.is_rough
        s.size = s.usual_size = math.sqrt(outline.mask().sum() * (1 if hint.outline else 0.5))
        s.probe(frame, self._exposure.factor, Window.around(hint.box, frame.shape), outline, 1.0)
        if sure:
            s.overrule(outline)
        else:
            outline = s.guess(hint.box, hint.outline) or outline
        s.anchor(forget)
        s.accept()
        self._unsure, self._age, self._sure = None if sure else hint, 0, sure
        self._box, self._velocity = hint.box, np.zeros(2)
        self._last = Estimate.from_outline(frame.shape, outline, 1.0)
        return self._last

    def propose(self, frame):
        s, exposure = self._segmenter, self._exposure.update(frame)
        if self._unsure:
            s.look_back(frame, exposure)
            s.guess(self._unsure.box, self._unsure.outline)
            s.anchor(True)
            s.accept()
            self._unsure = None
        r = self._reading = s.follow(frame, exposure, Window.around(self._box, frame.shape, self._velocity))
        if T.log is not None:
            T.log.append(r)
        self._proposal = Estimate.from_outline(frame.shape, r.outline, 1.0)
        return self._proposal

    def learn(self, frame, estimate):
        s, m, step, box = self._segmenter, self._reading.measures, np.array(self._reading.window.step), self._box
        self._age += 1
        size = math.sqrt(m.carried_count * step[0] * step[1])
        if m.carried_count > 5:
            s.size += 0.3 * (size - s.size)
            s.usual_size += T.urate * (size - s.usual_size)
            self._velocity = -step * (m.carried_flow_x, m.carried_flow_y)
        if estimate.found:
            low, tight = estimate.box[:2], estimate.box[2:]
            wh = np.maximum(tight, T.shrink * box[2:])
            self._box = np.concatenate(
                [np.clip(box[:2] + self._velocity + (box[2:] - wh) / 2, low + tight - wh, low), wh]
            )
            if (T.asure or not self._sure) and self._age in T.anchor:
                s.anchor(True)
            elif size >= T.gate * s.usual_size:
                s.learn()
        s.accept()
