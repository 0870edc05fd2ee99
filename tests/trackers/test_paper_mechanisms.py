"""A test for each mechanism of the paper's DGACM, which fails if that one is broken."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import disk

from gputrack.backends import select
from gputrack.evaluation.metrics import jaccard
from gputrack.frame import Frame
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.marks import Mark
from gputrack.trackers.paper.block_classifier import SAMPLES_PER_CLASS, BlockClassifier
from gputrack.trackers.paper.follower import PaperFollower, _ContourStage
from gputrack.trackers.paper.options import PaperOptions
from gputrack.trackers.parts.particle_filter import ParticleFilter
from tests.oracles import levelset
from tests.oracles.volume import edge_indicator

CPU = select("cpu")
Y, X = np.indices((96, 160))
RED, GREEN, BLUE = (220, 40, 40), (40, 220, 40), (40, 40, 120)


def disc(x, radius=18):
    return np.hypot(X - x, Y - 48) < radius


def frame_of(mask, colour=RED):
    return Frame(np.where(mask[:, :, None], colour, BLUE).astype(np.uint8))


def started(rng, mark=None, **options):
    follower = PaperFollower(CPU, rng, PaperOptions(**options))
    return follower, follower.start(frame_of(disc(40)), mark or Mark.checked(mask=disc(40)))


def estimate_of(mask):
    return Estimate.from_outline(mask.shape, Outline.from_coverage(mask), 1.0)


def test_a_box_is_cut_to_its_object(rng):
    assert jaccard(started(rng, Mark.checked(box=(16, 24, 48, 48)))[1].mask, disc(40)) > 0.95


@pytest.mark.parametrize(("shift", "restarts"), [(14, True), (22, False)])
def test_the_contour_restarts_the_filter_only_if_their_boxes_agree(rng, shift, restarts):
    """Eq. 21: the boxes are 35 wide, so they share more than half up to a shift of 17."""
    follower, first = started(rng)
    moved = estimate_of(disc(40 + shift))
    follower.learn(frame_of(moved.mask, GREEN), moved)
    expected = moved.box if restarts else first.box
    np.testing.assert_allclose(follower._filter.particles, np.tile(expected, (300, 1)))
    np.testing.assert_allclose(follower._located, expected)
    likeness = follower._filter.weigh(frame_of(moved.mask, GREEN), moved.box[None])
    assert (likeness > 0.99) == restarts


def test_the_search_region_follows_the_filter_alone(rng):
    follower, _ = started(rng, iterations=1)
    for x in range(46, 113, 6):  # with no ``learn``, the contour never moves the filter
        estimate = follower.propose(frame_of(disc(x)))
    assert estimate.mask[disc(112)].all()


def test_the_filter_weighs_colour_and_texture_and_resamples(rng):
    stripes = Frame(np.dstack([100 + 9 * (X % 2) * (X < 50) + 100 * (X > 100)] * 3).astype(np.uint8))
    striped, plain, bright = boxes = np.array([(x, 30.0, 30, 30) for x in (10, 60, 120)])
    weights = ParticleFilter(CPU, rng, stripes, plain, 9, 20.0).weigh(stripes, boxes)
    assert weights[1] > 0.99 and weights[[0, 2]].max() < 0.05
    assert ParticleFilter(CPU, rng, stripes, striped, 9, 1.0).weigh(stripes, bright[None]) > np.exp(-2.001)

    particles = ParticleFilter(CPU, rng, frame_of(disc(40)), estimate_of(disc(40)).box, 300, 200.0)
    tried, _ = particles.step(frame_of(disc(46)), 6.0, 0.03)
    assert tried[:, 2].std() > 0.5
    assert (particles.particles[:, 0] - tried[:, 0]).mean() > 3


@pytest.mark.parametrize("least_overlap", [0.2, 0.8])
def test_a_block_is_target_if_enough_of_it_is(rng, least_overlap):
    """Eq. 1. The target has code 1, so a block's histogram holds its overlap."""

    class Spy:
        def fit(self, X, y):
            self.overlaps = X[:, 1].reshape(2, SAMPLES_PER_CLASS)

    classifier, mask = BlockClassifier(CPU, rng, 2, 5, Spy()), disc(40)[24:72, 16:64]
    classifier.learn(mask[:, :, None].astype(np.uint16), mask, least_overlap, keep=0.0)
    background, target = classifier._estimator.overlaps
    assert least_overlap - 0.1 < background.max() < least_overlap - 1e-3 < target.min() < least_overlap + 0.1


def test_an_update_teaches_the_classifier_the_contours_new_colours(rng):
    def follows_a_new_colour(update_every):
        follower, first = started(rng, update_every=update_every, keep=0.2)
        follower.propose(frame_of(disc(40), GREEN))
        follower.learn(frame_of(disc(40), GREEN), first)
        green = follower._codes[48 - follower._region.top, 40 - follower._region.left, 0]
        target_samples = follower._classifier._samples[1]
        return target_samples[:, green].mean() > 0.5

    assert follows_a_new_colour(1) and not follows_a_new_colour(None)


@pytest.mark.parametrize("dilation", [4, 10], ids=["on the classified edge", "beyond it"])
def test_the_contour_starts_from_the_opening_and_follows_equation_16(rng, dilation):
    """Every weight differs from the others and from its default, so that none can stand in for another."""
    flow = {"iterations": 6, "mu": 0.3, "timestep": 0.3, "epsilon": 2.5}
    options = PaperOptions(erosion=3, dilation=dilation, alpha=2.0, beta=0.7, balloon=1.1, **flow)
    grey = ndimage.gaussian_filter(rng.normal(128, 25, X.shape), 2)
    classified = disc(60) | disc(90, 2)
    stage = _ContourStage(CPU, options, X.shape)
    stage.grey[:], stage.classified[:] = grey, 255 * classified

    opened = ndimage.binary_dilation(ndimage.binary_erosion(classified, disk(3)), disk(dilation))
    g, g_classified = (edge_indicator(image, 1.5, (1, 1)) for image in (grey, 255 * classified))
    edge = 2.0 * np.where(opened, g, 1) + 0.7 * np.maximum(g_classified + classified * (g - 1), 0)
    expected = levelset.evolve(np.where(opened, -2, 2), edge, 1.1 * g, **flow)
    near = abs(expected) < 1
    assert np.quantile(abs(stage.evolve() - expected)[near], 0.9) < 0.005
    assert not (stage.evolve() < 0)[disc(90, 4)].any()
