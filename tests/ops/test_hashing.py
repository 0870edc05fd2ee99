import itertools

import numpy as np
import pytest

from gputrack import ops
from gputrack.backends.layouts import TABLE_BITS
from gputrack.ops.hashing import make_grids
from tests.oracles import hashing as oracle

GROUPS = [{0: 8, 1: 8}, {2: 16}, {0: 16, 1: 16, 2: 32}]  # powers of two, so that every device rounds alike


def rings(rng, count):
    rows = rng.integers(-40, 40, (count, 3)).astype(np.float32)
    return rows, np.hypot(rows[:, 0], rows[:, 1]) < 30


@pytest.mark.parametrize("count", [1, 37, 1001])
def test_matches_the_update_rule(device, rng, count):
    svm, weights = ops.HashedSVM(GROUPS, 0.0413, device=device), np.zeros(9 << TABLE_BITS)
    for _ in range(4):
        rows, labels = rings(rng, count)
        svm.partial_fit(rows, labels)
        weights = oracle.learn(weights, oracle.cells(rows, svm.grids_), 2 * labels - 1, 0.0413)
    np.testing.assert_allclose(svm.decision_function(rows), weights[oracle.cells(rows, svm.grids_)].sum(1), atol=1e-5)


def test_learns_what_no_linear_model_can(rng):
    svm = ops.HashedSVM(GROUPS, device="cpu").partial_fit(*rings(rng, 200_000))
    rows, labels = rings(rng, 1000)
    assert ((svm.decision_function(rows) > 0) == labels).mean() > 0.93


def test_each_object_has_two_svms_of_its_own(device, rng):
    rows, labels = (np.array(each) for each in zip(rings(rng, 1056), rings(rng, 1056), strict=True))
    grids, signs = (
        np.array([make_grids(GROUPS, rng) for _ in rows]),
        (2 * labels - 1) * (rng.random(labels.shape) < 0.9),
    )
    samples, weights, scores = device.upload(rows.mT), device.zeros((2, 9 + 3, 1 << 11)), device.empty((2, 2, 1056))
    for svm in (0, 1, 1, 0):
        device.hashing.learn(samples, device.upload(signs), device.upload(grids), svm, 0.0413, weights)
    device.hashing.score(samples, device.upload(grids), weights, scores)
    for n, (svm, used) in itertools.product(range(2), enumerate((9, 3))):
        active, expected = oracle.cells(rows[n], grids[n, :used]) >> (TABLE_BITS - 11), np.zeros(used << 11)
        for _ in range(2):
            expected = oracle.learn(expected, active, signs[n], 0.0413)
        np.testing.assert_allclose(device.download(scores)[n, svm], expected[active].sum(1), atol=1e-5)


def test_picks_are_whole_samples_evenly_spread(device):
    samples, picked, labels = np.arange(3200.0).reshape(2, 2, 800), device.empty((2, 2, 160)), device.empty((2, 160))
    phases = device.upload([3 << 30, 0], np.uint32)
    device.hashing.pick(device.upload(samples), device.upload(-samples[:, 0]), phases, picked, labels)
    first, second = device.download(picked).swapaxes(0, 1)
    assert first[:, 0].tolist() == [3, 1600] and (second == first + 800).all()
    assert (device.download(labels) == -first).all() and np.diff(np.sort(first)).max() <= 10


def test_averages_match_bincount(device, rng):
    (rows, _), values, grids, result = (
        rings(rng, 320),
        rng.normal(size=320),
        make_grids(GROUPS[:1], rng),
        device.empty(320),
    )
    device.hashing.average(device.upload(rows.T), device.upload(grids), device.upload(values), result)
    active = oracle.cells(rows, grids)
    means = np.bincount(active.ravel(), np.repeat(values, 3))[active] / np.bincount(active.ravel())[active]
    np.testing.assert_allclose(device.download(result), means.mean(1), atol=1e-3)


@pytest.mark.parametrize("groups", [[], [{}], [{0: 0}], [{-1: 2}], [(0, 1)]])
def test_bad_groups_are_refused(groups):
    with pytest.raises(ValueError, match="groups"):
        ops.HashedSVM(groups, device="cpu")


def test_too_few_columns_are_refused():
    with pytest.raises(ValueError, match="at least 3 features"):
        ops.HashedSVM(GROUPS, device="cpu").decision_function(np.zeros((4, 2)))
