"""The public session, 32-bit ids, and trackers that are copied, pickled or forked."""

import copy
import multiprocessing
import pickle

import pytest

import gputrack
from gputrack.evaluation import alterations
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.catalog import make_tracker
from tests.footage import BrightTracker, square_box, square_mask, squares

CLIP = moving_clip(22, (120, 160), objects=2, size=36).in_memory()
COVERED = alterations.painted_over(CLIP, 6, 5).in_memory()
LAST_ID = 2**32 - 1
every_tracker = pytest.mark.parametrize("name", ["dgacm", "paper", "box", "mivt"])


def make(name, device="cpu"):
    return gputrack.DGACM("paper", device=device) if name == "paper" else make_tracker(name, device=device)


def summary(estimates):
    return [(id_, each.box.tobytes(), each.score, each.mask.tobytes()) for id_, each in estimates.items()]


def test_objects_are_added_corrected_and_removed():
    session, frames = BrightTracker().session(), squares(4, 2)
    assert session.step(frames[0]) == {}
    assert session.add(square_box(1)) == 1 and session.add(mask=square_mask(1, 1), id=7) == 7
    assert session.ids == list(session.step(frames[1])) == [1, 7]
    session.remove(7)
    session.correct(1, square_box(2, 1))
    assert session.add(square_box(2)) == 8
    boxes = {id_: tuple(estimate.box) for id_, estimate in session.step(frames[2]).items()}
    assert boxes == {1: square_box(2, 1), 8: square_box(2)}


def test_a_mask_may_be_reused_before_the_step():
    session, mask = BrightTracker().session(), square_mask(0).copy()
    session.add(mask=mask)
    mask[...] = square_mask(0, 1)
    session.add(mask=mask)
    assert [tuple(each.box) for each in session.step(squares(1, 2)[0]).values()] == [square_box(0), square_box(0, 1)]


def test_a_refusal_loses_nothing_but_the_bad_mark():
    session, frames = BrightTracker().session(), squares(3, 2)
    session.add(square_box(0))
    session.step(frames[0])
    for call, message in [
        (lambda: session.add(square_box(0), id=1), "already an object 1"),
        (lambda: session.add(square_box(0), id=LAST_ID + 1), "at most"),
        (lambda: session.correct(2, square_box(0)), "no object 2"),
        (lambda: session.remove(2), "no object 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    session.add(square_box(1, 1)), session.add((900, 0, 5, 5))
    with pytest.raises(ValueError, match="one size"):
        session.step(frames[1][:9])
    with pytest.raises(ValueError, match="outside"):
        session.step(frames[1])
    assert [tuple(each.box) for each in session.step(frames[1]).values()] == [square_box(1), square_box(1, 1)]


@every_tracker
def test_ids_have_32_bits_and_never_run_out(name):
    multi = gputrack.MultiTracker(make(name))
    multi.init(CLIP.frames[0], masks={LAST_ID: CLIP.labels[0] == 1, 1: CLIP.labels[0] == 2})
    estimates = multi.update(CLIP.frames[1], boxes=[(2, 2, 9, 9)])
    assert list(estimates) == [1, 2, LAST_ID] and jaccard(estimates[LAST_ID].mask, CLIP.labels[1] == 1) > 0.4


@every_tracker
def test_every_object_may_be_removed_and_others_added(name):
    session = make(name).session()
    for number, id_ in [(0, 1), (4, 2)]:
        assert session.add(mask=CLIP.labels[number] == id_) == id_
        estimate = [session.step(frame)[id_] for frame in CLIP.frames[number : number + 3]][-1]
        assert jaccard(estimate.mask, CLIP.labels[number + 2] == id_) > 0.4
        session.remove(id_)
        assert session.step(CLIP.frames[number + 3]) == {}


@every_tracker
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))], ids=["copy", "pickle"]
)
def test_a_copy_goes_on_exactly_as_the_original_from_any_frame(name, duplicate):
    original = gputrack.MultiTracker(duplicate(make(name)))
    original.init(COVERED.frames[0], boxes=[CLIP.following(id_).boxes[0] for id_ in (1, 2)])
    relay, lost = duplicate(original), 0
    for frame in COVERED.frames[1:]:
        expected, relay = original.update(frame), duplicate(relay)
        assert summary(relay.update(frame)) == summary(expected)
        lost += not expected[1].found
    assert lost or name == "paper"


@pytest.mark.parametrize("name", ["dgacm", "box"])
def test_a_pickle_goes_on_exactly_on_cuda(name, cuda):
    clip, tracker = moving_clip(7, (50, 61), size=22).in_memory(), make(name, cuda)
    tracker.init(clip.frames[0], box=clip.boxes[0])
    for frame in clip.frames[1:5]:
        tracker.update(frame)
    restored = pickle.loads(pickle.dumps(tracker))
    for frame in clip.frames[5:]:
        assert summary({1: restored.update(frame)}) == summary({1: tracker.update(frame)})


def test_the_opencv_stand_in_is_pickled_too():
    tracker = gputrack.OpenCVTracker(device="cpu")
    tracker.init(CLIP.frames[0], CLIP.boxes[0])
    assert pickle.loads(pickle.dumps(tracker)).update(CLIP.frames[1]) == tracker.update(CLIP.frames[1])


@every_tracker
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_goes_on_as_its_parent_does(name):
    clip, context = moving_clip(3, objects=6, size=40).in_memory(), multiprocessing.get_context("fork")
    multi, (receiver, sender) = gputrack.MultiTracker(make(name)), context.Pipe(duplex=False)
    multi.init(clip.frames[0], labels=clip.labels[0])
    multi.update(clip.frames[1])
    child = context.Process(target=lambda: sender.send(summary(multi.update(clip.frames[2]))), daemon=True)
    child.start()
    assert receiver.poll(60) and receiver.recv() == summary(multi.update(clip.frames[2]))
    child.join()
