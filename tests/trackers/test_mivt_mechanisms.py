"""A test for each mechanism of IVT and MIVT, which fails if that one is broken."""

import numpy as np
import pytest
from scipy import ndimage

from gputrack.backends import select
from gputrack.evaluation import alterations
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import box_overlaps
from gputrack.frame import Frame
from gputrack.session.marks import Mark
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.ivt import IVT, MIVT
from gputrack.trackers.mivt import affine_state
from gputrack.trackers.mivt.appearance import BATCH, Appearance

BOX = (24, 24, 32, 32)
STILL = (0,) * 6


def texture(seed):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(80, 80)), 2.5)
    return np.float32(128 + 40 * values / values.std())


FIRST, SECOND, THIRD = map(texture, range(3))
OPTIONS = {"device": "cpu", "intensity_range": (0, 255)}


def model_of(looks, forget=1.0, cue="grey"):
    """An appearance model that starts from the first look and learns the others; and its error for any look."""
    model = Appearance(select("cpu"), Frame(FIRST[:, :, None]), [cue], 1, forget)
    matrices = affine_state.matrices(affine_state.from_box(BOX)[:, None])

    def error(look):
        return model.errors(Frame(look[:, :, None]), matrices).item()

    for index, look in enumerate(looks):
        error(look)
        (model.learn if index else model.centre_on)(model.patch(0))
    return error


def test_a_batch_of_five_moves_the_mean_and_gives_the_basis_its_directions():
    before = model_of([FIRST] + [SECOND] * (BATCH - 2))
    after = model_of([FIRST] + [SECOND] * (BATCH - 1))
    assert before(SECOND) > 10 and after(THIRD) > 10
    assert max(after(FIRST), after(SECOND), after(2 * SECOND - FIRST)) < 0.01


def test_the_edge_cue_ignores_brightness_and_the_grey_cue_does_not():
    assert model_of([FIRST], cue="edge")(FIRST + 30) < 1e-3 < 10 < model_of([FIRST])(FIRST + 30)
    assert model_of([FIRST], cue="edge")(SECOND) > 0.1


@pytest.mark.parametrize("kind", [IVT, MIVT])
def test_a_new_look_is_learned_and_the_old_one_forgotten(kind):
    def last_score(forget):
        tracker = kind("paper", deviations=STILL, particles=2, forget=forget, **OPTIONS)
        return tracker.track([FIRST] * 10 + [SECOND] * 11, box=BOX).scores[-1]

    assert 0.5 < last_score(1.0) < 0.85 and last_score(0.2) > 0.97


def test_the_particle_is_chosen_by_the_cue_weights():
    """One cue is blind at first, and so loses its weight. Then the two disagree, and it has the stronger contrast."""
    blind = np.zeros_like(FIRST)
    frames = [np.dstack([FIRST, blind, blind])] * 2
    frames.append(np.dstack([np.roll(FIRST, 4, 1), 255 * (np.indices(FIRST.shape)[1] >= 52), blind]))
    cues = [lambda rgb: rgb[:, :, 0], lambda rgb: 5 * rgb[:, :, 1]]
    track = MIVT("paper", cues=cues, deviations=(4, 0, 0, 0, 0, 0), **OPTIONS).track(frames, box=BOX)
    np.testing.assert_allclose(track[2].cue_weights, [1, 0])
    assert track.boxes[2, 0] == pytest.approx(BOX[0] + 4, abs=0.3)
    assert track.scores[2] > 0.95


def particles_after_a_frame(preset="paper", **options):
    """How far right the particles lie, once the target has moved 2 pixels that way."""
    engine = IVT(preset, deviations=(5, 0, 0, 0, 0, 0), **options, **OPTIONS).engine()
    engine.step(Frame(FIRST[:, :, None]), {1: Mark.checked(BOX)})
    engine.step(Frame(np.roll(FIRST, 2, 1)[:, :, None]), {})
    return engine._followers[1]._particles[affine_state.X] - affine_state.from_box(BOX)[affine_state.X]


