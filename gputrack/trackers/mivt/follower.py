"""The incremental visual tracker (Ross et al., 2008) and its multi-cue form (Wang et al., 2014)."""

import math
from dataclasses import dataclass, field

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.layouts import PATCH_SIDE
from gputrack.frame import Frame
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.marks import Mark
from gputrack.trackers.mivt import affine_state
from gputrack.trackers.mivt.affine_state import ASPECT, ROTATION, SCALE, X, Y
from gputrack.trackers.mivt.appearance import Appearance, Cue
from gputrack.trackers.parts.follower import Follower
from gputrack.trackers.parts.presence import Presence, Thresholds, accepts, end_frame
from gputrack.trackers.parts.sweep import Sweep

THRESHOLDS = Thresholds(keep=0.6, regain=0.78, floor=0.1, floor_elsewhere=0.6)
PITCH, NEAR_REACH, FAR_REACH, SEARCH_TURN = 1.5, 0.6, 0.9, 0.2
"""While the target is lost: the spacing of the places that are searched and the half widths of the clouds at the last
place and at others, in target sizes; and how far the clouds turn, in radians."""


@dataclass(frozen=True, eq=False)
class Options:
    """Those of ``MIVT``."""

    cues: tuple[Cue, ...]
    particles: int
    deviations: np.ndarray
    temperature: float
    forget: float
    as_published: bool


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class AffineEstimate(Estimate):
    """``box`` is the target before rotation and skew. When it is lost, ``state`` and ``corners`` are NaN."""

    state: np.ndarray = field(default_factory=lambda: np.full(6, np.nan))
    """Centre x and y, scale (width over 32), rotation, aspect (height over width) and skew; angles in radians."""
    corners: np.ndarray = field(default_factory=lambda: np.full((4, 2), np.nan))
    """``(4, 2)`` points, clockwise from the target's top left."""
    cue_weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The weights with which the cues were fused in this frame. They sum to 1."""


def relative_sharpness(errors: np.ndarray, centres: np.ndarray, best: int) -> np.ndarray | None:
    """Each cue's mean slope of error away from the best particle, as shares of 1; None if all are flat."""
    offsets = centres - centres[:, best, None]
    distances = np.sqrt(offsets[0] ** 2 + offsets[1] ** 2)
    distances[distances == 0] = np.inf
    sharpness = np.vecdot(abs(errors - errors[:, best, None]), 1 / distances)
    return sharpness / total if (total := sharpness.sum()) > 1e-6 else None


