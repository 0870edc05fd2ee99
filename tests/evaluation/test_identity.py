import motmetrics
import numpy as np
import pytest

from gputrack.evaluation.identity import Hits, Identities, Points, division_f1


def noisy_tracks(rng):
    """Walkers, and tracks of them that miss, invent, stray and swap."""
    places, names = rng.uniform(0, 40, (8, 2)), np.arange(101, 109)
    for _ in range(40):
        places = places + rng.normal(0, 1.5, places.shape)
        if rng.random() < 0.2:
            names[:3] = rng.permutation(names[:3]) if rng.random() < 0.5 else names[:3] + 10
        present, seen = rng.random((2, 8)) < 0.85
        yield (
            Points(np.arange(1, 9)[present], places[present]),
            Points(names[seen], (places + rng.normal(0, 2, (8, 2)))[seen]),
        )


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_those_of_motmetrics(seed):
    frames, peer = list(noisy_tracks(np.random.default_rng(seed))), motmetrics.MOTAccumulator(auto_id=True)
    for truth, found in frames:
        distances = np.linalg.norm(truth.places[:, None] - found.places, axis=2)
        peer.update(truth.ids, found.ids, np.where(distances <= 4, distances, np.nan))
    expected = motmetrics.metrics.create().compute(peer, metrics=["idf1", "num_switches", "recall", "precision"])
    ours = Identities.of(Hits.of_points(truth, found, 4) for truth, found in frames)
    assert ours.switches > 0
    np.testing.assert_allclose([ours.idf1, ours.switches, ours.recall, ours.precision], expected.to_numpy()[0])


def test_outlines_hit_at_half_overlap():
    truth, found = np.array([[1, 1, 1, 0, 2, 2, 2, 0]]), np.array([[0, 7, 7, 7, 0, 0, 9, 9]])
    assert Hits.of_labels(truth, found).pairs.tolist() == [[1, 7]]
    assert Identities.of([Hits.of_labels(truth, 0 * found)]).idf1 == 0


def dividing(frame, ids=(1, 2, 3), where=0.0):
    one, two = (
        Points(np.array(ids[:1]), np.array([[where, 0]])),
        Points(np.array(ids[1:]), np.array([[where, -1], [where, 1]])),
    )
    return [one] * frame + [two] * (10 - frame)


@pytest.mark.parametrize(
    ("found", "parents", "expected"),
    [
        (dividing(5, (7, 8, 9)), {8: 7, 9: 7}, 1),
        (dividing(7, (7, 8, 9)), {8: 7, 9: 7}, 1),
        (dividing(2, (7, 8, 9)), {8: 7, 9: 7}, 0),
        (dividing(5, (7, 8, 9), where=5), {8: 7, 9: 7}, 0),
        (dividing(5, (7, 8, 9)), {8: 7}, 0),
    ],
)
def test_a_division_needs_the_right_time_place_and_family(found, parents, expected):
    hits = [Hits.of_points(*pair, 1.5) for pair in zip(dividing(5), found, strict=True)]
    assert division_f1(hits, {2: 1, 3: 1}, parents) == expected
