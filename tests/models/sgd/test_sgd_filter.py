"""What an update learns from rows that are too few to solve for the columns."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import lsqr

import gramian as gm
from gramian.sklearn import SGDRegressor
from synthetic import stream

HUGE = 2.0**200


def words(rng, rows, columns=2**15, each=20):
    places = np.repeat(np.arange(rows), each), rng.zipf(1.2, rows * each) % columns
    return sp.csr_array((np.ones(rows * each), places), (rows, columns))


@pytest.mark.parametrize("noise", [1, 3, 30])
@pytest.mark.parametrize("size", [20, 10_000])
def test_words_are_predicted_nearly_as_by_the_best_ridge(rng, noise, size):
    X = words(rng, 15_000)
    y = X @ rng.standard_normal(X.shape[1]) + noise * rng.standard_normal(15_000)
    # The coefficients have unit variance, so this ridge gives their posterior mean.
    best = lsqr(X[:10_000], y[:10_000], damp=noise)[0]
    sgd = stream(gm.SGD(), X[:10_000], y[:10_000], size)
    losses = [np.mean((y - fitted)[10_000:] ** 2) for fitted in (sgd.predict(X), X @ best)]
    assert losses[0] < 1.25 * losses[1]


def test_full_columns_are_learnt_alike_dense_and_sparse(rng, simd):
    X = 5 + rng.standard_normal((300, 301))
    y, weights = X @ rng.standard_normal(301), rng.uniform(0.5, 2, 300)
    dense, sparse = (stream(gm.SGD(), rows, y, 50, weights) for rows in (X, sp.csr_array(X)))
    assert_allclose(sparse.params, dense.params, rtol=1e-8, atol=1e-10)
    assert dense.residuals(X, y).var() < y.var() / 2


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "weight"),
    [(1 / HUGE, HUGE, 1), (HUGE, 1 / HUGE, 1), (1, 1, HUGE), (1, 1, 1 / HUGE)],
)
def test_units_change_nothing(rng, store, x_unit, y_unit, weight):
    X = words(rng, 200, 1000).toarray()
    y = X @ rng.standard_normal(1000) + rng.standard_normal(200)
    plain = stream(gm.SGD(), store(X), y, 20)
    scaled = stream(gm.SGD(), store(X * x_unit), y * y_unit, 20, np.full(200, float(weight)))
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, rtol=1e-6, atol=1e-9)


def test_a_nearly_full_column_far_from_zero_is_learnt_beside_words(rng):
    X = words(rng, 3000)
    year = (2000 + rng.standard_normal(3000)) * (rng.random(3000) < 0.99)
    y = year + X @ rng.standard_normal(X.shape[1])
    X = sp.hstack([X, sp.csr_array(year[:, None])], "csr")
    assert stream(gm.SGD(), X, y, 100).coef[-1] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_y_that_is_constant_at_first(rng, store):
    X = rng.standard_normal((3000, 300)) * (rng.random((3000, 300)) < 0.005)
    X[:500] = 0
    y = 7 + X @ rng.standard_normal(300)
    sgd = stream(gm.SGD(), store(X), y, 50)
    assert sgd.residuals(X, y).var() < 0.1 * y.var()


@pytest.mark.parametrize("columns", [20, 50, 300])
@pytest.mark.parametrize("size", [1, 2])
def test_short_chunks_go_on_from_the_users_coefficients(rng, columns, size):
    X, coef = rng.standard_normal((1000, columns)), rng.standard_normal(columns)
    y, estimator = X @ coef + rng.standard_normal(1000), SGDRegressor(random_state=0)
    estimator.coef_, estimator.intercept_ = coef, np.zeros(1)
    for first in range(0, 16, size):
        estimator.partial_fit(X[first : first + size], y[first : first + size])
        if first > 2:
            assert np.mean((estimator.predict(X) - y) ** 2) < 3


@pytest.mark.parametrize("repeats", [1, 6])
def test_single_rows_with_no_intercept_and_a_tiny_first_entry(rng, repeats):
    X = rng.standard_normal((20, 700))
    X[0, 0] = 1e-3
    y = X @ rng.standard_normal(700)
    if repeats > 1:
        X[:, -1], y[:repeats] = 5, y[0]
    sgd = stream(gm.SGD(intercept=False), X, y, 1)
    assert np.mean(sgd.residuals(X, y) ** 2) < 0.5 * np.mean(y**2)


def test_coefficients_whose_squares_overflow_leave_the_history_finite(rng):
    X = words(rng, 400)
    y = X @ rng.standard_normal(X.shape[1])
    assert np.isfinite(stream(gm.SGD(), X * 1e-100, y * 1e100, 10).history).all()
