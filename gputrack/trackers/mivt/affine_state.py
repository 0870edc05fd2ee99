"""IVT's six affine parameters: centre x and y, scale (width over 32), rotation, aspect (height over width), skew."""

import numpy as np

from gputrack.backends.layouts import PATCH_SIDE
from gputrack.geometry import Box

X, Y, SCALE, ROTATION, ASPECT, SKEW = range(6)
_CORNERS = PATCH_SIDE / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def from_box(box: Box) -> np.ndarray:
    """The centre is a point, so pixel centres lie at whole numbers."""
    x, y, width, height = box
    return np.array([x + width / 2 - 0.5, y + height / 2 - 0.5, width / PATCH_SIDE, 0, height / width, 0])


def to_box(state: np.ndarray) -> Box:
    """The box before rotation and skew."""
    x, y, scale, _, aspect, _ = state.tolist()
    width = scale * PATCH_SIDE
    return x + 0.5 - width / 2, y + 0.5 - width * aspect / 2, width, width * aspect


def matrices(states: np.ndarray) -> np.ndarray:
    """``(2, 3, N)`` maps from offsets about the patch's centre to the image, for ``(6, N)`` states.

    The linear part is R(rotation) R(-skew) diag(scale, scale aspect) R(skew): a rotation plus a reflection.
    """
    angles = np.array([states[ROTATION], states[ROTATION] - 2 * states[SKEW]], np.float32)
    sizes = states[SCALE] * (0.5 + states[ASPECT] * [[0.5], [-0.5]])
    (turn_cos, flip_cos), (turn_sin, flip_sin) = sizes * np.cos(angles), sizes * np.sin(angles)
    return np.array(
        [[turn_cos + flip_cos, flip_sin - turn_sin, states[X]], [turn_sin + flip_sin, turn_cos - flip_cos, states[Y]]]
    )


def corners(matrix: np.ndarray) -> np.ndarray:
    """``(4, 2)`` points, clockwise from the patch's top left."""
    return _CORNERS @ matrix[:, :2].T + matrix[:, 2]
