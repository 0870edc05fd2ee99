"""The recommended box tracker: a filter whitened by the background's subspace, and a coarse-to-fine search."""

import math
from typing import NamedTuple

import numpy as np

from gputrack.backends import Buffer
from gputrack.backends.layouts import POSE_LENGTH
from gputrack.frame import Frame
from gputrack.results.estimate import Estimate
from gputrack.session.marks import Mark
from gputrack.trackers.box.discriminant import BATCH, CURRENT, MARKED, NEGATIVES, Discriminant
from gputrack.trackers.box.pose_search import PoseSearch, Stance, spiral
from gputrack.trackers.parts.follower import Follower
from gputrack.trackers.parts.presence import Presence, Thresholds

THRESHOLDS = Thresholds(keep=0.45, regain=0.62, floor=0.12, floor_elsewhere=0.42)
DOUBT, DOUBT_EVERY = 0.6, 4
"""Other places are searched too below this share of the recent score and, every few frames, of the usual one."""
PLACES, PITCH = 6, 1.6
"""How many of them in one frame, and their spacing in target sizes."""
MOMENTUM, SPIN = 0.35, 0.7
"""The shares of the recent motion and rotation that are expected again."""
UPRIGHT, SHAPE = 0.01, 0.03
"""How strongly each frame pulls the angle and the aspect back to the marked ones."""
CAUTION = (1.0, 0.5, 1.0)
"""Changes of scale, angle and aspect are multiplied by the score to these powers: a poor match says little of them."""
NEAR, FAR = 0.15, 1.0
"""Background patches lie this far from the target, in target sizes."""
RIVALS, RIVAL_DISTANCE = 4, 0.35
"""So many of them are the best wrong poses, at least this far from the target and from each other."""
COLOUR_RATE = 0.06
MARKED_LESSONS = 4 * BATCH
"""A box from the user teaches as much background as this many frames."""
REALIGN_EVERY, REALIGN_SCALES = 2 * BATCH, (1.0, 1.3, 0.8, 1.7)
REALIGN_SCORE, REALIGN_GAIN = 0.45, 0.15
"""The marked look is taken back if it scores this much nearby, and this much more than the box that is followed."""
MIN_SIDE = 8.0
"""A smaller box is followed together with its surroundings."""


class Sighting(NamedTuple):
    """The result of one search. ``pose`` and ``coarse`` are relative to the stance that was searched."""

    stance: Stance
    score: float
    pose: np.ndarray
    coarse: np.ndarray


