"""Collinear columns: the least-norm answer, a warning, and inference only where it exists."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from reference import assert_digits, exact_fit, numpy_params
from synthetic import design, problem, response


def fit_collinear(X, y, **options):
    with pytest.warns(gm.RankWarning):
        return gm.fit(X, y, **options)


@pytest.mark.parametrize(
    ("rows", "columns", "rank"),
    [(40, 2, 1), (40, 6, 3), (40_001, 5, 4), (3001, 40, 25), (700, 150, 140)],
)
def test_least_norm_matches_the_pseudo_inverse(simd, rng, rows, columns, rank):
    X = rng.integers(-99, 100, (rows, rank)) @ rng.integers(1, 20, (rank, columns)) / 64
    y = response(rng, X)
    fit = fit_collinear(X, y)
    assert_allclose(fit.params, numpy_params(X, y), rtol=1e-9, atol=1e-11)
    assert (fit.rank, fit.df_model, fit.df_resid) == (rank + 1, rank, rows - rank - 1)


def test_least_norm_without_an_intercept(rng):
    X, y = problem(rng, 40, 2)
    X = np.column_stack([X + 5, 2 * (X[:, 0] + 5)])
    fit = fit_collinear(X, y, intercept=False)
    assert_allclose(fit.params, np.linalg.pinv(X, rtol=1e-12) @ y, rtol=1e-11)
    assert fit.rank == 2


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 2), (3, 8), (20, 70)])
def test_fewer_rows_than_parameters(rng, rows, columns):
    X, y = design(rng, rows, columns), rng.standard_normal(rows)
    fit = fit_collinear(X, y)
    assert_allclose(fit.params, numpy_params(X, y), atol=1e-12)
    assert (fit.rank, fit.df_resid, fit.ssr) == (rows, 0, 0)
    assert np.isnan(fit.bse).all()


@pytest.mark.parametrize("rows", [40, 40_001])
def test_the_other_columns_keep_their_inference(rng, rows):
    X, y = problem(rng, rows, 2, noise=np.sqrt(rows))
    fit, reduced = fit_collinear(np.column_stack([X, 2 * X[:, 0]]), y), gm.fit(X, y)
    assert_allclose(fit.coef[[0, 2]], reduced.coef[0] * np.array([1, 2]) / 5, rtol=1e-11)
    for name in ["params", "bse", "tvalues", "pvalues"]:
        assert_allclose(getattr(fit, name)[[0, 2]], getattr(reduced, name)[[0, 2]], rtol=1e-9)
    for name in ["ssr", "rsquared", "rsquared_adj", "fvalue", "f_pvalue", "aic"]:
        assert_allclose(getattr(fit, name), getattr(reduced, name), rtol=1e-9, err_msg=name)
    for values in [fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()]:
        assert np.isnan(values[[1, 3]]).all()


def test_a_full_set_of_dummies_hides_the_intercept(rng):
    x, y = problem(rng, 60, 1)
    dummies = np.eye(3)[np.arange(60) % 3]
    fit = fit_collinear(np.column_stack([dummies, x]), y)
    assert np.isnan(fit.bse[:4]).all()
    assert_allclose(fit.bse[4], exact_fit(np.column_stack([dummies[:, 1:], x]), y).bse[3])


def test_the_warning_names_the_collinear_columns_only(rng):
    X, y = problem(rng, 40, 2)
    table = pd.DataFrame({"metres": X[:, 0], "weight": X[:, 1], "inches": X[:, 0] / 0.0254})
    with pytest.warns(gm.RankWarning, match="metres.*inches") as caught:
        gm.fit(table, y)
    assert len(caught) == 1
    assert "weight" not in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("rows", [40, 40_001])
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_rounded_in_the_dtype_is_collinear(simd, rng, dtype, offset, rows):
    X = (design(rng, rows, 2) + offset).astype(dtype)
    y = response(rng, X)
    fit = fit_collinear(np.column_stack([X, X[:, 0] + X[:, 1]]), y)
    assert fit.rank == 3
    assert_allclose(fit.rsquared, exact_fit(X, y).rsquared, rtol=1e-3)


def test_float32_rounding_is_signal_once_it_is_float64(rng):
    X = design(rng, 200, 2).astype(np.float32)
    X = np.column_stack([X, X[:, 0] + X[:, 1]]).astype(np.float64)
    y = response(rng, X)
    assert_digits(gm.fit(X, y), exact_fit(X, y))


@pytest.mark.parametrize("unit", [1e-50, 1e-8, 1e8, 1e50])
def test_collinear_columns_leak_nothing_into_one_of_other_units(rng, unit):
    X, y = problem(rng, 100, 2)
    fit = fit_collinear(np.column_stack([X[:, 0], 1.1 * X[:, 0], unit * X[:, 1]]), y)
    exact = exact_fit(X * [1, unit], y)
    assert_allclose(fit.coef, [*exact.coef[0] * np.array([1, 1.1]) / 2.21, exact.coef[1]], 1e-11)
    assert_allclose(fit.bse[3], exact.bse[2], rtol=1e-9)


@pytest.mark.parametrize("rows", [40, 100_003])
@pytest.mark.parametrize("value", [0, 0.1, 1.7e15])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_column_gets_exactly_zero(simd, rng, weighted, value, rows):
    x, y = problem(rng, rows, 1)
    weights = rng.random(rows) if weighted else None
    fit = fit_collinear(np.insert(x, 0, value, axis=1), y, weights=weights)
    assert fit.coef[0] == 0
    assert_allclose(fit.params[[0, 2]], exact_fit(x, y, weights=weights).params, rtol=1e-11)


def test_ridge_settles_collinear_columns_without_a_warning(rng):
    x, y = problem(rng, 40, 1)
    X = x * [1, 2, 2]
    assert_digits(gm.fit(X, y, ridge=0.5), exact_fit(X, y, ridge=0.5))


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(40))
def test_least_norm_in_any_units_is_the_limit_of_ridge(seed, intercept):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([2, 5, 40]), rng.integers(4, 7)
    base = np.column_stack([rng.integers(-20, 20, (rows, 2)), np.ones(rows)])
    X = base @ rng.integers(-1, 2, (3, width)) * 2.0 ** rng.integers(-40, 40, width)
    y = rng.normal(3, 1, rows)

    table = np.vectorize(Fraction)(np.column_stack([X, y]))
    table = table - table.sum(axis=0) / rows if intercept else table
    system = (table.T @ table)[:width] + np.eye(width, width + 1, dtype=object) * Fraction(
        1, 10**150
    )
    for j in range(width):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    exact, sizes = system[:, -1].astype(float), np.linalg.norm(X, axis=0)

    errors = abs(gm.fit(X, y, intercept=intercept).coef - exact) * sizes
    assert errors.max() <= 1e-12 * (np.linalg.norm(y) + abs(exact) @ sizes)


@pytest.mark.parametrize("rows", [300, 20_001])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_few_dependent_columns_among_many(simd, rng, rows, intercept):
    X, y = problem(rng, rows, 50)
    X[:, :4] = np.eye(4)[rng.integers(4, size=rows)]
    X[:, 20], X[:, 30] = 1e6 * X[:, 10], 0
    kept = np.delete(np.arange(50), [3, 20, 30] if intercept else [20, 30])
    fit, full = fit_collinear(X, y, intercept=intercept), gm.fit(X[:, kept], y, intercept=intercept)
    assert (fit.rank, fit.centered) == (48, True)
    assert_allclose(fit.predict(X), full.predict(X[:, kept]), rtol=1e-11, atol=1e-12)
    assert fit.coef[20] == pytest.approx(1e6 * fit.coef[10], rel=1e-9)
    assert_allclose(fit.bse[-19:], full.bse[-19:], rtol=1e-10)
    assert np.isnan(fit.bse[intercept:][[10, 20, 30]]).all()
