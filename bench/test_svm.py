import numpy as np
import pytest

from bench.race import PARITY
from gputrack import ops
from gputrack.backends.layouts import TABLE_BITS
from tests.oracles import hashing


def histograms(count):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, count)
    shares = rng.gamma(0.1 + 0.05 * np.outer(labels, np.arange(128) % 2))
    return (shares / shares.sum(1, keepdims=True)).astype(np.float32), labels


@pytest.mark.parametrize("count", [1000, 100_000])
@pytest.mark.parametrize("start", ["cold", "warm"])
def test_linear_svm_fit(race, count, start):
    """A warm start follows a change of 30% of the samples. scikit-learn's solver cannot start warm."""
    rows, labels = histograms(count * 13 // 10)
    X, y, theirs = rows[:count], labels[:count], pytest.importorskip("sklearn.svm").LinearSVC()
    on_device, earlier = race.put(X), ops.LinearSVM(device="cpu").fit(rows[-count:], labels[-count:])

    def ours():
        svm = ops.LinearSVM(device=race.device)
        svm.weights_ = earlier.weights_ if start == "warm" else svm.weights_
        return svm.fit(on_device, y)

    np.testing.assert_allclose(ours().coef_, theirs.fit(X, y).coef_, atol=0.02)
    race(ours, {"scikit-learn LinearSVC": lambda: theirs.fit(X, y)})


@pytest.mark.parametrize("count", [1000, 100_000])
def test_linear_svm_score(race, count):
    X, y = histograms(count)
    on_device, theirs = race.put(X), pytest.importorskip("sklearn.svm").LinearSVC().fit(X[:1000], y[:1000])
    ours = ops.LinearSVM(device=race.device).fit(on_device[:1000], y[:1000])
    np.testing.assert_allclose(race.get(ours.decision_function(on_device)), theirs.decision_function(X), atol=0.02)
    peers = {"scikit-learn": lambda: theirs.decision_function(X)}
    race(lambda: ours.decision_function(on_device), peers, target=PARITY, note="calls BLAS")


@pytest.mark.parametrize("count", [1000, 30_000])
def test_hashed_svm_step_and_score(race, count):
    X = np.random.default_rng(0).integers(0, 256, (count, 5)).astype(np.float32)
    signs = np.sign(X[:, 0] - X[:, 1] + 0.5)
    svm, inputs = (
        ops.HashedSVM([{0: 16, 1: 16, 2: 16}, {1: 32, 3: 32, 4: 32}], device=race.device),
        (race.put(X), race.put(signs)),
    )

    def plain():
        cells = hashing.cells(X, svm.grids_)
        return hashing.learn(np.zeros(6 << TABLE_BITS), cells, signs, svm.rate)[cells].sum(1)

    def ours():
        return svm.partial_fit(*inputs).decision_function(inputs[0])

    np.testing.assert_allclose(race.get(ours()), plain(), atol=1e-5)
    race(ours, {"NumPy": plain})
