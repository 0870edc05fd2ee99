import numpy as np

from gputrack.trackers.parts.presence import Presence, Thresholds, accepts, end_frame
from gputrack.trackers.parts.sweep import Sweep

THRESHOLDS = Thresholds(keep=0.5, regain=0.7, floor=0.1, floor_elsewhere=0.4)


def test_a_sudden_fall_is_a_loss_and_a_slow_one_is_not():
    presence = Presence(recent=0.9, usual=0.9)
    assert not accepts(presence, THRESHOLDS, 0.3, False)
    for score in np.linspace(0.9, 0.3, 10):
        assert accepts(presence, THRESHOLDS, score, False)
        end_frame(presence, True, score)
    assert accepts(presence, THRESHOLDS, 0.3, False) and not accepts(presence, THRESHOLDS, 0.3, True)


def test_regaining_takes_more_than_keeping():
    presence = Presence(recent=0.9, usual=0.9)
    assert accepts(presence, THRESHOLDS, 0.5, False)
    end_frame(presence, False, 0.0)
    assert not accepts(presence, THRESHOLDS, 0.5, False) and accepts(presence, THRESHOLDS, 0.7, False)


def test_the_sweep_comes_near_every_point_of_the_frame():
    sweep = Sweep(20, 30, 40, (200, 300))
    places = np.array([(20, 30), *(sweep.next_place() for _ in range(160))])
    points = np.stack(np.mgrid[0:301:10, 0:201:10], -1).reshape(-1, 1, 2)
    assert np.linalg.norm(points - places, axis=2).min(1).max() < 40