def test_particles_are_resampled_by_their_likelihood_at_the_temperature():
    cold, hot = particles_after_a_frame(), particles_after_a_frame(temperature=1e6)
    assert cold.mean() == pytest.approx(2, abs=0.2) and cold.std() < 0.5
    assert hot.std() == pytest.approx(5, rel=0.15)


def test_every_affine_parameter_is_searched():
    def moved(matrix):
        return ndimage.affine_transform(FIRST, matrix, 39.5 - matrix @ (39.5, 39.5), mode="nearest")

    def state(look, deviations):
        tracker = IVT("paper", deviations=deviations, **OPTIONS)
        return tracker.track([FIRST, look], box=BOX)[1].state

    cos, sin = np.cos(0.15), np.sin(0.15)
    assert state(moved(np.eye(2) / 1.1), (0, 0, 0.1, 0, 0, 0))[2] == pytest.approx(1.1, abs=0.01)
    assert state(moved(np.array([[cos, -sin], [sin, cos]])), (0, 0, 0, 0.1, 0, 0))[3] == pytest.approx(0.15, abs=0.01)
    assert state(moved(np.diag([1 / 1.1, 1])), (0, 0, 0, 0, 0.1, 0))[4] == pytest.approx(1.1, abs=0.01)


def test_only_the_default_keeps_its_last_state_among_the_particles():
    boxes = {
        preset: IVT(preset, particles=20, **OPTIONS).track([FIRST] * 3, box=BOX).boxes
        for preset in ("default", "paper")
    }
    np.testing.assert_allclose(boxes["default"], [BOX] * 3)
    assert abs(boxes["paper"][1] - BOX).max() > 0.1


@pytest.mark.parametrize("name", ["ivt", "mivt"])
def test_only_the_default_gives_a_target_up_and_finds_it_far_away(name):
    clip = moving_clip(4, (100, 260), size=30, speed=1).in_memory()
    blank = alterations.painted_over(clip, 3, 1).frames[3]
    x, _, width, _ = clip.boxes[2]
    shift = 70 if x + width / 2 < 130 else -70
    frames = [*(clip.frames[index] for index in range(3)), blank, *[np.roll(clip.frames[2], shift, 1)] * 25]
    default, paper = (
        make_tracker(name, preset=preset, device="cpu").track(frames, box=clip.boxes[0]) for preset in (None, "paper")
    )
    target = clip.boxes[2:3] + np.array([shift, 0, 0, 0])
    assert not default.found[3] and box_overlaps(default.boxes[-1:], target) > 0.6
    assert paper.found.all() and box_overlaps(paper.boxes[-1:], target) < 0.2


def test_nothing_is_learned_while_the_target_is_lost():
    tracker = IVT(deviations=STILL, particles=1, **OPTIONS)
    engine, blank = tracker.engine(), np.full_like(FIRST, 128)
    engine.step(Frame(FIRST[:, :, None]), {1: Mark.checked(BOX)})
    assert not any(engine.step(Frame(blank[:, :, None]), {})[1].found for _ in range(2 * BATCH))
    mean_patch = engine._followers[1]._model._subspaces[0].model[0].reshape(32, 32)
    np.testing.assert_allclose(255 * mean_patch, FIRST[24:56, 24:56], atol=0.1)


def test_a_correction_replaces_the_mean_patch():
    track = IVT(deviations=STILL, **OPTIONS).track([FIRST, SECOND, SECOND], box=BOX, corrections={1: BOX})
    assert track.scores[2] > 0.99


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_wild_steps_neither_collapse_nor_blow_up_the_patch(preset):
    tracker = IVT(preset, deviations=(0, 0, 50, 0, 50, 0), particles=1 if preset == "paper" else 9, **OPTIONS)
    sides = tracker.track([np.zeros_like(FIRST)] * 20, box=BOX).boxes[:, 2:]
    assert sides.min() >= 0.25 and sides[:, 0].max() <= 160


def test_an_unknown_preset_is_refused():
    with pytest.raises(ValueError, match="preset must be"):
        IVT("static")
    with pytest.raises(ValueError, match="no presets"):
        make_tracker("box", preset="paper")