class BoxFollower(Follower):
    fills_box = True

    def start(self, frame: Frame, mark: Mark) -> Estimate:
        backend = self.backend
        self._search = PoseSearch(backend, frame, _stance_of(mark), self.rng)
        self._poses = backend.empty((1 + NEGATIVES, POSE_LENGTH))
        self._model = Discriminant(backend, self._search.dimension, self._describe)
        self._graphs = [self._search.record(self._model.filters[k]) for k in (CURRENT, MARKED)]
        # Each lesson is the target's own pose, and then a few of the poses around it.
        around = spiral(np.linspace(NEAR, FAR, MARKED_LESSONS * NEGATIVES), self.rng.uniform(0, 2 * math.pi))
        self._lessons = np.pad(around.reshape(NEGATIVES, MARKED_LESSONS, -1).swapaxes(0, 1), ((0, 0), (1, 0), (0, 0)))
        return self.correct(frame, mark)

    def correct(self, frame: Frame, mark: Mark) -> Estimate:
        self._stance = self._marked = _stance_of(mark)
        self._presence, self._motion, self._age = Presence(THRESHOLDS), (0.0, 0.0, 0.0), 0
        self._shrink = mark.box[2] / self._marked.width, mark.box[3] / self._marked.height
        self._look(frame, self._marked)
        self.backend.write(self._poses, self._lessons[0])
        self._search.learn_colours(self._poses[0], 1.0)
        self._look(frame, self._marked)  # again, now that the colours are known
        self._model.mark()
        for poses in self._lessons:
            self.backend.write(self._poses, poses)
            self._model.add()
        self._model.restore()
        self._featureless = self._model.likeness < 0.5
        return Estimate.from_box(frame.shape, mark.box, 1.0)

    def propose(self, frame: Frame) -> Estimate:
        presence, expected = self._presence, self._expected()
        if self._featureless:  # nothing tells the box from its surroundings, so it stays where it was put
            return self._estimate(frame, self._marked, 0.0)
        seen = self._look(frame, expected)
        norm = max(presence.recent, presence.usual) if self._age % DOUBT_EVERY == 0 else presence.recent
        if seen.score < DOUBT * norm or not presence.accepts(seen.score):
            places = presence.places(expected.x, expected.y, PITCH * expected.size, frame.shape, PLACES)
            others = [self._look(frame, expected._replace(x=x, y=y)) for x, y in places]
            other = max(others, key=lambda sighting: sighting.score)
            if other.score > seen.score:
                other = self._look(frame, other.stance)  # the edge of a search is coarse
            if other.score > seen.score and presence.accepts(other.score, elsewhere=True):
                seen = other
            elif presence.accepts(seen.score):
                seen = self._look(frame, expected)  # learning needs this place's cue maps back
        self._seen = seen
        if not (0 <= seen.stance.x <= frame.shape[1] and 0 <= seen.stance.y <= frame.shape[0]):
            return Estimate.lost(frame.shape)
        if not presence.accepts(seen.score):
            return Estimate.lost(frame.shape, seen.score)
        return self._estimate(frame, seen.stance, seen.score)

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        if self._featureless:
            return
        self._presence.record(estimate.score if estimate.found else None)
        if not estimate.found:
            self._motion = (0.0, 0.0, 0.0)
            return
        self._move_to(self._seen.stance, frame)
        self._age += 1
        poses, coarse = self._lessons[7 * self._age % MARKED_LESSONS] + self._seen.pose, self._seen.coarse
        points, merits = coarse[:, 0] + 1j * coarse[:, 1], coarse[:, 5].copy()
        taken = complex(*self._seen.pose[:2])
        for rival in range(1, 1 + RIVALS):
            merits[abs(points - taken) < RIVAL_DISTANCE] = -np.inf
            taken = points[merits.argmax()]
            poses[-rival, :2] = taken.real, taken.imag
        self.backend.write(self._poses, poses)
        self._model.add()
        if self._age % REALIGN_EVERY == 0 and self._model.likeness < REALIGN_SCORE:
            self._realign(frame)

    def _expected(self) -> Stance:
        (x, y, width, height, angle), (dx, dy, turn), marked = self._stance, self._motion, self._marked
        pull = (marked.width / marked.height * height / width) ** (SHAPE / 2)
        angle += SPIN * turn - UPRIGHT * math.sin(angle)
        return Stance(x + MOMENTUM * dx, y + MOMENTUM * dy, width * pull, height / pull, angle)

    def _move_to(self, stance: Stance, frame: Frame) -> None:
        last, limit = self._stance, 2 * max(*frame.shape, MIN_SIDE)
        dx, dy, turn = stance.x - last.x, stance.y - last.y, stance.angle - last.angle
        jumped = math.hypot(dx, dy) > last.size
        old_dx, old_dy, old_turn = self._motion
        self._motion = (0.0, 0.0, 0.0) if jumped else ((old_dx + dx) / 2, (old_dy + dy) / 2, (old_turn + turn) / 2)
        width, height = (min(max(side, MIN_SIDE), limit) for side in (stance.width, stance.height))
        self._stance = Stance(stance.x, stance.y, width, height, stance.angle)

    def _realign(self, frame: Frame) -> None:
        """Undo drift of size, aspect and angle: try the marked look here, upright, at one of a few scales."""
        here, marked = self._stance, self._marked
        scale = here.size / marked.size * REALIGN_SCALES[self._age // REALIGN_EVERY % len(REALIGN_SCALES)]
        seen = self._look(frame, Stance(here.x, here.y, scale * marked.width, scale * marked.height), MARKED)
        near = math.hypot(seen.stance.x - here.x, seen.stance.y - here.y) < 0.5 * max(here.size, seen.stance.size)
        if near and seen.score > max(REALIGN_SCORE, self._model.likeness + REALIGN_GAIN):
            self._move_to(seen.stance, frame)
            self._motion = (0.0, 0.0, 0.0)
            self._model.restore()
            self._presence.recent = seen.score

    def _look(self, frame: Frame, stance: Stance, template: int = CURRENT) -> Sighting:
        pose, coarse = self._search.look(frame, stance, self._graphs[template])
        score = min(max(float(pose[5]) - self._model.biases[template], 0.0), 1.0)
        pose[2:5] *= [score**power for power in CAUTION]
        return Sighting(stance.moved(pose), score, pose, coarse)

    def _describe(self, rows: Buffer) -> None:
        self._search.learn_colours(self._poses[0], COLOUR_RATE)
        self._search.describe(self._poses, rows)

    def _estimate(self, frame: Frame, stance: Stance, score: float) -> Estimate:
        width, height = stance.width * self._shrink[0], stance.height * self._shrink[1]
        return Estimate.from_box(frame.shape, (stance.x - width / 2, stance.y - height / 2, width, height), score)


def _stance_of(mark: Mark) -> Stance:
    x, y, width, height = mark.box.tolist()
    return Stance(x + width / 2, y + height / 2, max(width, MIN_SIDE), max(height, MIN_SIDE))
