"""Noticing when a mask starts to swallow something, such as a look-alike that touches the target."""

import math

from gputrack.trackers.outline.segmenter import Reading

_MEMORY = 0.8  # of the growth so far, each frame
_LEAST_ALARM, _ALARM = 0.05, 7.0  # log growth: a floor, and multiples of the target's usual change in a frame
_WARY_FRAMES, _WARY_TRUST = 24, 12.0
_PEAK_DECAY = 0.99


class GrowthGuard:
    """Flow explains real growth, as when the target comes closer. This watches for growth that it does not explain."""

    def __init__(self, area: float) -> None:
        self._peak, self._growth, self._usual_change, self._wary_frames = area, 0.0, 0.05, 0

    @property
    def trust(self) -> float:
        """How much say the carried mask should have."""
        return _WARY_TRUST if self._wary_frames else 1.0

    def raises_alarm(self, reading: Reading) -> bool:
        """Call it once a frame. After an alarm, ``trust`` is high for a while."""
        m = reading.measures
        change, limit = math.log((m.mask_count + 1) / (m.carried_count + 1)), _LEAST_ALARM + _ALARM * self._usual_change
        self._growth = _MEMORY * self._growth + change
        self._usual_change += 0.1 * (min(abs(change), 2 * self._usual_change + 0.01) - self._usual_change)
        if self._wary_frames:
            self._wary_frames -= 1
            return False
        # Growing back to a recent size is a target coming out from behind something.
        if self._growth > limit and m.mask_count * math.prod(reading.window.step) > self._peak:
            self._wary_frames = _WARY_FRAMES
        return self._wary_frames > 0

    def remember(self, area: float) -> None:
        self._peak = max(_PEAK_DECAY * self._peak, area)
