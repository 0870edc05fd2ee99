"""Judging an object's ``MEASURES`` against its own ``USUAL`` ones: a plain target never scores like a vivid one."""

from typing import Any

from gputrack.backends.cpu.jit import inline, loop

_MEMORY = 0.15  # the weight of each new frame in the usual values
_LEAST_SCORE = 0.3  # keeps ratios sane for a target that the SVMs barely tell from its background
_GONE, _GONE_IF_WIPED = 0.38, 0.8  # likenesses of the mask below which it is not the target
_SAME_AREA, _TURNED = 1.25, 0.25  # a ratio, and a share of the usual score
_WIPED, _SURPRISE = 0.4, 1.8  # the carried mask's likeness, and the rise in the flow's error, when it is wiped out
_STILL_LIKENESS = 0.4
_MOVES_ALIKE, _MOVES_APART, _LEAST_RESIDUAL = 2.0, 5.0, 0.05  # the target's own motion over the background's
_UNBACKED = 0.6
_NOISIER = 2.0  # a bright target can have this much more noise than its background
_BLANK = 0.9  # the fall in log texture
_STILL_SPEED, _STILL_GAIN = 0.7, 1.4  # working pixels; how much better the flow may match than no motion does


@loop
def start(usual: Any, measures: Any) -> None:
    # The frame that was just learned scores higher than the next ones will.
    usual.quick = 0.7 * min(measures.mask_quick, 1.5)
    usual.slow = 0.7 * min(measures.mask_slow, 1.5)
    usual.texture, usual.flow_error = measures.mask_texture, -1


@inline
def remember(usual: Any, measures: Any) -> None:
    usual.quick += _MEMORY * (measures.mask_quick - usual.quick)
    usual.slow += _MEMORY * (measures.mask_slow - usual.slow)
    usual.texture += _MEMORY * (measures.mask_texture - usual.texture)
    usual.flow_error += (_MEMORY if usual.flow_error >= 0 else 1) * (measures.near_flow_error - usual.flow_error)


@inline
def _likeness(usual: Any, score: float) -> float:
    """A mean score of the quick SVM as a share of the usual one: about 1 on the target, and 0 or less off it."""
    return 1 + (score - usual.quick) / max(usual.quick, _LEAST_SCORE)


@inline
def _is_blank(usual: Any, measures: Any) -> bool:
    """A plain cover can have the target's colour, but not its texture."""
    return measures.mask_texture < usual.texture - _BLANK


@inline
def _has_only_turned(usual: Any, measures: Any, area_ratio: float) -> bool:
    """A sharp turn outdates the positions and directions that the SVMs know, but not the size or the colours."""
    is_same_size = 1 / _SAME_AREA < area_ratio < _SAME_AREA
    return is_same_size and measures.mask_slow > _TURNED * max(usual.slow, _LEAST_SCORE)


@inline
def is_gone(usual: Any, measures: Any, area_ratio: float) -> bool:
    """The mask does not look like the target, or is doubtful where the picture has changed at a stroke."""
    is_surprise = usual.flow_error >= 0 and measures.near_flow_error + 1 > _SURPRISE * (usual.flow_error + 1)
    if measures.mask_quick <= 0 or (is_surprise and _is_blank(usual, measures)):
        return True
    if _has_only_turned(usual, measures, area_ratio):
        return False
    is_wiped = is_surprise and _likeness(usual, measures.carried_quick) < _WIPED
    return _likeness(usual, measures.mask_quick) < (_GONE_IF_WIPED if is_wiped else _GONE)


@inline
def is_unchanged(usual: Any, measures: Any) -> bool:
    """The target looks as it did, has changed no more than the rest, and its flow is small and explains nothing."""
    error = measures.near_still_error
    is_noise = error <= _NOISIER * measures.far_still_error + 1 or measures.far_count == 0
    is_flow_idle = error <= _STILL_GAIN * measures.near_flow_error + 0.05 and measures.near_speed < _STILL_SPEED
    return is_noise and is_flow_idle and _likeness(usual, measures.carried_quick) > _STILL_LIKENESS


@loop
def match(usual: Any, measures: Any) -> float:
    """How well a probe fits the target's look and, a little, its old shape: about 0 to 1."""
    quick, shape = _likeness(usual, measures.mask_quick), _likeness(usual, measures.carried_quick)
    slow = 1 + (measures.mask_slow - usual.slow) / max(usual.slow, 2 * _LEAST_SCORE)
    return 0.59 * min(quick, 1) + 0.29 * min(slow, 1) + 0.12 * shape - _is_blank(usual, measures)


@inline
def guess_ceiling(state: Any, measures: Any) -> float:
    """The most that an outline which began as a guess can score. The SVMs back any guess, but motion does not."""
    ratio = measures.target_residual / max(measures.other_residual, _LEAST_RESIDUAL)
    backing = min(max((ratio - _MOVES_ALIKE) / (_MOVES_APART - _MOVES_ALIKE), 0.0), 1.0)
    state.motion_backing += _MEMORY * (backing - state.motion_backing)
    return _UNBACKED + (1 - _UNBACKED) * state.motion_backing


@loop
def score_of(measures: Any) -> float:
    """0..1: how firmly the SVMs back the mask, and how well the carried mask agrees with it."""
    backing = 0.3 * measures.carried_quick + 0.2 * measures.mask_quick + 0.2 * measures.mask_slow
    smaller, larger = min(measures.mask_count, measures.carried_count), max(measures.mask_count, measures.carried_count)
    return min(max(backing, 0.0), 1.0) * smaller / max(larger, 1)
