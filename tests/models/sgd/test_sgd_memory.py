"""What a stream remembers takes it near the least loss, and its size is bounded."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from synthetic import problem, stream

COLUMNS = 300


def sparse_rows(rng, in_a_row, in_a_column=50, draw="standard_normal", columns=COLUMNS):
    rows = columns * in_a_column // in_a_row
    places = np.repeat(np.arange(rows), in_a_row), rng.integers(0, columns, rows * in_a_row)
    return sp.csr_array((getattr(rng, draw)(rows * in_a_row), places), (rows, columns))


def with_heavy_rows(X, factors):
    return (sp.diags_array(factors(X.shape[0])) @ X).tocsr()


SPARSE = {
    "5 a row": lambda rng: sparse_rows(rng, 5),
    "10 a row": lambda rng: sparse_rows(rng, 10),
    "10 a row, 24 a column": lambda rng: sparse_rows(rng, 10, 24),
    "Cauchy entries": lambda rng: sparse_rows(rng, 5, draw="standard_cauchy"),
    "Cauchy rows": lambda rng: with_heavy_rows(
        sparse_rows(rng, 5), lambda rows: 1 / rng.standard_normal(rows)
    ),
    "lognormal rows": lambda rng: with_heavy_rows(
        sparse_rows(rng, 5), lambda rows: rng.lognormal(0, 2, rows)
    ),
    "effects that span 1,000": lambda rng: (
        sparse_rows(rng, 2, 30) @ sp.diags_array(1000 ** rng.random(COLUMNS))
    ),
}


def noisy(rng, X, noise=0.1):
    return X @ rng.standard_normal(X.shape[1]) + noise * rng.standard_normal(X.shape[0])


def loss_over_least(sgd, X, y):
    return np.sum(sgd.residuals(X, y) ** 2) / gm.fit(X, y).ssr


@pytest.mark.parametrize("kind", SPARSE)
@pytest.mark.parametrize(("seed", "sizes"), [(0, [7, 10**6]), (1, [20, 1000]), (2, [100, 10**6])])
def test_many_sparse_columns_in_units_of_their_own(kind, seed, sizes):
    rng = np.random.default_rng(seed)
    X = SPARSE[kind](rng)
    y = noisy(rng, X)
    X = (X @ sp.diags_array(1000 ** rng.random(COLUMNS))).tocsr()
    for size in sizes:
        assert loss_over_least(stream(gm.SGD(), X, y, size), X, y) < 1.5


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_sparse_rows_whose_sizes_span_a_hundred_thousand(seed):
    rng = np.random.default_rng(seed)
    factors = 1 / rng.standard_normal(6000)
    X = with_heavy_rows(sparse_rows(rng, 5, columns=600), lambda _: factors)
    y = noisy(rng, X)
    assert loss_over_least(stream(gm.SGD(), X, y, 1000), X, y) < 1.5


@pytest.mark.parametrize("columns", [30, 60])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_near_the_least_all_along(columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((900, columns)) + rng.standard_normal((900, 1))
    X /= rng.standard_normal((900, 1))
    y, sgd = noisy(rng, X), gm.SGD()
    for end in range(150, 901, 150):
        stream(sgd, X[end - 150 : end], y[end - 150 : end], 1 + seed)
        assert loss_over_least(sgd, X[:end], y[:end]) < 1.5


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_collinear_columns_sorted_by_y(rng, store):
    X, y = problem(rng, 3000, 8, condition=1e6)
    X, y = X[y.argsort()], np.sort(y)
    assert_allclose(stream(gm.SGD(), store(X), y, 50).params, gm.fit(X, y).params, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"ridge": 30.0}, {"intercept": False}])
@pytest.mark.parametrize("dense", [False, True])
def test_held_rows_keep_their_weights_and_columns(rng, options, dense):
    X = sparse_rows(rng, 10)
    y, weights = 5 + noisy(rng, X), rng.lognormal(0, 1, 1500) * (rng.random(1500) < 0.95)
    X = sp.hstack([X, sp.csr_array(np.ones((1500, 1)) + ("intercept" not in options) * y[:, None])])
    X, y[77] = X.tocsr(), np.nan
    y += 0.1 * rng.standard_normal(1500)
    best = gm.fit(X, y, weights=weights, missing="drop", **options)
    wide = sp.csr_array((X.data, 100 * X.indices, X.indptr), (1500, 10**5))
    rows = X.toarray() if dense else wide
    sgd, weights[77] = gm.SGD(missing="drop", **options), 1
    ridge = options.get("ridge", 0)
    for first in range(0, 1500, 50):
        part = slice(first, first + 50)
        sgd.update(rows[part], y[part], weights[part])
        counted = weights * ~np.isnan(y)
        squares = np.nan_to_num(sgd.residuals(rows[part], y[part])) ** 2
        penalty = ridge * sgd.coef @ sgd.coef / counted[: first + 50].sum()
        assert sgd.history[-1] == pytest.approx(np.average(squares, 0, counted[part]) + penalty)
    loss = np.nansum(weights * sgd.residuals(rows, y) ** 2) + ridge * sgd.coef @ sgd.coef
    assert loss < 1.5 * (best.ssr + ridge * best.coef @ best.coef)
    assert (sgd.nobs, sgd.n_dropped) == (best.nobs, 1)


def test_a_saved_stream_of_few_columns_resumes_exactly(rng, tmp_path):
    X = sparse_rows(rng, 5, columns=40)
    y = noisy(rng, X)
    kept = stream(gm.SGD(), X[:200], y[:200], 10)
    kept.save(tmp_path / "model")
    for sgd in (saved := gm.load(tmp_path / "model"), kept):
        stream(sgd, X[200:], y[200:], 10)
    assert_array_equal(saved.params, kept.params)


@pytest.mark.parametrize("options", [{}, {"ridge": 5.0}, {"intercept": False}])
@pytest.mark.parametrize("cut", [30, 800])
@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
def test_a_wide_stream_goes_on_from_a_fit(rng, options, cut):
    X = sparse_rows(rng, 10)
    y, ridge = noisy(rng, X), options.get("ridge", 0)
    sgd = stream(gm.SGD(**options).fit(X[:cut], y[:cut]), X[cut:], y[cut:], 50)
    best = gm.fit(X, y, **options)
    loss = np.sum(sgd.residuals(X, y) ** 2) + ridge * sgd.coef @ sgd.coef
    assert loss < 1.5 * (best.ssr + ridge * best.coef @ best.coef)


def test_a_full_window_keeps_the_rows_that_are_huge_in_every_column(rng):
    X = rng.standard_normal((20_000, 260)) / rng.standard_normal((20_000, 1))
    y = 7 + noisy(rng, X)
    assert loss_over_least(stream(gm.SGD(), X, y, 4000), X, y) < 1.5


@pytest.mark.parametrize("options", [{}, {"ridge": 500.0}, {"intercept": False}])
def test_an_update_goes_on_from_a_fit(rng, options):
    X, y = problem(rng, 4000, 4)
    sgd = gm.SGD(**options).fit(X[:3000] + 0.3, y[:3000])
    before = sgd.coef
    assert_allclose(sgd.update(X[3000:3001] + 0.3, y[3000:3001]).coef, before, atol=0.01)
    stream(sgd, X[3001:] + 0.3, y[3001:], 100)
    assert_allclose(sgd.coef, gm.fit(X + 0.3, y, **options).coef, atol=0.01)


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy"])
def test_a_stream_outgrows_its_memory(rng, draw):
    X = sparse_rows(rng, 10, 3600, draw)
    y = noisy(rng, X, 1)
    for size in (500, len(y)):
        sgd = stream(gm.SGD(), X, y, size)
        assert loss_over_least(sgd, X, y) < 1.5
        assert len(pickle.dumps(sgd)) < 200 * COLUMNS


def test_very_many_columns_with_heavy_tails_in_units_of_their_own(rng):
    X = sparse_rows(rng, 3, 30, "standard_cauchy", columns=50_000)
    y = noisy(rng, X, 1)
    X = (X @ sp.diags_array(1000 ** rng.random(50_000))).tocsr()
    expected_least = X.shape[0] - X.shape[1]
    assert np.sum(stream(gm.SGD(), X, y, 2000).residuals(X, y) ** 2) < 1.5 * expected_least


@pytest.mark.parametrize(("columns", "shared"), [(200_000, 0), (20_000, 20)])
def test_the_window_grows_to_determine_the_columns(rng, columns, shared):
    rare = sparse_rows(rng, 2 if shared else 10, 26, columns=columns)
    X = sp.hstack([rare, sp.csr_array(rng.standard_normal((rare.shape[0], shared)))]).tocsr()
    assert X.nnz > 2**22
    y = noisy(rng, X, 0.001)
    expected_least = 0.001**2 * (X.shape[0] - X.shape[1])
    assert np.sum(stream(gm.SGD(), X, y, 20_000).residuals(X, y) ** 2) < 1.5 * expected_least
