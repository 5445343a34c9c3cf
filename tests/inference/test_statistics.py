"""Every statistic of a fit, against statsmodels under the same name."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramian as gm
from reference import assert_digits, exact_fit
from synthetic import design, problem

NEED_LEAST_SQUARES = ["bse", "tvalues", "pvalues", "fvalue", "f_pvalue", "scale"]
NEED_LEAST_SQUARES += ["llf", "aic", "bic", "rsquared_adj"]
STATISTICS = ["params", "ssr", "centered_tss", "rsquared", *NEED_LEAST_SQUARES]
COUNTS = ["nobs", "df_model", "df_resid"]


def assert_same_statistics(ours, theirs):
    for name in STATISTICS + COUNTS:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, err_msg=name)
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-9)
    assert_allclose(ours.conf_int(0.2), theirs.conf_int(0.2), rtol=1e-9)
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-9)
    assert_allclose(ours.sigma_mle, np.sqrt(theirs.ssr / theirs.nobs), rtol=1e-9)
    assert ours.rank == theirs.model.rank
    assert ours.centered == bool(theirs.k_constant)


@pytest.fixture(params=[(12, 1), (60, 4), (40_001, 3)], ids=str)
def data(request, rng):
    """Noise grows with the rows, so that no p-value underflows."""
    rows, columns = request.param
    X, y = problem(rng, rows, columns, condition=3, noise=np.sqrt(rows) / 3)
    return X + 2, y


@pytest.mark.parametrize("intercept", [True, False])
def test_ordinary_least_squares(data, intercept):
    X, y = data
    theirs = sm.OLS(y, sm.add_constant(X) if intercept else X).fit()
    assert_same_statistics(gm.fit(X, y, intercept=intercept), theirs)


@pytest.mark.parametrize("intercept", [True, False])
def test_precision_weights(data, rng, intercept):
    X, y = data
    weights = rng.uniform(0.1, 9, len(y))
    theirs = sm.WLS(y, sm.add_constant(X) if intercept else X, weights).fit()
    assert_same_statistics(gm.fit(X, y, weights=weights, intercept=intercept), theirs)


@pytest.mark.parametrize("intercept", [True, False])
def test_frequency_weights_repeat_rows(data, rng, intercept):
    X, y = data
    counts = rng.integers(0, 4, len(y))
    ours = gm.fit(X, y, weights=counts, weight_kind="frequency", intercept=intercept)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    assert_same_statistics(ours, sm.OLS(y, sm.add_constant(X) if intercept else X).fit())
    assert_allclose(ours.std, np.column_stack([X, y]).std(axis=0, ddof=1), rtol=1e-11)


def test_rows_of_zero_weight_are_absent(data, rng):
    X, y = data
    weights = rng.uniform(0.1, 9, len(y))
    weights[::3] = 0
    kept = weights > 0
    theirs = sm.WLS(y[kept], sm.add_constant(X[kept]), weights[kept]).fit()
    assert_same_statistics(gm.fit(X, y, weights=weights), theirs)


def test_own_constant_column(data):
    X, y = data
    X = np.insert(X, 1, 2.5, axis=1)
    assert_same_statistics(gm.fit(X, y, intercept=False), sm.OLS(y, X).fit())


def test_constant_implied_by_a_full_set_of_dummies(data):
    X, y = data
    X = np.column_stack([X, np.eye(3)[np.arange(len(y)) % 3]])
    assert_same_statistics(gm.fit(X, y, intercept=False), sm.OLS(y, X).fit())


def test_moments_of_the_data(data):
    table = np.column_stack(data)
    fit = gm.fit(*data)
    assert_allclose(fit.mean, table.mean(axis=0), rtol=1e-11)
    assert_allclose(fit.std, table.std(axis=0, ddof=1), rtol=1e-11)
    assert_allclose(fit.corr, np.corrcoef(table.T), atol=1e-13)


def test_weighted_moments_of_the_data(data, rng):
    table = np.column_stack(data)
    weights = rng.uniform(0.1, 9, len(table))
    fit = gm.fit(*data, weights=weights)
    covariance = np.cov(table.T, aweights=weights)
    spread = np.sqrt(covariance.diagonal())
    assert_allclose(fit.mean, np.average(table, axis=0, weights=weights), rtol=1e-11)
    assert_allclose(fit.corr, covariance / np.outer(spread, spread), atol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
def test_condition_number_is_that_of_the_design(rng, intercept):
    X, y, w = rng.normal(5, [1, 20, 0.1], (200, 3)), rng.normal(size=200), rng.uniform(1, 4, 200)
    design = np.column_stack([np.ones(200), X])[:, 1 - intercept :] * np.sqrt(w)[:, None]
    for ridge in (0, 3):
        fit = gm.fit(X, y, weights=w, intercept=intercept, ridge=ridge)
        assert fit.condition_number == pytest.approx(np.linalg.cond(design), rel=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [1e-6, 3.0, 1e9])
def test_ridge_is_in_the_users_units(data, rng, ridge, intercept):
    X, y = data
    X = X * np.geomspace(1e-2, 1e3, X.shape[1])
    options = {"ridge": ridge, "intercept": intercept, "weights": rng.uniform(1, 2, len(y))}
    fit, exact = gm.fit(X, y, **options), exact_fit(X, y, **options)
    assert_digits(fit, exact)
    assert_allclose(fit.rsquared, exact.rsquared, atol=1e-12)


@pytest.mark.parametrize("name", [*NEED_LEAST_SQUARES, "sigma_mle"])
def test_ridge_voids_classical_inference(rng, name):
    fit = gm.fit(*problem(rng, 30, 2), ridge=1.0)
    assert np.isnan(getattr(fit, name)).all()
    assert np.isnan(fit.conf_int()).all()


@pytest.mark.parametrize("targets", [1, 2, 9])
@pytest.mark.parametrize("rows", [30, 40_001])
def test_several_targets_are_separate_fits(simd, rng, rows, targets):
    X = design(rng, rows, 3)
    Y = X @ rng.standard_normal((3, targets)) + np.sqrt(rows) * design(rng, rows, targets)
    together, apart = gm.fit(X, Y), [gm.fit(X, y) for y in Y.T]
    assert together.params.shape == (targets, 4)
    for name in [*STATISTICS, "coef", "intercept", "sigma_mle"]:
        expected = [getattr(fit, name) for fit in apart]
        assert_allclose(getattr(together, name), expected, rtol=1e-9, strict=True, err_msg=name)
    assert_allclose(together.conf_int(), [fit.conf_int() for fit in apart], rtol=1e-9)
    assert_allclose(together.cov_params(), [fit.cov_params() for fit in apart], rtol=1e-9)
    assert_allclose(together.predict(X).T, [fit.predict(X) for fit in apart], atol=1e-10)


def test_one_nearly_exact_target_among_noisy_ones_keeps_its_digits(simd, rng):
    X, y = problem(rng, 40_001, 3, noise=1e-8)
    fit = gm.fit(X, np.column_stack([rng.standard_normal(len(y)), y]))
    assert_allclose(fit.ssr[1], exact_fit(X, y).ssr, rtol=1e-9)


def test_an_exact_fit_has_no_error():
    fit = gm.fit([1, 2, 3, 4], [3, 5, 7, 9])
    assert (fit.ssr, fit.rsquared, fit.fvalue, fit.f_pvalue) == (0, 1, np.inf, 0)
    assert list(fit.bse) == list(fit.pvalues) == [0, 0]


def test_no_residual_degrees_of_freedom():
    fit = gm.fit([1, 2], [3, 5])
    assert list(fit.params) == [1, 2]
    assert fit.df_resid == 0
    assert np.isnan([*fit.bse, *fit.pvalues, fit.scale, fit.rsquared_adj]).all()
