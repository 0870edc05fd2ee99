"""CrowdTracker's outlines follow each object's own edge, and take in its limbs."""

import cv2
import numpy as np
import pytest

from gputrack import CrowdTracker
from gputrack.evaluation.crowds import mean_overlap
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.trackers.crowd.tracing import Detail, trace
from gputrack.trackers.parts.scene import ZERO
from tests.crowds import body, film, scene, two_lanes


def disc(x, y, radius):
    """How much of each pixel it covers, by sampling each 64 times."""
    rows, columns = (np.indices((120 * 8, 160 * 8)) + 0.5) / 8 - 0.5
    return (np.hypot(columns - x, rows - y) < radius).reshape(120, 8, 160, 8).mean(axis=(1, 3))


@pytest.mark.parametrize(
    ("make", "divisions"),
    [(lambda: swimmers(30, (160, 200), count=3), False), (lambda: nuclei(6, (150, 150), count=12), True)],
    ids=["swimmers", "nuclei"],
)
def test_outlines_fit_the_true_masks(make, divisions):
    clip = make()
    assert mean_overlap(CrowdTracker(divisions=divisions).track(clip.frames).labels, clip.labels) > 0.955


def test_the_contours_of_faint_and_strong_objects_are_right_to_a_fraction_of_a_pixel():
    centres = np.array([(40.3, 40.6), (100.7, 80.2)])
    picture = 200 - 110 * disc(*centres[0], 7.4) - 180 * disc(*centres[1], 7.4)
    estimates = CrowdTracker().init(picture.astype(np.uint8))
    for estimate, centre in zip(estimates.values(), centres, strict=True):
        (contour,) = estimate.contours
        radii = np.hypot(*(contour - centre).T)
        assert abs(radii.mean() - 7.4) < 0.2 and radii.std() < 0.12
        np.testing.assert_array_equal(estimate.box, cv2.boundingRect(estimate.mask.view(np.uint8)))


def with_tail_and_shadow(image, time):
    x = 40 + 16 * time
    body(image, x, 72, 160, (14, 12))
    cv2.line(image, (x - 36, 56), (x, 56), 150, 2)
    body(image, x, 56, 60, (14, 7))


def test_a_faint_tail_is_a_part_of_the_outline_and_a_shadow_is_not(cuda):
    frames = film(with_tail_and_shadow, 13, scene(shape=(90, 260)))[::3]
    for device in ("cpu", cuda):
        mask = CrowdTracker(device=device).track(frames)[1].masks[1]
        assert mask[56, 54:88].all() and not mask[68:].any()


def test_a_broad_tail_is_joined_to_its_body():
    def draw(image, time):
        x = 130 + 100 * time
        cv2.line(image, (x - 120, 50), (x, 50), 150, 7)
        body(image, x, 50, 40, (50, 28))

    mask = CrowdTracker().track(film(draw, 7, scene(shape=(240, 800))))[1].masks[3]
    assert mask[47:52, 320:430].all()


def test_a_thin_part_is_not_cut_off_beside_a_strong_one():
    evidence = np.full((20, 30), ZERO, np.uint8)
    evidence[10, 4:26] = 90  # a leg, with a knee in its middle
    evidence[10, 14:16] = 250
    leg = np.array([[10, 4, 26, 0]], np.int32)
    outlines = trace(leg, np.array([False]), Detail(evidence, evidence, 1, None, np.zeros_like(evidence)))
    assert outlines.run_lengths.sum() == 22 and outlines.run_values.min() > 127


def test_in_a_grainy_scene_no_limbs_are_grown():
    street = scene()
    street[95:] = np.where(np.arange(160) % 8 < 4, 140, 240)
    assert not CrowdTracker().track(film(with_tail_and_shadow, 8, street))[1].masks[3][56, :70].any()


def test_a_reflection_is_not_a_part_of_the_outline():
    def draw(image, time):
        body(image, 20 + 4 * time, 60, axes=(16, 9))
        body(image, 20 + 4 * time, 43, 110, (6, 2))

    assert not CrowdTracker().track(film(draw))[1].masks[10][:48].any()


def test_an_outline_does_not_spread_beyond_the_arena():
    rows, columns = np.indices((120, 160))
    arena = rows + columns < 92
    outline = list(CrowdTracker(arena=arena).stream(film(two_lanes)))[10].estimates[1].outline
    assert not outline.coverage()[~arena[outline.region.slices]].any()


@pytest.mark.parametrize(("side", "is_traced"), [(30, True), (33, False)])
def test_a_crowd_of_over_a_thousand_has_outlines_of_whole_pixels(side, is_traced):
    cell = body(scene(shape=(14, 14)), 7, 7, axes=(3, 3))
    estimates = CrowdTracker().init(np.tile(cell, (side, side)))
    assert len(estimates) == side**2
    assert (len(np.unique(estimates[1].outline.values)) > 2) == is_traced
