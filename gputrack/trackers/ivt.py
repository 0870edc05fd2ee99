"""The box trackers IVT and MIVT."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gputrack.arrays import as_array, as_count, as_number
from gputrack.session.engine import Engine
from gputrack.trackers.base import Tracker
from gputrack.trackers.mivt.appearance import BUILT_IN_CUES, Cue
from gputrack.trackers.mivt.follower import MivtFollower, Options
from gputrack.trackers.parts.follower import Followers

MAX_PARTICLES, MAX_CUES = 1_000_000, 8
PRESETS = ("default", "paper")
DEVIATIONS = (5.0, 5.0, 0.01, 0.02, 0.002, 0.001)


class MIVT(Tracker):
    """Affine particles, a subspace for each cue, and fusion by relative sharpness. Estimates are ``AffineEstimate``s.

    Args:
        preset: ``"paper"`` is the published algorithm, which takes the best particle in every frame and learns from
            it. ``"default"`` adds giving a target up and searching for it, and keeps the last state as a particle.
        cues: ``"grey"``, ``"edge"``, or functions from an ``(H, W, 3)`` float32 frame in 0..1 to an ``(H, W)`` map.
        particles: How many states are tried in each frame.
        deviations: Of the step that each of the state's six parameters takes in a frame.
        temperature: A particle's weight is ``exp(-error / temperature)``.
        forget: The share of the old samples' weight that each update keeps.
        options: As for ``Tracker``.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        cues: Sequence[Cue] = ("grey", "edge"),
        particles: int = 300,
        deviations: Sequence[float] = DEVIATIONS,
        temperature: float = 0.25,
        forget: float = 0.95,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {PRESETS}, got {preset!r}")
        self.preset = preset
        self.cues = (cues,) if isinstance(cues, str) or not isinstance(cues, Sequence) else tuple(cues)
        known = all(callable(cue) or (isinstance(cue, str) and cue in BUILT_IN_CUES) for cue in self.cues)
        if not (known and 1 <= len(self.cues) <= MAX_CUES):
            raise ValueError(f'cues must be 1 to {MAX_CUES} of "grey", "edge" and functions of the frame, got {cues!r}')
        self.particles = as_count(particles, "particles", 1)
        if self.particles > MAX_PARTICLES:
            raise ValueError(f"particles must be at most {MAX_PARTICLES:,}, got {particles}")
        self.deviations = as_array(deviations, "deviations").astype(float)
        if self.deviations.shape != (6,) or self.deviations.min() < 0 or self.deviations.max() > 1000:
            names = "x, y, scale, rotation, aspect and skew"
            raise ValueError(f"deviations must be six numbers in 0..1000, for {names}, got {deviations!r}")
        self.temperature = as_number(temperature, "temperature", 0, above=True)
        self.forget = as_number(forget, "forget", 0, 1, above=True)

    def engine(self) -> Engine:
        as_published = self.preset == "paper"
        options = Options(self.cues, self.particles, self.deviations, self.temperature, self.forget, as_published)
        return Followers(partial(MivtFollower, options=options), self.backend, self.seed)


class IVT(MIVT):
    """MIVT with the grey cue alone. It takes MIVT's other options."""

    def __init__(self, preset: str = "default", **options: Any) -> None:
        super().__init__(preset, cues=("grey",), **options)
