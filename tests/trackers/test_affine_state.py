import numpy as np

from gputrack.trackers.mivt import affine_state


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def test_matrices_are_the_published_product(rng):
    states = rng.uniform(0.2, 2, (6, 9))
    for state, matrix in zip(states.T, affine_state.matrices(states).transpose(2, 0, 1), strict=True):
        x, y, scale, turn, aspect, skew = state
        linear = rotation(turn) @ rotation(-skew) @ np.diag([scale, scale * aspect]) @ rotation(skew)
        np.testing.assert_allclose(matrix, np.c_[linear, [x, y]], atol=1e-5)


def test_a_box_survives_the_round_trip():
    np.testing.assert_allclose(affine_state.to_box(affine_state.from_box((3.5, 4, 21, 8))), (3.5, 4, 21, 8))
