"""Fewer rows than columns, which are solved by rows where that gives the same answer."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from reference import assert_digits, assert_params, exact_fit

pytestmark = pytest.mark.filterwarnings("ignore::gramian.RankWarning")
ALMOST_NO_RIDGE = Fraction(1, 10**45)


def wide_problem(seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(16, 30)
    rows = rng.integers(2, columns)
    X = rng.standard_normal((rows, columns))
    X = [
        X,
        X.cumsum(axis=1).cumsum(axis=1),
        np.floor(X) + 0.5,
        X * 10 ** rng.uniform(-4, 4, columns),
    ][seed % 4]
    X = X + rng.choice([0, 0, 10, 1e6])
    weights = 10 ** (rng.uniform(-1, 1, rows) * rng.choice([1, 8])) if seed % 3 else None
    return X, rng.normal(3, 1, rows), {"weights": weights, "intercept": seed % 5 > 0}


def by_normal_equations(X, y, ridge=0.0, weights=None, **options):
    """A copy of an accumulator has sums in place of rows."""
    return copy.deepcopy(gm.Accumulator(**options).update(X, y, weights)).fit(ridge=ridge)


@pytest.mark.parametrize("seed", range(24))
def test_ridge_keeps_its_digits(simd, seed):
    X, y, options = wide_problem(seed)
    options["ridge"] = 10.0 ** (seed % 7 * 2 - 6)
    assert_digits(gm.fit(X, y, **options), exact_fit(X, y, **options))


@pytest.mark.parametrize("seed", range(24))
def test_least_norm_is_the_limit_of_ridge(simd, seed):
    X, y, options = wide_problem(seed)
    exact = exact_fit(X, y, ridge=ALMOST_NO_RIDGE, **options)
    fit = gm.fit(X, y, **options)
    assert_allclose(fit.coef, exact.coef, rtol=1e-11, atol=1e-13 * abs(exact.coef).max())
    assert_allclose(fit.predict(X), y, rtol=1e-9)
    assert (fit.rank, fit.ssr) == (len(y), 0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0, 2.5])
def test_every_figure_is_that_of_the_normal_equations(rng, intercept, ridge):
    X, y = rng.normal(1, 1, (300, 400)), rng.standard_normal((300, 2))
    X[5, 7], weights = np.nan, rng.integers(0, 4, 300)
    options = {"intercept": intercept, "ridge": ridge, "weights": weights, "missing": "drop"}
    options["weight_kind"] = "frequency"
    fit, other = gm.fit(X, y, **options), by_normal_equations(X, y, **options)
    names = "params bse ssr rsquared rank nobs n_dropped centered mean std corr"
    for name in names.split():
        assert_allclose(getattr(fit, name), getattr(other, name), 1e-12, 1e-15, err_msg=name)
    assert_allclose(fit.predict(X[10:]), other.predict(X[10:]), 1e-12, 1e-13)
    assert_allclose(fit.predict_interval(X[10:20]), other.predict_interval(X[10:20]), 1e-9, 1e-12)


@cache
def long_rows(weighted):
    """Integers, y, weights, and the coefficients at a ridge of 1 by rational arithmetic."""
    rng = np.random.default_rng(0)
    weights = np.array([0.3, 7, 1e-9, 2]) if weighted else np.ones(4)
    given = rng.integers(-99, 99, (4, 2101)), rng.standard_normal(4), weights
    X, y, w = (np.frompyfunc(Fraction, 1, 1)(v.astype(object)) for v in given)
    Z = X - w @ X / w.sum()
    system = np.column_stack([Z @ Z.T + np.diag(1 / w), y - w @ y / w.sum()])
    for i in range(len(y)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return *given, (system[:, -1] @ Z).astype(float)


@pytest.mark.parametrize("form", ["C", "F", "integers", "seconds", "missing"])
@pytest.mark.parametrize("weighted", [False, True])
def test_several_blocks_of_columns(simd, form, weighted):
    steps, y, weights, expected = long_rows(weighted)
    X = np.asarray(steps + 1e15, order="F" if form == "F" else "C")
    if form == "integers":
        X = steps + 2**62
    elif form == "seconds":
        X = (steps * 10**9 + 17 * 10**17 + 1).astype("datetime64[ns]")
    elif form == "missing":
        X, y, weights = np.vstack([X[0] * 1e290, X]), np.r_[0, y], np.r_[99, weights]
        X[0, -1] = np.nan
    fit = gm.fit(X, y, weights=weights if weighted else None, ridge=1, missing="drop")
    assert_allclose(fit.coef, expected, rtol=0, atol=1e-14 * abs(expected).max())
    assert fit.n_dropped == (form == "missing")


def test_the_first_fault_is_named_whatever_its_block(rng):
    X, y = rng.standard_normal((4, 2101)), rng.standard_normal(4)
    X[1, 2100] = X[2, 0] = np.inf
    with pytest.raises(ValueError, match="row 1, column 2100"):
        gm.fit(X, y)


def test_a_coefficient_that_the_rows_decide_is_not_called_collinear(rng):
    X, y = rng.standard_normal((8, 20)), rng.standard_normal(8)
    X[1, 1:] = X[0, 1:]
    with pytest.warns(gm.RankWarning, match="columns: 'x2', "):
        fit = gm.fit(X, y)
    assert fit.coef[0] == pytest.approx((y[1] - y[0]) / (X[1, 0] - X[0, 0]), rel=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_made_of_others_adds_no_rank(rng, dtype):
    X, y = rng.standard_normal((8, 20)).astype(dtype), rng.standard_normal(8)
    X[2] = (X[0] + 2 * X[1]) / 3
    fit = gm.fit(X, y)
    assert fit.rank == 7
    assert fit.ssr == pytest.approx((3 * y[2] - y[0] - 2 * y[1]) ** 2 / 14, rel=1e-5)


def test_constants_get_exactly_zero(rng):
    X, y = rng.standard_normal((8, 20)), rng.standard_normal(8)
    X[:, 3], X[:, 4] = 0.1, np.nextafter(1e8, 1e9 * (np.arange(8) % 2))
    assert_array_equal(gm.fit(X, y).coef[3:5], 0)
    assert_array_equal(gm.fit(X[:, 5:].repeat(2, axis=1), np.full(8, 0.1)).coef, 0)


@pytest.mark.parametrize("unit", [1e-100, 1e-40, 1e40, 1e100])
def test_any_magnitude(rng, unit):
    X, y = rng.standard_normal((8, 20)), rng.standard_normal(8)
    assert_allclose(gm.fit(X * unit, y / unit).coef * unit**2, gm.fit(X, y).coef, rtol=1e-11)


def test_short_chunks_merge_into_a_tall_fit(rng):
    X, y = rng.normal(1e6, 1, (60, 20)), rng.standard_normal(60)
    parts = [gm.Accumulator().update(X[i : i + 12], y[i : i + 12]) for i in range(0, 60, 12)]
    assert_digits(sum(parts).fit(), exact_fit(X, y))
    assert_params(parts[0].fit(ridge=1).params, exact_fit(X[:12], y[:12], ridge=1))


def test_copies_keep_the_bits_and_no_rows(rng):
    X, y = rng.standard_normal((30, 90)).astype(np.float32), rng.standard_normal(30)
    fit, stream = gm.fit(X, y), gm.Accumulator().update(X, y)
    loaded = pickle.loads(pickle.dumps(fit))
    assert_array_equal(loaded.params, fit.params)
    assert (loaded.rank, loaded.ssr, loaded.rsquared) == (fit.rank, fit.ssr, fit.rsquared)
    assert_array_equal(loaded.predict(X), fit.predict(X))
    assert_array_equal(copy.deepcopy(stream).fit().params, stream.fit().params)
    assert len(pickle.dumps(fit)) == len(pickle.dumps(gm.fit(X[:20], y[:20])))


def test_threads_change_no_bits_and_may_share_a_fit(rng):
    X, y = rng.standard_normal((60, 1500)), rng.standard_normal(60)
    fit = gm.fit(X, y, ridge=1, threads=1)
    assert_array_equal(gm.fit(X, y, ridge=1, threads=3).params, fit.params)
    fit = gm.fit(X[:, :200], y)
    with ThreadPoolExecutor(4) as pool:
        for covariance in pool.map(lambda _: fit.cov_params(), range(4)):
            assert np.isnan(covariance).all()


@pytest.mark.parametrize(
    "use",
    [lambda m: m.cross(), lambda m: m.state(), lambda m: m.select([0]), lambda m: m + m],
    ids=["cross", "state", "select", "add"],
)
def test_other_threads_run_while_the_rows_are_multiplied_out(rng, use):
    X, y = rng.standard_normal((200, 400)), rng.standard_normal(200)

    def lets_another_run():
        moments, go, ran = gm.fit(X, y)._solution.moments, threading.Event(), []
        other = threading.Thread(target=lambda: ran.append(go.wait()))
        other.start()
        go.set()
        use(moments)
        meanwhile = bool(ran)
        other.join()
        return meanwhile

    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # No thread is then made to give way.
    try:
        assert any(lets_another_run() for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
