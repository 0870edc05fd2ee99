import numpy as np

from gputrack.trackers.parts.presence import Presence, Thresholds


def presence():
    model = Presence(Thresholds(keep=0.5, regain=0.7, floor=0.1, floor_elsewhere=0.4))
    for _ in range(20):
        model.record(0.9)
    return model


def test_a_sudden_fall_is_a_loss_and_a_slow_one_is_not():
    model = presence()
    assert not model.accepts(0.3)
    for score in np.linspace(0.9, 0.3, 10):
        assert model.accepts(score)
        model.record(score)
    assert model.accepts(0.3) and not model.accepts(0.3, elsewhere=True)


def test_regaining_takes_more_than_keeping():
    model = presence()
    assert model.accepts(0.5)
    model.record(None)
    assert not model.accepts(0.5) and model.accepts(0.7)


def test_the_sweep_comes_near_every_point_of_the_frame():
    model = presence()
    places = np.array([(20, 30), *(place for _ in range(40) for place in model.places(20, 30, 40, (200, 300), 4))])
    points = np.stack(np.mgrid[0:301:10, 0:201:10], -1).reshape(-1, 1, 2)
    assert np.linalg.norm(points - places, axis=2).min(1).max() < 40
