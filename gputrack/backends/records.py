"""Small records of named floats. The mask tracker's kernels read them from buffers, so that a graph can replay."""

from typing import Any

import numpy as np

TABLE_BITS = 14
"""A hashed grid has 2¹⁴ weights."""

_VIEW = ("width", "height", "channels", "left", "top", "step_x", "step_y", "gain", "offset")
_SUMMARY = ("count", "x", "y", "left", "top", "right", "bottom")


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, np.float32) for part in names for name in part.split()])


def _summary(prefix: str, *planes: str) -> str:
    """What ``summary.summarise`` writes: how many pixels, their mean position and bounds, and the planes' means."""
    return " ".join(f"{prefix}_{name}" for name in (*_SUMMARY, *planes))


def _view(prefix: str) -> str:
    """What ``resample.resample`` reads."""
    return " ".join(f"{prefix}_{name}" for name in _VIEW)


SETTINGS = _record(
    _view("now"),
    _view("before"),
    "to_last_scale_x to_last_scale_y to_last_x to_last_y last_height last_width",  # a pixel's place in the last mask
    "position_x position_y",  # a pixel's side, in target sizes
    "window_width window_height",  # in frame pixels
    "prior_trust motion_trust is_grey phase",
)
"""What the host tells the device of a frame."""

MEASURES = _record(
    _summary("carried", "flow_x", "flow_y", "recent", "lasting"),
    _summary("near", "speed", "flow_error", "still_error"),
    _summary("far", "still_error"),
    _summary("all", "contrast_x", "contrast_y"),
    _summary("mask", "recent", "lasting", "texture"),
    "affine_u affine_ux affine_uy affine_v affine_vx affine_vy",  # the background's flow
    "target_residual other_residual",  # median departures from that flow
)
"""What the device finds in a frame."""

WEIGHTS = _record(
    "recent lasting score_limit prior error_scale motion motion_low motion_high motion_pivot match",
    "distance_slope distance_free distance_limit bias length length_floor contrast_scale",
)
"""How the evidence is summed."""


def fields(record: np.dtype) -> tuple[str, ...]:
    return record.names or ()


def span(record: np.dtype, prefix: str) -> slice:
    """Where the fields that start with ``prefix`` lie in a record's buffer."""
    indices = [index for index, name in enumerate(fields(record)) if name.startswith(prefix)]
    return slice(indices[0], indices[-1] + 1)


C_FIELDS: dict[str, Any] = {
    f"{name}_FIELDS": ", ".join(fields(record))
    for name, record in (("SETTINGS", SETTINGS), ("MEASURES", MEASURES), ("WEIGHTS", WEIGHTS))
}
"""The macros that ``kernels/records.cuh`` needs."""
