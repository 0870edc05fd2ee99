import cv2
import numpy as np
import pytest

from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.generated_crowds import swimmers
from gputrack.evaluation.metrics import jaccard
from gputrack.results.estimate import Estimate, Outline
from gputrack.review.steps import Runs, Stroke
from gputrack.review.strokes import after_stroke
from tests.review.reviewing import SHAPE, centre, disc, discs

PICTURE = discs(1)[0]


def stroked(before, *strokes, picture=PICTURE):
    outline = after_stroke(picture, None if before is None else Outline.from_coverage(before), strokes)
    return Estimate.from_outline(picture.shape[:2], outline, 1).mask


def dab(id_, right=0, **options):
    x, y = centre(id_, 0)
    return Stroke(points=((x + right, y),), radius=2, **options)


@pytest.mark.parametrize("size", [40, 300])
@pytest.mark.parametrize("reach", [0, 0.3])
def test_a_click_or_a_stroke_gives_a_whole_object_of_any_size(size, reach):
    clip = moving_clip(1, (540, 960), size=size, seed=1)
    x, y, width, height = clip.boxes[0].tolist()
    points = tuple((x + (0.5 + side * reach) * width, y + height / 2) for side in (-1, 1))
    assert jaccard(stroked(None, Stroke(points=points, radius=4), picture=clip.frames[0]), clip.masks[0]) > 0.88


def test_a_click_gives_an_object_of_the_ground_s_hue_or_a_small_grey_one():
    clip = moving_clip(1, size=120, seed=4, hue=0.5)
    x, y, width, height = clip.boxes[0].tolist()
    click = Stroke(points=((x + width / 2, y + height / 2),), radius=1)
    assert jaccard(stroked(None, click, picture=clip.frames[0]), clip.masks[0]) > 0.9
    tank = swimmers(1, (540, 960), count=12)
    fish = tank.labels[0] == 3
    y, x = np.argwhere(fish).mean(axis=0).tolist()
    picture = cv2.cvtColor(tank.frames[0], cv2.COLOR_GRAY2RGB)
    assert jaccard(stroked(None, Stroke(points=((x, y),), radius=2), picture=picture), fish) > 0.7


def test_erasing_from_a_plain_object_leaves_its_far_side():
    x, y = centre(1, 0)
    assert stroked(disc(1, 0), dab(1, right=5, is_object=False))[y, x - 7]


def test_a_stroke_takes_its_whole_part_along_and_nothing_else():
    both = disc(1, 0) | disc(2, 0)
    assert jaccard(stroked(disc(1, 0), dab(2)), both) > 0.9
    spilled = both.copy()
    spilled[20:40, 30:50] = spilled[80:100, 30:50] = True
    after = stroked(spilled, Stroke(points=((36, 30), (46, 30)), radius=2, is_object=False))
    assert after[20:40, 34:50].mean() < 0.1
    np.testing.assert_array_equal(after[60:], spilled[60:])
    assert not (after & ~spilled).any()


def test_a_stroke_parts_two_that_look_alike():
    left, right = (cv2.circle(np.zeros(SHAPE, np.uint8), (x, 60), 15, 1, -1) > 0 for x in (80, 108))
    picture = np.where((left | right)[:, :, None], 220, PICTURE).astype(np.uint8)
    stroke = Stroke(points=((102, 60), (116, 60)), radius=3, is_object=False)
    assert jaccard(stroked(left | right, stroke, picture=picture), left) > 0.8


def test_an_earlier_stroke_still_holds():
    erased = dab(2, right=6, is_object=False)
    x, y = erased.points[0]
    assert stroked(disc(1, 0), dab(2, right=-4))[int(y), int(x)]
    assert not stroked(disc(1, 0), erased, dab(2, right=-4))[int(y), int(x)]


def test_an_exact_stroke_changes_only_what_is_under_the_brush():
    added = stroked(disc(1, 0), dab(2, is_exact=True)) & ~disc(1, 0)
    assert 9 <= added.sum() <= 25
    assert not (added & (cv2.circle(np.zeros(SHAPE, np.uint8), centre(2, 0), 4, 1, -1) == 0)).any()


def test_a_stroke_off_the_frame_or_over_all_of_it_is_no_error():
    assert not stroked(None, Stroke(points=((-500, -500),), radius=2)).any()
    assert stroked(None, Stroke(points=((100, 60),), radius=500)).all()
    assert stroked(None, Stroke(points=((0.5, 0.5),), radius=1), picture=PICTURE[:1, :2]).any()


def test_runs_keep_every_pixel(rng):
    for corner in (False, True):
        mask = rng.random((9, 14)) < 0.5
        mask[0, 0] = mask[-1, -1] = corner
        restored = Runs.of(Outline.from_coverage(mask)).outline(mask.shape)
        np.testing.assert_array_equal(Estimate.from_outline(mask.shape, restored, 1).mask, mask)
