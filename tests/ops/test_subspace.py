import numpy as np
import pytest
from sklearn.decomposition import IncrementalPCA

from gputrack.ops.subspace import IncrementalSVD
from tests.oracles import subspace as oracle


def fitted(batches, *arguments, device="cpu"):
    svd = IncrementalSVD(*arguments, device=device)
    for batch in batches:
        svd.partial_fit(batch)
    return svd


def assert_orthonormal(svd):
    basis = svd.components_.astype(float)
    np.testing.assert_allclose(basis @ basis.T, np.eye(len(basis)), atol=1e-5)


def assert_equal(svd, mean, values, basis):
    np.testing.assert_allclose(svd.mean_, mean, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(svd.singular_values_, values, rtol=1e-3)
    np.testing.assert_allclose(abs(np.vecdot(svd.components_, basis)), 1, atol=1e-3)
    assert_orthonormal(svd)


@pytest.mark.parametrize("sizes", [[12], [1] * 12, [5, 1, 6]])
def test_with_enough_components_it_equals_a_batch_svd(device, rng, sizes):
    # Far from the origin, and over four decades of singular values: plain float32 sums would fail.
    rows = ((rng.normal(size=(12, 9)) * np.logspace(0, -3.5, 9)) @ rng.normal(size=(9, 67)) + 3).astype(np.float32)
    _, values, basis = np.linalg.svd(rows - rows.mean(0, float))
    svd = fitted(np.split(rows, np.cumsum(sizes)[:-1]), 16, device=device)
    assert_equal(svd, rows.mean(0, float), values[:9], basis[:9])


@pytest.mark.parametrize(("count", "dimension"), [(8, 45), (300, 7), (6, 4500)])
def test_matches_scikit_learn(device, rng, count, dimension):
    batches = rng.normal(size=(3, count, dimension)) * np.linspace(3, 1, dimension) + rng.normal(size=(3, 1, dimension))
    peer = IncrementalPCA(4)
    for batch in batches:
        peer.partial_fit(batch)
    svd = fitted(batches, 4, device=device)
    assert_equal(svd, peer.mean_, peer.singular_values_, peer.components_)
    expected = oracle.reconstruction_error(batches[0], peer.mean_, peer.components_)
    np.testing.assert_allclose(svd.reconstruction_error(batches[0]), expected, rtol=1e-3)


def test_forgetting_follows_the_paper(device, rng):
    batches = rng.normal(size=(6, 5, 33)) + np.arange(6)[:, None, None]
    assert_equal(fitted(batches, 3, 0.8, device=device), *oracle.incremental_svd(batches, 3, 0.8))


@pytest.mark.parametrize("value", [0, 0.1, 1e12])
def test_constant_batches_give_no_component(device, value):
    svd = fitted(np.full((4, 3, 10), value), device=device)
    assert (svd.components_.shape, svd.singular_values_.shape) == ((0, 10), (0,))
    np.testing.assert_allclose(svd.mean_, value, rtol=1e-6)
    np.testing.assert_allclose(svd.reconstruction_error(np.zeros((1, 10))), 10 * value**2, rtol=1e-5)


def test_repeated_batches_add_no_component(device, rng):
    batch = rng.random((4, 50))
    svd = fitted([batch] * 8, 6, 0.9, device=device)
    assert len(svd.components_) == 3
    assert_orthonormal(svd)
    assert svd.reconstruction_error(batch).max() < 1e-9


def test_the_basis_stays_orthonormal_over_many_updates(rng):
    assert_orthonormal(fitted(rng.random((5000, 2, 40), np.float32), 8, 0.99))


def test_takes_rows_of_a_million_values(rng):
    batches = rng.random((2, 3, 1_000_000), np.float32) * np.arange(1, 7, dtype=np.float32).reshape(2, 3, 1)
    svd = fitted(batches, 3)
    assert_equal(svd, *(expected := oracle.incremental_svd(batches, 3)))
    errors = oracle.reconstruction_error(batches[0], expected[0], expected[2])
    np.testing.assert_allclose(svd.reconstruction_error(batches[0]), errors, rtol=1e-3)


def test_results_are_copies(rng):
    svd = fitted([rng.random((5, 8))])
    mean, before = svd.mean_, svd.mean_.copy()
    svd.partial_fit(rng.random((5, 8)))
    np.testing.assert_array_equal(mean, before)


@pytest.mark.parametrize("bad", [np.zeros(8), np.zeros((2, 9)), np.zeros((0, 8)), [[np.nan] * 8], [[1e30] * 8]])
def test_a_bad_batch_is_refused_and_changes_nothing(rng, bad):
    svd = fitted([rng.random((5, 8))])
    before = svd.components_
    with pytest.raises(ValueError, match=r"^X "):
        svd.partial_fit(bad)
    np.testing.assert_array_equal(svd.components_, before)


@pytest.mark.parametrize("options", [{"n_components": 0}, {"n_components": 10**6}, {"forget": 0}, {"forget": 1.1}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        IncrementalSVD(**options)


def test_reading_before_fitting_says_so():
    with pytest.raises(ValueError, match="partial_fit first"):
        IncrementalSVD().reconstruction_error(np.zeros((1, 3)))
