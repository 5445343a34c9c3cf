"""`lasso=`, `positive=` and `standardize=`: the exact optimum, through every way in."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import gramian as gm
from optimality import assert_optimal


def problem(rng, rows=40, columns=6, shared=0.7):
    X = rng.normal(size=(rows, columns)) + shared * rng.normal(size=(rows, 1))
    return X, X[:, :3] @ [2, -1, 0.5] + rng.normal(size=rows) + 3


def towns(rng, levels=5, rows=300):
    town = rng.integers(levels, size=rows)
    table = pd.DataFrame({"x": rng.normal(size=rows), "town": [f"t{k:02}" for k in town]})
    table["kind"] = rng.choice(["a", "b", "c"], rows)
    return table.assign(y=table.x + town + (table.kind == "b") + rng.normal(size=rows))


@pytest.mark.parametrize("seed", range(36))
def test_random_problems_are_solved_exactly(seed):
    rng = np.random.default_rng(seed)
    rows, columns = [(30, 7), (9, 20), (8, 12)][seed % 3]
    X, y = problem(rng, rows, columns, 10.0 ** rng.integers(0, 8 if rows > columns else 2))
    X = (X + rng.choice([0, 1e3], columns)) * 10.0 ** rng.integers(-3, 4, columns)
    options = {
        "lasso": rng.choice([0.01, 1, 10]) * np.std(y),
        "ridge": rng.choice([0, 0, 0.5]),
        "positive": rng.random() < 0.3,
        "standardize": rng.random() < 0.5,
        "weights": rng.integers(1, 4, rows) / 3 if seed % 2 else None,
        "intercept": rng.random() < 0.7,
    }
    assert_optimal(gm.fit(X, y, **options), X, y, **options)


@pytest.mark.parametrize("shape", [(40, 6), (12, 30)])
@pytest.mark.parametrize("intercept", [True, False])
def test_standardized_ridge(rng, shape, intercept):
    X, y = problem(rng, *shape)
    X = np.round(X * 64) * 2.0 ** rng.integers(-12, 12, shape[1])
    fit = gm.fit(X, y, ridge=3, standardize=True, intercept=intercept)
    scaled = gm.fit(X / X.std(0), y, ridge=3, intercept=intercept)
    assert_allclose(fit.coef * X.std(0), scaled.coef, atol=1e-11)
    assert_allclose(fit.ssr, scaled.ssr, rtol=1e-9)


@pytest.mark.parametrize("shape", [(300, 80), (60, 400)])
def test_larger_problems_meet_the_conditions(rng, simd, shape):
    X, y = problem(rng, *shape)
    fit = gm.fit(X, y, lasso=0.5)
    pulls, coef = 2 * X.T @ fit.residuals(X, y), np.asarray(fit.coef)
    assert_allclose(pulls[coef != 0], 0.5 * np.sign(coef[coef != 0]), rtol=1e-9)
    assert np.abs(pulls).max() < 0.5 + 1e-9
    assert_array_equal(gm.fit(X, y, lasso=0.5, threads=1).params, fit.params)


@pytest.mark.parametrize("shape", [(200, 40), (20, 50)])
def test_positive_agrees_with_scipy(rng, shape):
    X, y = problem(rng, *shape)
    fit, (coef, norm) = gm.fit(X, y, positive=True, intercept=False), nnls(X, y)
    assert_allclose(fit.ssr, norm**2, atol=1e-15)
    assert_allclose(fit.predict(X), X @ coef, atol=1e-10)
    assert fit.coef.min() == 0


def test_copies_constants_and_offsets(rng):
    X, y = problem(rng)
    X = np.round(X * 100)
    awkward = np.c_[X + 1.7e12, X[:, 0], -X[:, 1], np.full(40, 0.1)]
    for standardize in (False, True):
        fit = gm.fit(awkward, y, lasso=5, standardize=standardize)
        assert_optimal(fit, awkward, y, lasso=5, standardize=standardize)
        assert fit.coef[-1] == 0


@pytest.mark.parametrize("offset", [1e6, 1e10, 1e14])
@pytest.mark.parametrize("rows", [6, 30])
@pytest.mark.parametrize("options", [{}, {"ridge": 1, "standardize": True}, {"positive": True}])
def test_offsets_cost_no_digits_without_an_intercept(rng, offset, rows, options):
    X, y = problem(rng, rows)
    X = np.c_[X + offset * np.array([1, 0, 1, -2, 0, 0]), np.eye(2)[np.arange(rows) % 2]]
    options = {"lasso": 0.1, "intercept": False, **options}
    assert_optimal(gm.fit(X, y, **options), X, y, **options)


def test_float32_rounding_is_not_fitted(rng):
    a = rng.normal(size=100).astype(np.float32)
    fit = gm.fit(np.c_[a, -np.float32(1.1) * a], a + rng.normal(size=100), positive=True)
    assert fit.coef.max() < 2


def test_the_ways_in_agree(rng):
    X, y = problem(rng)
    options = {"lasso": 9.0, "ridge": 1.0, "standardize": True, "positive": True}
    expected = gm.fit(X, y, **options).params
    table = pd.DataFrame(X, columns=list("abcdef")).assign(y=y)
    stream = gm.Accumulator()
    stream.update(X[:15], y[:15])
    stream.update(X[15:], y[15:])
    for fit in (
        stream.fit(**options),
        gm.Accumulator("y ~ .").update(table).fit(**options),
        gm.fit("y ~ .", table, **options),
        gm.fit(sp.csr_array(X), y, **options),
    ):
        assert_allclose(fit.params, expected, rtol=1e-11)
    assert_allclose(gm.fit(X, np.c_[-y, y], **options).params[1], expected, rtol=1e-11)


def test_a_lasso_has_no_errors_and_keeps_its_figures(rng, tmp_path):
    X, y = problem(rng)
    fit = gm.fit(X, y, lasso=20)
    assert np.isnan([*fit.bse, *fit.pvalues, fit.aic, fit.df_resid, fit.fvalue]).all()
    assert np.isnan(fit.predict_interval(X)).all()
    assert "Lasso" in str(fit.summary(X, y))
    assert "lasso 20" in repr(fit)
    fit.save(tmp_path / "fit")
    for copy in (gm.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert copy.to_dict() == fit.to_dict()
    with pytest.raises(ValueError, match="no leverage"):
        fit.diagnostics(X, y, influence=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lasso": -1}, "lasso must be from 0"),
        ({"lasso": np.nan}, "lasso must be from 0"),
        ({"lasso": [1, 2]}, "lasso must be one number"),
        ({"positive": "yes"}, "positive must be True or False"),
        ({"lasso": 1, "cov": "HC1"}, "no standard errors"),
        ({"positive": True, "cov": "HC1"}, "no standard errors"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(*problem(rng), **options)


@pytest.mark.parametrize("penalty", [{"ridge": 30}, {"lasso": 30}, {"positive": True}])
@pytest.mark.parametrize("terms", ["x + town", "x * town + kind", "town:kind", "town + kind - 1"])
@pytest.mark.parametrize("levels", [4, 40])
def test_renaming_a_level_changes_no_prediction(rng, penalty, terms, levels):
    table = towns(rng, levels)
    renamed = table.replace({"t00": "z", "a": "z"})
    first, second = (gm.fit(f"y ~ {terms}", data, **penalty) for data in (table, renamed))
    assert_allclose(first.predict(table), second.predict(renamed), atol=1e-10)
    assert not any("[T." in name for name in first.names)
    assert first.summary(table)


def test_every_level_is_the_one_hot_fit_but_stated_contrasts_hold(rng):
    table = towns(rng)
    for formula, drop in (("y ~ x + town", False), ("y ~ x + C(town, Treatment)", True)):
        X = pd.get_dummies(table[["x", "town"]], drop_first=drop)
        assert_allclose(gm.fit(formula, table, ridge=9).params, gm.fit(X, table.y, ridge=9).params)


@pytest.mark.parametrize("penalty", [{"ridge": 30}, {"lasso": 30}, {"positive": True}])
def test_absorbed_effects_are_not_penalised(rng, penalty):
    table = towns(rng)
    columns = pd.get_dummies(table[["x", "kind", "y"]], dtype=float)
    within = columns - columns.groupby(table.town).transform("mean")
    expected = gm.fit(within.drop(columns="y"), within.y, **penalty)
    fit = gm.fit("y ~ x + kind | town", table, **penalty)
    assert_allclose(fit.ssr, expected.ssr, rtol=1e-9)
    assert_allclose(
        fit.residuals(table), expected.residuals(within.drop(columns="y"), within.y), atol=1e-8
    )


def test_instruments_and_paths_with_effects_are_refused(rng):
    table = towns(rng).assign(z=rng.normal(size=300))
    with pytest.raises(ValueError, match="does not go with instruments"):
        gm.fit("y ~ kind | x ~ z", table, lasso=1)
    for folds in (5, None):
        with pytest.raises(ValueError, match="does not go with instruments"):
            gm.fit_path("y ~ kind | x ~ z", table, folds=folds)
        with pytest.raises(ValueError, match="no effects"):
            gm.fit_path("y ~ x | town", table, folds=folds)