class MivtFollower(Follower):
    """Algorithm 1 of Wang et al. The particles are the columns of a ``(6, N)`` array."""

    fills_box = True
    _sweep: Sweep | None

    def __init__(self, backend: Backend, rng: np.random.Generator, options: Options) -> None:
        super().__init__(backend, rng)
        self._options, self._cue_weights = options, np.full(len(options.cues), 1 / len(options.cues))
        self._comb = np.arange(options.particles) / options.particles

    def start(self, frame: Frame, mark: Mark) -> Estimate:
        options = self._options
        self._model = Appearance(self.backend, frame, options.cues, options.particles, options.forget)
        return self.correct(frame, mark)

    def correct(self, frame: Frame, mark: Mark) -> Estimate:
        self._model.see(frame)
        self._state = state = affine_state.from_box(mark.box)
        self._particles = state[:, None].repeat(self._options.particles, 1)
        self._presence, self._sweep = Presence(), None
        # The patch keeps a pixel's size or its first, and stays within twice the frame.
        self._least = np.array([[min(state[SCALE], 1 / PATCH_SIDE)], [state[ASPECT] / 4]])
        widest = 2 * max(frame.shape) / max(state[ASPECT], 1)
        self._most = np.array([[widest / PATCH_SIDE], [state[ASPECT] * 4]])
        matrices = affine_state.matrices(self._particles)
        self._model.errors(frame, matrices)
        self._model.centre_on(self._model.patch(0))
        return self._estimate(frame, state, matrices[:, :, 0], 1.0)

    def propose(self, frame: Frame) -> Estimate:
        self._model.see(frame)
        particles, elsewhere = self._search(frame) if self._presence.is_lost else (self._particles, False)
        matrices = affine_state.matrices(particles := self._propagate(particles))
        errors = self._model.errors(frame, matrices)
        costs = self._cue_weights @ errors
        best = int(costs.argmin())
        patch = self._model.patch(best)
        self._proposal = particles, errors, costs, best, patch
        score = self._score(patch)
        inside = -1 <= particles[X, best] <= frame.shape[1] and -1 <= particles[Y, best] <= frame.shape[0]
        if inside and (self._options.as_published or accepts(self._presence, THRESHOLDS, score, elsewhere)):
            return self._estimate(frame, particles[:, best].copy(), matrices[:, :, best], score)
        return AffineEstimate(frame.shape, None, np.full(4, np.nan), score * inside, cue_weights=self._cue_weights)

    def learn(self, frame: Frame, estimate: Estimate) -> None:
        if not self._options.as_published:
            end_frame(self._presence, estimate.found, estimate.score)
        if not estimate.found:
            return
        self._sweep = None
        particles, errors, costs, best, patch = self._proposal
        self._state, self._particles = particles[:, best], self._resample(particles, costs)
        if not self._options.as_published:
            self._particles[:, 0] = self._state
        self._model.learn(patch)
        if len(errors) > 1 and (weights := relative_sharpness(errors, particles[:2], best)) is not None:
            self._cue_weights = weights

    def _score(self, patch: np.ndarray) -> float:
        return min(max(float(self._cue_weights @ self._model.likeness(patch)), 0.0), 1.0)

    def _propagate(self, particles: np.ndarray) -> np.ndarray:
        moved = particles + self._options.deviations[:, None] * self.rng.standard_normal(particles.shape, np.float32)
        if not self._options.as_published:
            moved[:, 0] = particles[:, 0]  # the last best state stays, so that a still target does not wander
        sizes = moved[SCALE : ASPECT + 1 : ASPECT - SCALE]
        np.minimum(np.maximum(sizes, self._least), self._most, out=sizes)
        return moved

    def _resample(self, particles: np.ndarray, costs: np.ndarray) -> np.ndarray:
        bounds = np.exp((costs.min() - costs) / self._options.temperature).cumsum()
        return particles.take(bounds[:-1].searchsorted((self._comb + self.rng.random() / len(costs)) * bounds[-1]), 1)

    def _search(self, frame: Frame) -> tuple[np.ndarray, bool]:
        """Particles on the best match around the last state or, if that is better, the next place of a sweep."""
        x, y, scale, _, aspect, _ = self._state.tolist()
        size = max(PATCH_SIDE * scale * math.sqrt(aspect), 8)
        self._sweep = self._sweep or Sweep(x, y, PITCH * size, frame.shape)
        near_score, near = self._best_around(frame, (x, y), NEAR_REACH * size)
        far_score, far = self._best_around(frame, self._sweep.next_place(), FAR_REACH * size)
        return (far if far_score > near_score else near).repeat(self._options.particles, 1), far_score > near_score

    def _best_around(self, frame: Frame, place: tuple[float, float], reach: float) -> tuple[float, np.ndarray]:
        cloud = np.array([*place, *self._state[2:]])[:, None].repeat(self._options.particles, 1)
        cloud[[X, Y, ROTATION]] += self.rng.uniform(-1, 1, (3, cloud.shape[1])) * [[reach], [reach], [SEARCH_TURN]]
        best = int((self._cue_weights @ self._model.errors(frame, affine_state.matrices(cloud))).argmin())
        return self._score(self._model.patch(best)), cloud[:, best, None]

    def _estimate(self, frame: Frame, state: np.ndarray, matrix: np.ndarray, score: float) -> Estimate:
        box, corners = affine_state.to_box(state), affine_state.corners(matrix)
        outline = Outline.from_box(box, frame.shape)
        return AffineEstimate(
            frame.shape, outline, np.array(box), score, state.copy(), corners, self._cue_weights.copy()
        )
