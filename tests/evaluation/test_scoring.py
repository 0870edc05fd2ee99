from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gputrack.evaluation import scoring
from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.results.track import Track

LABELS = np.zeros((4, 40, 60), np.uint8)
for time, labels in enumerate(LABELS):
    labels[10:20, 5 * time : 5 * time + 10] = 1
CLIP = Clip("square", LABELS, LABELS)


class Standing:
    """Reports the first mask in every frame, and keeps what it was told."""

    def __init__(self, work=lambda: None):
        self.work = work

    def track(self, frames, box, mask):
        self.told = box, mask
        return Track(self.work() or CLIP.truth[0] for _ in frames)


def test_masks_are_scored_without_the_end_frames_and_boxes_with_them():
    scores = scoring.evaluate(Standing(), CLIP).scores
    expected = {"J": 1 / 6, "MPR": 1.5, "AUC": (20 + 7) / 21 / 4, "precision": 1, "centre_error": 7.5, "lost": 0}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_the_tracker_is_told_only_what_the_start_allows():
    tracker = Standing()
    for start, told in [(None, [False, True]), ("box", [True, False]), ("nothing", [False, False])]:
        scoring.evaluate(tracker, CLIP, start)
        assert [hint is not None for hint in tracker.told] == told
    assert "J" not in scoring.evaluate(tracker, Clip("boxes", LABELS, annotated_boxes=CLIP.boxes)).scores
    assert tracker.told[0].tolist() == [0, 10, 10, 10]


def test_reading_frames_is_not_timed(monkeypatch):
    ticks = []
    monkeypatch.setattr(scoring, "time", SimpleNamespace(perf_counter=lambda: sum(ticks)))
    slow = replace(CLIP, frames=LazyImages(lambda index: ticks.append(100) or LABELS[index], range(4)))
    assert scoring.evaluate(Standing(lambda: ticks.append(0.25)), slow).scores["fps"] == 4


def test_finding_nothing_counts_as_lost_but_a_refused_hint_is_an_error():
    def refuse():
        raise ValueError("nothing moves")

    result = scoring.evaluate(Standing(refuse), CLIP, "nothing")
    assert (result.scores["J"], result.scores["lost"], result.failure) == (0, 1, "nothing moves")
    with pytest.raises(ValueError, match="square: nothing moves"):
        scoring.evaluate(Standing(refuse), CLIP, "box")


@pytest.mark.parametrize(("clip", "message"), [(CLIP[:2], "at least 3"), (CLIP.following(2), "empty in its first")])
def test_clips_that_cannot_be_scored(clip, message):
    with pytest.raises(ValueError, match=message):
        scoring.evaluate(Standing(), clip)


def test_a_summary_skips_what_is_unknown():
    rows = [{"J": 0.2, "fps": 1.0}, {"J": 0.6, "fps": 2.0}, {"J": np.nan, "fps": 90.0, "AUC": 0.5}]
    assert scoring.summarise(rows) == pytest.approx({"J": 0.4, "fps": 2, "AUC": 0.5})
