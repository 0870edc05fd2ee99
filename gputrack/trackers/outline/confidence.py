"""Judging a segmented window against the target's own recent past. ``measures`` are a ``Reading``'s."""

from typing import Any

_MEMORY = 0.15  # the weight of each new frame in the usual values
_LEAST_SCORE = 0.3  # keeps ratios sane for a target that the classifiers barely tell from its background
_GONE, _GONE_IF_WIPED = 0.38, 0.8  # likenesses of the mask below which it is not the target
_WIPED, _SURPRISE = 0.4, 1.8  # the carried mask's likeness, and the rise in the flow's error, when it is wiped out
_STILL_LIKENESS = 0.4
_NOISIER = 2.0  # a bright target can have this much more noise than its background
_BLANK = 0.9  # the fall in log texture
_STILL_SPEED, _STILL_GAIN = 0.7, 1.4  # working pixels; how much better the flow may match than no motion does


class Confidence:
    """Scores are compared with the target's usual ones, since a plain target never scores like a vivid one."""

    def __init__(self, measures: Any) -> None:
        # The frame that was just learned scores higher than the next ones will.
        self._recent, self._lasting = (0.7 * min(score, 1.5) for score in (measures.mask_recent, measures.mask_lasting))
        self._texture = measures.mask_texture
        self._error: float | None = None

    def remember(self, measures: Any) -> None:
        self._recent += _MEMORY * (measures.mask_recent - self._recent)
        self._lasting += _MEMORY * (measures.mask_lasting - self._lasting)
        self._texture += _MEMORY * (measures.mask_texture - self._texture)
        error = measures.near_flow_error
        self._error = error if self._error is None else self._error + _MEMORY * (error - self._error)

    def is_gone(self, measures: Any) -> bool:
        """The mask does not look like the target, or is doubtful where the picture has changed at a stroke."""
        is_surprise = self._error is not None and measures.near_flow_error + 1 > _SURPRISE * (self._error + 1)
        if measures.mask_recent <= 0 or (is_surprise and self._is_blank(measures)):
            return True
        is_wiped = is_surprise and self._likeness(measures.carried_recent) < _WIPED
        return self._likeness(measures.mask_recent) < (_GONE_IF_WIPED if is_wiped else _GONE)

    def is_unchanged(self, measures: Any) -> bool:
        """The target looks as it did, has changed no more than the rest, and its flow is small and explains nothing."""
        error = measures.near_still_error
        is_noise = error <= _NOISIER * measures.far_still_error + 1 or not measures.far_count
        is_flow_idle = error <= _STILL_GAIN * measures.near_flow_error + 0.05 and measures.near_speed < _STILL_SPEED
        return is_noise and is_flow_idle and self._likeness(measures.carried_recent) > _STILL_LIKENESS

    def match(self, measures: Any) -> float:
        """How well a probe fits the target's look and, a little, its old shape: about 0 to 1."""
        lasting = 1 + (measures.mask_lasting - self._lasting) / max(self._lasting, 2 * _LEAST_SCORE)
        recent, shape = self._likeness(measures.mask_recent), self._likeness(measures.carried_recent)
        return 0.59 * min(recent, 1) + 0.29 * min(lasting, 1) + 0.12 * shape - self._is_blank(measures)

    def _is_blank(self, measures: Any) -> bool:
        """A plain cover can have the target's colour, but not its texture."""
        return measures.mask_texture < self._texture - _BLANK

    def _likeness(self, score: float) -> float:
        """A mean score of the quick SVM as a share of the usual one: about 1 on the target, and 0 or less off it."""
        return 1 + (score - self._recent) / max(self._recent, _LEAST_SCORE)


def quality(measures: Any) -> float:
    """0..1: how firmly the classifiers back the mask, and how well the carried mask agrees with it."""
    counts = measures.mask_count, measures.carried_count
    backing = 0.3 * measures.carried_recent + 0.2 * measures.mask_recent + 0.2 * measures.mask_lasting
    return min(max(backing, 0.0), 1.0) * min(counts) / max(*counts, 1)
