"""The closed-form estimators on sparse matrices, which are summed by their entries."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import gramian as gm
from gramian._data.sparse import SparseRows
from gramian.sklearn import LinearRegression, Ridge
from reference import assert_digits, exact_fit
from synthetic import design, response


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.delattr(SparseRows, "blocks")


def scattered(rng, rows, columns=30, density=0.05):
    return rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < density)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "?"])
@pytest.mark.parametrize("weighted", [False, True])
def test_digits(simd, never_dense, rng, dtype, weighted):
    X = np.abs(9 * scattered(rng, 700)).astype(dtype)
    y = 1e9 + response(rng, X)
    weights = rng.uniform(0, 3, 700) * (rng.random(700) < 0.9) if weighted else None
    fit = LinearRegression().fit(sp.csr_array(X), y, weights).result_
    assert_digits(fit, exact_fit(X, y, weights=weights))
    assert_allclose(fit.llf, gm.fit(X, y, weights=weights).llf, rtol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_full_columns_far_from_zero_and_nearly_collinear(simd, never_dense, rng, intercept):
    X = scattered(rng, 20_000, density=0.02)
    X[:, [3, 17]] = design(rng, 20_000, 2, condition=1e8)
    X[:, 9] = 1.7e15 + rng.integers(0, 50, 20_000)
    X[:, 11] = np.where(np.arange(20_000) == 5, 0, 1e6 + rng.random(20_000))
    y = response(rng, X, noise=1e-6)
    fit = LinearRegression(fit_intercept=intercept).fit(sp.csr_array(X), y).result_
    assert_digits(fit, exact_fit(X, y, intercept=intercept))


def test_constant_and_empty_columns(never_dense, rng):
    X = scattered(rng, 500)
    X[:, 2], X[:, 4] = 0.1, 0
    Y = np.column_stack([response(rng, X), np.full(500, 0.3)])
    with pytest.warns(gm.RankWarning, match="'x3', 'x5'"):
        model = LinearRegression().fit(sp.csr_array(X), Y, rng.uniform(1, 2, 500))
    assert not model.coef_[:, [2, 4]].any()
    assert not model.coef_[1].any()


def test_unsorted_and_repeated_entries(never_dense, rng):
    indices, values = rng.integers(0, 40, 4000), rng.integers(-9, 9, 4000)
    X = sp.csr_array((values, indices, np.arange(0, 4001, 4)), (1000, 40))
    y = rng.standard_normal(1000)
    assert_digits(LinearRegression().fit(X, y).result_, exact_fit(X.toarray(), y))
    assert_array_equal(X.indices, indices)


def test_streams_threads_and_missing_targets(never_dense, rng):
    dense = scattered(rng, 60_000)
    X, y = sp.csr_array(dense), response(rng, dense)
    y[::100] = np.nan
    model = Ridge(missing="drop").fit(X, y)
    assert (model.result_.nobs, model.result_.n_dropped) == (59_400, 600)
    assert_array_equal(model.coef_, Ridge(missing="drop", n_jobs=1).fit(X, y).coef_)
    streamed = Ridge(missing="drop").fit(X[:900], y[:900]).partial_fit(dense[900:999], y[900:999])
    streamed.partial_fit(X[999:], y[999:])
    expected = gm.fit(dense, y, ridge=1, missing="drop").coef
    assert_allclose([model.coef_, streamed.coef_], [expected] * 2, rtol=1e-12)


@pytest.mark.parametrize("size", [1e-90, 1e90, 2**62])
def test_unusual_sizes(rng, size):
    X = np.rint(9 * scattered(rng, 500)).astype(type(size))
    X[:, 1] = size + rng.integers(0, 9, 500) if size == 2**62 else X[:, 1] * size
    y = rng.standard_normal(500)
    assert_digits(LinearRegression().fit(sp.csr_array(X), y).result_, exact_fit(X, y))


@pytest.mark.parametrize(
    ("array", "value", "message"),
    [
        ("data", np.nan, "X has a missing value"),
        ("data", -np.inf, "X has an infinite value"),
        ("indices", -1, "malformed"),
        ("indices", 30, "malformed"),
        ("indptr", -1, "malformed"),
        ("indptr", 10**6, "malformed"),
    ],
)
def test_faults(rng, array, value, message):
    X = sp.csr_array(scattered(rng, 900))
    getattr(X, array)[300] = value
    with pytest.raises(ValueError, match=message):
        Ridge().fit(X, np.arange(900))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("tail", [(), (1,), (3,)])
@pytest.mark.parametrize("weighted", [False, True])
def test_score_is_scikit_learns(rng, store, tail, weighted):
    X, y = store(scattered(rng, 400)), rng.standard_normal((400, *tail))
    model, weights = Ridge().fit(X, y), rng.integers(0, 3, 400) if weighted else None
    for other in (y, 2 * y + 1, np.ones_like(y), y.tolist()):
        expected = r2_score(other, model.predict(X), sample_weight=weights)
        assert_allclose(model.score(X, other, weights), expected, rtol=1e-12)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X, y * np.nan)


@pytest.mark.parametrize("cov", ["classical", "HC3", "cluster", "HAC"])
def test_fit_takes_a_sparse_matrix_as_it_would_a_dense_one(rng, cov):
    dense = scattered(rng, 40_000)  # More than one block of dense rows.
    X, y, weights = sp.coo_array(dense), response(rng, dense), rng.uniform(1, 2, 40_000)
    more = {"cluster": {"cluster": rng.integers(0, 90, 40_000)}, "HAC": {"lags": 3}}.get(cov, {})
    fit, expected = (gm.fit(rows, y, weights=weights, cov=cov, **more) for rows in (X, dense))
    assert_allclose(fit.params, expected.params, rtol=1e-11)
    assert_allclose(fit.bse, expected.bse, rtol=1e-9)
    assert_allclose(fit.predict(X), expected.predict(dense), atol=1e-11)
    assert_allclose(fit.residuals(X, y), expected.residuals(dense, y), atol=1e-11)


@pytest.mark.parametrize("halflife", [None, 300])
def test_an_accumulator_takes_sparse_and_dense_chunks(rng, halflife):
    dense = scattered(rng, 2000)
    X, y = sp.csr_array(dense), response(rng, dense)
    mixed = gm.Accumulator(halflife=halflife).update(X[:0], y[:0]).update(X[:700], y[:700])
    mixed.update(dense[700:900], y[700:900]).update(X[900:], y[900:])
    X.data[-1] = np.nan
    with pytest.raises(ValueError, match=r"missing value.*row 199"):
        mixed.update(X, y)
    expected = gm.Accumulator(halflife=halflife).update(dense, y)
    assert mixed.nobs == pytest.approx(expected.nobs)
    assert_allclose(mixed.fit().params, expected.fit().params, rtol=1e-11)
