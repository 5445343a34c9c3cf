"""Wide streams whose loss is hard to bound, or whose least loss is hard to find."""

import numpy as np
import pytest
import scipy.sparse as sp

import gramian as gm


def sparse_rows(rng, rows, columns, entries):
    places = np.repeat(np.arange(rows), entries.shape[1]), rng.integers(0, columns, entries.size)
    return sp.csr_array((entries.ravel(), places), (rows, columns))


def noisy(rng, X, noise):
    return X @ rng.standard_normal(X.shape[1]) + noise * rng.standard_normal(X.shape[0])


def loss_over_least(X, y, size, weights=None):
    sgd, weights = gm.SGD(), np.ones(len(y)) if weights is None else weights
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        sgd.update(X[rows], y[rows], weights[rows])
    return weights @ sgd.residuals(X, y) ** 2 / gm.fit(X, y, weights=weights).ssr


@pytest.mark.parametrize("seed", range(4))
def test_a_loss_that_falls_by_sixteen_digits(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_cauchy((3000, 300))
    X[:50] *= 100
    assert loss_over_least(X, noisy(rng, X, 1e-3), 3000) < 1.5


@pytest.mark.parametrize("seed", range(8))
def test_a_few_heavy_rows_in_shared_columns(seed):
    rng = np.random.default_rng(seed)
    rare = sparse_rows(rng, 12_000, 400, rng.lognormal(0, 2, (12_000, 1)))
    X = sp.hstack([rare, sp.csr_array(rng.lognormal(0, 2, (12_000, 4)))], "csr")
    assert loss_over_least(X, noisy(rng, X, 1e-3), 12_000, rng.lognormal(0, 3, 12_000)) < 1.5


@pytest.mark.parametrize("size", [2000, 10**7])
def test_huge_rows_after_the_window_is_given_up(rng, size):
    entries = rng.standard_normal((200_000, 30))
    entries[[150_100, 170_000, 199_000]] *= [[1e3], [1e6], [1e5]]
    X = sparse_rows(rng, 200_000, 300, entries)
    assert loss_over_least(X, noisy(rng, X, 0.01), size) < 1.5


def test_columns_that_first_appear_after_the_window_is_given_up(rng):
    X = sparse_rows(rng, 500_000, 600, rng.standard_normal((500_000, 10)))
    X.indices[: X.indptr[450_000]] //= 2
    X = sp.csr_array((X.data, X.indices, X.indptr), X.shape)
    assert loss_over_least(X, noisy(rng, X, 1e-3), 20_000) < 1.5


@pytest.mark.parametrize("columns", [100, 260])
def test_correlated_columns_stay_near_the_least_after_every_row(rng, columns):
    rows, first = 3 * columns + 100, 3 * columns
    X = rng.standard_normal((rows, columns)) + 5 * rng.standard_normal((rows, 1))
    y, weights = noisy(rng, X, 1), rng.lognormal(0, 1, rows)
    sgd = gm.SGD().update(X[:first], y[:first], weights[:first])
    for end in range(first + 1, rows + 1):
        sgd.update(X[end - 1 : end], y[end - 1 : end], weights[end - 1 : end])
        loss = weights[:end] @ sgd.residuals(X[:end], y[:end]) ** 2
        assert loss < 1.5 * gm.fit(X[:end], y[:end], weights=weights[:end]).ssr


@pytest.mark.parametrize("first", [40, 400])
def test_a_chunk_too_long_to_hold_is_solved_with_the_rows_before_it(rng, first):
    X = sparse_rows(rng, 150_000, 300, rng.standard_normal((150_000, 30)))
    X.data[: X.indptr[3]] *= 1e4
    y = noisy(rng, X, 0.01)
    sgd = gm.SGD().update(X[:first], y[:first]).update(X[first:], y[first:])
    assert np.sum(sgd.residuals(X, y) ** 2) < 1.5 * gm.fit(X, y).ssr
