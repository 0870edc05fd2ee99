import cv2
import numpy as np
import pytest

from gputrack.backends.planes import BY_FORCE, CLEAR, SPEED, STRONGEST, VETO_REACH, WEAKEST, WITNESS
from gputrack.backends.records import EXTENT, OUTLINE, RUN, SETTINGS
from gputrack.results.estimate import Outline
from tests.ops.records import filled
from tests.oracles import plate as plates

SHAPE, SIDE = (64, 96), 16


class Contest:
    """Objects whose windows are the whole frame, and whose extents are the bounds of their coverage and a rim."""

    def __init__(self, device, coverages, ids, strengths=BY_FORCE, number=1):
        self.device, count = device, len(coverages)
        extents, parts, start = np.zeros(count, EXTENT), [], 0
        for coverage, id_ in zip(coverages, ids, strict=True):
            x, y, w, h = cv2.boundingRect(coverage)
            left, top, right, bottom = max(x - 2, 0), max(y - 1, 0), min(x + w + 1, SHAPE[1]), y + h
            parts.append(coverage[top:bottom, left:right].ravel())
            extents[len(parts) - 1] = start, left, top, right, bottom, 0, id_
            start += parts[-1].size
        extents["strength"] = strengths
        window = {"left": 0, "top": 0, "width": SHAPE[1], "height": SHAPE[0]}
        self.settings = filled(device, SETTINGS, count, id=ids, contest=number, overrule=1.2, **window)
        self.inputs = self.settings, device.upload(extents, EXTENT), device.upload(np.concatenate(parts), np.uint8)

    def claim(self, forces, claims):
        self.device.outlines.claim(*self.inputs, self.device.upload(forces), claims)

    def encode(self, claims, room=30_000):
        device = self.device
        total, outlines, runs = (
            device.zeros(1, np.int32),
            filled(device, OUTLINE, len(self.settings)),
            device.empty(room, RUN),
        )
        device.outlines.encode(*self.inputs, claims, total, outlines, runs)
        return device.download(total)[0], device.download(outlines), device.download(runs)


def assert_codes(coded, runs, coverage):
    expected = Outline.from_coverage(coverage)
    if expected is None:
        assert coded["area"] == coded["run_count"] == 0
        return
    own = runs[coded["first_run"] :][: coded["run_count"]]
    x, y, w, h = expected.box()
    assert (coded["region"].tolist(), coded["box"].tolist()) == (expected.region, (x, y, x + w, y + h))
    assert coded["area"] == expected.area()
    np.testing.assert_array_equal([own["end"], own["value"]], [expected.lengths.cumsum(), expected.values])


def blob(rng):
    noise = cv2.GaussianBlur(rng.normal(size=SHAPE), (0, 0), 6)
    return (1000 * (noise / noise.std() - 0.3)).clip(0, 255).astype(np.uint8)


def test_runs_match_the_hosts(device, rng):
    dot, faint, strip = np.zeros((3, *SHAPE), np.uint8)
    dot[63, 95], faint[5:9, 3:9], strip[4:9, 7:39] = 128, 127, 255
    coverages = [blob(rng), dot, faint, np.full(SHAPE, 255, np.uint8), rng.integers(0, 256, SHAPE, np.uint8), strip]
    total, outlines, runs = Contest(device, coverages, range(1, 7), number=0).encode(device.zeros((1, 1), np.uint64))
    assert total == outlines["run_count"].sum() and not outlines["taken"].any()
    for coded, coverage in zip(outlines, coverages, strict=True):
        assert_codes(coded, runs, coverage)


def test_runs_that_do_not_fit_are_counted(device, rng):
    noise = rng.integers(0, 256, SHAPE, np.uint8)
    total, *_ = Contest(device, [noise], [1], number=0).encode(device.zeros((1, 1), np.uint64), room=100)
    assert total == len(Outline.from_coverage(noise).lengths)


@pytest.mark.parametrize("strengths", [(BY_FORCE,) * 4, (WEAKEST, STRONGEST, BY_FORCE, BY_FORCE)])
def test_each_pixel_goes_to_the_strongest_claim_and_then_the_lowest_id(device, rng, strengths):
    ids, coverages, claims = [7, 2**32 - 1, 900, 3], [blob(rng) for _ in range(4)], device.zeros(SHAPE, np.uint64)
    ramp = np.linspace(-4, 4, SIDE) * np.ones((SIDE, 1))
    forces = np.array([ramp, -ramp, ramp * 0 + 1, ramp * 0 + 1])
    Contest(device, [np.full(SHAPE, 255, np.uint8)], [1], STRONGEST, number=4).claim(forces[:1], claims)  # outdated
    contest = Contest(device, coverages, ids, strengths, number=5)
    contest.claim(forces, claims)
    _, outlines, runs = contest.encode(claims)

    fixed = {WEAKEST: -99, STRONGEST: 99}
    wants = [cv2.resize(force, SHAPE[::-1]) + fixed.get(each, 0) for force, each in zip(forces, strengths, strict=True)]
    wants = np.where(np.greater(coverages, 127), wants, -np.inf)
    order = np.argsort(ids)
    winners = order[wants[order].argmax(0)]
    for n, coverage in enumerate(coverages):
        taken = (coverage > 127) & (winners != n)
        assert outlines[n]["taken"] == taken.sum()
        assert_codes(outlines[n], runs, coverage * ~taken)

    masks, distance = rng.random((4, SIDE, SIDE)), rng.uniform(0, 16, (4, SIDE, SIDE))
    features, motion = rng.uniform(-20, 270, (4, 12, SIDE, SIDE)), rng.normal(size=(4, 3, SIDE, SIDE))
    moved_plate = rng.integers(0, 256, (4, 4, SIDE, SIDE)) * (rng.random((4, 4, SIDE, SIDE)) < 0.7)
    kept, labels, plate = device.empty(masks.shape), device.empty(masks.shape), device.empty(masks.shape, np.int32)
    inputs = (
        *map(device.upload, (masks, features, distance, motion)),
        device.upload(plates.pack(moved_plate), np.int32),
    )
    device.outlines.accept(contest.settings, *inputs, 0.7, claims, kept, labels, plate)

    seen, is_clear = np.array([plates.colours(each) for each in features]), (distance >= CLEAR) & (masks < 0.2)
    is_renewed = is_clear | (moved_plate[:, 3] == 0)
    stored = plates.unpack(device.download(plate))
    np.testing.assert_allclose(stored[:, :3], np.where(is_renewed[:, None], seen, moved_plate[:, :3]), atol=0.501)
    np.testing.assert_array_equal(stored[:, 3], np.where(is_clear, 255, moved_plate[:, 3]))
    objection = motion[:, SPEED] * (distance < VETO_REACH)
    is_others = (np.isfinite(wants).any(0) & (winners != np.arange(4)[:, None, None]))[:, 2::4, 3::6]
    expected = np.where(is_others & (masks > 0.5), 0, masks)
    signs = np.where(expected > 0.5, 1, -1)
    np.testing.assert_allclose(device.download(kept), expected, rtol=1e-6)
    unless_overruled = signs * (signs * objection >= -0.7) * (abs(expected - 0.5) >= 0.2)
    np.testing.assert_array_equal(device.download(labels), np.where(motion[:, WITNESS] < -1.2, -1, unless_overruled))
