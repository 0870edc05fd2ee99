from itertools import pairwise

import pytest
from sklearn.svm import SVC

import gputrack
from gputrack.evaluation.generated import blurred_clip, moving_clip
from gputrack.evaluation.metrics import jaccard, mistracked_pixel_rate
from gputrack.trackers.paper.options import PAPER_PRESETS
from gputrack.trackers.parts.particle_filter import ParticleFilter

BLURRED = blurred_clip()[:20].in_memory()


def paper(preset="paper", **options):
    return gputrack.DGACM(preset, **{"device": "cpu"} | options)


def error(tracker):
    return mistracked_pixel_rate(tracker.track(BLURRED.frames, box=BLURRED.boxes[0]).masks[-1], BLURRED.masks[-1])


def test_follows_the_papers_blurred_ellipse():
    assert error(paper()) < 0.105


def test_every_comparison_method_is_another_tracker():
    errors = {preset: error(paper(preset)) for preset in PAPER_PRESETS}
    assert len(set(errors.values())) == 6 and max(errors.values()) < 0.4
    assert errors["paper"] < min(errors["gac"], errors["no-morphology"])


def test_any_estimator_can_classify_and_is_left_unfitted():
    classifier = SVC()
    assert error(paper(classifier=classifier)) < 0.15
    assert not hasattr(classifier, "support_")


@pytest.mark.parametrize(("preset", "fits"), [("paper", 4), ("static", 1)])
def test_every_third_frame_replaces_three_tenths_of_the_samples(preset, fits):
    seen = []

    class Spy(SVC):
        def fit(self, X, y):
            seen.append(X.copy())
            return super().fit(X, y)

    clip = moving_clip(9, noise=30)  # noise makes every block's histogram its own
    paper(preset, classifier=Spy()).track(clip.frames, mask=clip.masks[0])
    assert len(seen) == fits
    assert all(0.25 < (before != after).any(1).mean() < 0.35 for before, after in pairwise(seen))


def test_the_particle_filter_finds_a_moved_target(device, rng):
    clip = moving_clip(8, (60, 81), size=20, speed=4)
    frames = [gputrack.frame.Frame(frame) for frame in clip.frames]
    particles = ParticleFilter(device, rng, frames[0], clip.boxes[0], 40, 20.0)
    for frame in frames[1:]:
        boxes, likelihoods = particles.step(frame, 3.0, 0.01)
    assert abs(clip.boxes[-1] - clip.boxes[0])[:2].max() > 8
    assert abs(likelihoods @ boxes / likelihoods.sum() - clip.boxes[-1])[:2].max() < 4


@pytest.mark.parametrize("options", [{}, {"classifier": SVC(), "contour": "drlse"}], ids=["paper", "other parts"])
def test_the_whole_tracker_agrees_on_cuda(cuda, options):
    clip = moving_clip(4, (70, 91), size=36).in_memory()
    tracks = [
        paper(device=each, particles=20, **options).track(clip.frames, box=clip.boxes[0]) for each in ("cpu", cuda)
    ]
    assert jaccard(tracks[0].masks[-1], clip.masks[-1]) > 0.6
    assert jaccard(tracks[0].masks[-1], tracks[1].masks[-1]) > 0.93


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": 1.0}, "unstable"),
        ({"keep": 2}, "keep"),
        ({"contour": "snake"}, "contour must be"),
        ({"classifier": "svm"}, "fit and predict"),
        ({"gamma": 1}, "no option 'gamma'"),
        ({"preset": "fast"}, "preset must be"),
        ({"preset": "default", "alpha": 2}, 'preset="paper"'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        paper(**options)
