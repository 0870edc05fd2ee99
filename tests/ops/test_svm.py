import numpy as np
import pytest
from sklearn.svm import LinearSVC

from gputrack import ops


def two_classes(rng, count, features):
    labels = rng.integers(0, 2, count)
    return rng.normal(size=(count, features)) + np.outer(labels, np.linspace(1, -0.5, features)), labels


@pytest.mark.parametrize(("count", "features", "C"), [(301, 19, 1.0), (9, 40, 10.0), (50, 1, 0.01)])
def test_matches_scikit_learn(device, rng, count, features, C):
    X, y = two_classes(rng, count, features)
    ours, theirs = ops.LinearSVM(C, device=device).fit(X, y), LinearSVC(C=C, tol=1e-9, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-2)
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.99


def test_a_warm_start_reaches_the_same_answer_in_fewer_steps(device, rng):
    X, y = two_classes(rng, 400, 30)
    cold, warm = ops.LinearSVM(device=device).fit(X[5:], y[5:]), ops.LinearSVM(device=device).fit(X[:-5], y[:-5])
    warm.fit(X[5:], y[5:])
    assert warm.n_iter_ < cold.n_iter_
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=5e-3)


@pytest.mark.parametrize("labels", [[1, 2, 1], [0, 1, 2], [0, 1]])
def test_labels_that_are_not_two_classes_are_refused(labels):
    with pytest.raises(ValueError, match="y must be 3 labels"):
        ops.LinearSVM(device="cpu").fit(np.eye(3), labels)


def test_scoring_before_fitting_is_refused():
    with pytest.raises(ValueError, match="first fit"):
        ops.LinearSVM(device="cpu").decision_function(np.eye(3))
