import numpy as np
import pytest

from gputrack import OpenCVTracker
from tests.footage import BrightTracker, square_box, squares


def test_frames_are_bgr_and_boxes_whole_numbers():
    red_only = [frame * np.array([0, 0, 1], np.uint8) for frame in squares(2)]
    tracker = OpenCVTracker(BrightTracker())
    assert tracker.init(red_only[0], square_box(0)) is None
    found, box = tracker.update(red_only[1])
    assert (found, box) == (True, square_box(1))
    assert {type(value) for value in box} == {int}
    assert tracker.update(red_only[1][:, :, ::-1]) == (False, (0, 0, 0, 0))
    with pytest.raises(ValueError, match="could not read"):
        tracker.update(None)


def test_the_default_follows_a_square():
    first, *rest = squares(10)
    tracker = OpenCVTracker(device="cpu")
    tracker.init(first, square_box(0))
    np.testing.assert_allclose([tracker.update(frame)[1] for frame in rest][-1], square_box(9), atol=2)
