"""Judging a segmented window against the target's own recent past."""

from typing import Any

from gputrack.models.tuning import T

_MEMORY = 0.15  # the weight of each new frame in the usual values
_LEAST_SCORE = 0.3  # keeps ratios sane for a target that the classifiers barely tell from its background


class Confidence:
    """``measures`` are a ``Reading``'s. Scores are relative, since a plain target never scores like a vivid one."""

    def __init__(self, measures: Any) -> None:
        # The frame that was just learned scores higher than the next ones will.
        self._recent, self._lasting = (0.7 * min(score, 1.5) for score in (measures.mask_recent, measures.mask_lasting))
        self._error: float | None = None

    def remember(self, measures: Any) -> None:
        self._recent += _MEMORY * (measures.mask_recent - self._recent)
        self._lasting += _MEMORY * (measures.mask_lasting - self._lasting)
        error = measures.near_flow_error
        self._error = error if self._error is None else self._error + _MEMORY * (error - self._error)

    def likeness(self, score: float) -> float:
        """A mean score of the quick SVM, as a share of the usual one: about 1 on the target and 0 or less off it."""
        return 1 + (score - self._recent) / max(self._recent, _LEAST_SCORE)

    def is_gone(self, measures: Any) -> bool:
        """The mask does not look like the target, or the place where the target was has changed at a stroke."""
        surprise = (measures.near_flow_error + 1) / (self._error + 1) if self._error is not None else 1
        was_wiped = self.likeness(measures.carried_recent) < T.wiped and surprise > T.surprise
        return self.likeness(measures.mask_recent) < (T.gone2 if was_wiped else T.gone)

    def match(self, measures: Any) -> float:
        """How well a probe fits the target's look and its shape, from about 0 to 1."""
        lasting = 1 + (measures.mask_lasting - self._lasting) / max(self._lasting, 2 * _LEAST_SCORE)
        look = min(self.likeness(measures.mask_recent), 1) + T.mlast * min(lasting, 1)
        return (look + T.mshape * self.likeness(measures.carried_recent)) / (1 + T.mlast + T.mshape)

    @staticmethod
    def score(measures: Any) -> float:
        """0..1: how firmly the classifiers and the carried mask all back the mask."""
        agreement = min(measures.mask_count, measures.carried_count) / max(measures.mask_count, measures.carried_count, 1)
        backing = 0.3 * measures.carried_recent + 0.2 * measures.mask_recent + 0.2 * measures.mask_lasting
        return min(max(backing, 0.0), 1.0) * agreement


def is_unchanged(measures: Any) -> bool:
    """The flow round the target is small and explains nothing but noise."""
    return measures.near_speed < T.still and measures.near_still_error <= T.hold * measures.near_flow_error + 0.05
