"""The recommended box tracker: a filter whitened by the background's subspace, and a coarse-to-fine search."""

import math

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.layouts import POSE_LENGTH
from gputrack.estimate import Estimate
from gputrack.frame import Frame
from gputrack.models.discriminant import BATCH, NEGATIVES, Discriminant
from gputrack.models.pose_search import PoseSearch, Stance, spiral
from gputrack.models.presence import Presence
from gputrack.trackers.base import Tracker
from gputrack.trackers.follower import Follower, Hint

KEEP, REGAIN, DOUBT = 0.3, 0.55, 0.5
"""Shares of the usual score: to keep the target, to take it elsewhere, and to not even look elsewhere."""
PLACES, PITCH = 6, 1.3
"""How many other places a doubtful frame searches, and their spacing in target sizes."""
NEAR, FAR = 0.15, 1.0
"""Background patches lie this far from the target, in target sizes."""
RIVALS, RIVAL_DISTANCE = 2, 0.35
"""So many background patches are the best wrong poses, at least this far away."""
FIRST_BATCHES = 4
MIN_SIDE = 8.0
"""A smaller box is tracked together with its surroundings."""


class BoxFollower(Follower):
    fills_box = True

    def start(self, frame: Frame, hint: Hint) -> Estimate:
        backend = self.backend
        self._take(hint)
        self._search = PoseSearch(backend, frame, self._stance, self.rng)
        self._model = Discriminant(backend, self._search.dimension)
        self._search.bind(self._model.weights)
        self._poses = backend.empty((1 + NEGATIVES, POSE_LENGTH))
        self._rows = backend.empty((1 + NEGATIVES, self._search.dimension))
        count, self._lessons = FIRST_BATCHES * BATCH, 0
        around = spiral(np.linspace(NEAR, FAR, count * NEGATIVES), self.rng.uniform(0, 2 * math.pi))
        self._around = np.pad(around.reshape(NEGATIVES, count, -1).transpose(1, 0, 2), ((0, 0), (1, 0), (0, 0)))
        return self._learn_hint(frame, hint, count)

    def correct(self, frame: Frame, hint: Hint) -> Estimate:
        self._take(hint)
        return self._learn_hint(frame, hint, 2 * BATCH)

    def propose(self, frame: Frame) -> Estimate:
        presence, origin = self._presence, self._stance
        score = self._look(frame, origin)
        found = presence.accepts(score)
        if score < DOUBT * presence.usual or not found:
            best, best_score = origin, 0.0
            for x, y in presence.places(origin.x, origin.y, PITCH * origin.size, frame.shape, PLACES):
                if (there := self._look(frame, origin._replace(x=x, y=y))) > best_score:
                    best, best_score = self._proposal, there
            jumps = presence.accepts(best_score, elsewhere=True)
            score = self._look(frame, best if jumps else origin)
            found = presence.accepts(score)
        x, y, width, height, _ = self._proposal
        inside = 0 <= x <= frame.shape[1] and 0 <= y <= frame.shape[0]
        if not (inside and (found or self._featureless)):
            return Estimate.lost(frame.shape, score if inside else 0.0)
        if not found:
            x, y, width, height, _ = self._proposal = origin
        width, height = width * self._shrink[0], height * self._shrink[1]
        return Estimate.from_box(frame.shape, (x - width / 2, y - height / 2, width, height), score)

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        self._presence.record(estimate.score if estimate.found else None)
        if not estimate.found:
            return
        x, y, width, height, angle = self._proposal
        limit = 2 * max(frame.shape)
        self._stance = Stance(x, y, min(max(width, MIN_SIDE), limit), min(max(height, MIN_SIDE), limit), angle)
        poses, coarse = self._next_poses() + self._pose, self._coarse
        for rival in range(RIVALS):
            offsets = coarse[:, :2] - poses[-rival, :2]
            coarse = coarse[np.hypot(offsets[:, 0], offsets[:, 1]) > RIVAL_DISTANCE]
            poses[-1 - rival, :2] = coarse[coarse[:, 5].argmax(), :2]
        self._describe(poses)
        self._model.add(self._rows)

    def _look(self, frame: Frame, stance: Stance) -> float:
        self._pose, self._coarse = self._search.look(frame, stance)
        self._proposal = stance.moved(self._pose)
        return min(max(float(self._pose[5]) - self._model.bias, 0.0), 1.0)

    def _take(self, hint: Hint) -> None:
        x, y, width, height = hint.box.tolist()
        self._stance = Stance(x + width / 2, y + height / 2, max(width, MIN_SIDE), max(height, MIN_SIDE))
        self._shrink = width / self._stance.width, height / self._stance.height

    def _learn_hint(self, frame: Frame, hint: Hint, lessons: int) -> Estimate:
        self._search.look(frame, self._stance)
        for lesson in range(lessons):
            self._describe(self._next_poses())
            if lesson == 0:
                self._model.anchor(self._rows[0])
            self._model.add(self._rows)
        self._presence = Presence(KEEP, REGAIN, usual=0.7)
        self._featureless = self._look(frame, self._stance) < 0.5
        return Estimate.from_box(frame.shape, hint.box, 1.0)

    def _next_poses(self) -> np.ndarray:
        """The origin, then background poses around it."""
        self._lessons += 1
        return self._around[7 * self._lessons % len(self._around)]

    def _describe(self, poses: np.ndarray) -> None:
        self.backend.write(self._poses, poses)
        self._search.describe(self._poses, self._rows)


class BoxTracker(Tracker):
    """Follows a box through changes of position, size, angle and look. It takes the options of ``Tracker``."""

    def _follower(self, backend: Backend, rng: np.random.Generator) -> Follower:
        return BoxFollower(backend, rng)
