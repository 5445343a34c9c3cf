"""Polynomials: plain powers out, with the digits of exact powers."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramian as gm
from reference import assert_digits, exact_polyfit


@cache
def curve(rows, degree, low, high, order):
    rng = np.random.default_rng(2)
    x = rng.uniform(low, high, rows)
    if order == "sorted":
        x.sort()
    y = np.sin(5 * (x - low) / (high - low)) + 0.1 * rng.standard_normal(rows)
    return x, y, exact_polyfit(x, y, degree)


@pytest.mark.parametrize(
    ("rows", "order"), [(60, "random"), (50_001, "random"), (50_001, "sorted")]
)
@pytest.mark.parametrize(
    ("degree", "low", "high"),
    [(1, 0, 1), (2, 1990, 2020), (3, -1, 1), (3, 1e20, 2e20), (5, 0, 1e-10), (9, 0, 10)],
)
def test_digits(simd, degree, low, high, rows, order):
    x, y, exact = curve(rows, degree, low, high, order)
    assert_digits(gm.polyfit(x, y, degree), exact)


@pytest.mark.parametrize("rows", [60, 30_001])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0.0, 2.0])
@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
def test_options_apply_to_the_plain_powers(rng, weight_kind, ridge, intercept, rows):
    x, y, _ = curve(rows, 3, 2, 5, "random")
    options = {"weights": rng.integers(0, 5, rows), "weight_kind": weight_kind}
    options |= {"ridge": ridge, "intercept": intercept}
    assert_digits(gm.polyfit(x, y, 3, **options), exact_polyfit(x, y, 3, **options))


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int64])
def test_powers_are_not_taken_in_the_inputs_dtype(rng, dtype):
    x, y = rng.uniform(0, 30_000, 200).astype(dtype), rng.standard_normal(200)
    assert_digits(gm.polyfit(x, y, 5), exact_polyfit(x, y, 5))


def test_inference_is_for_the_plain_powers():
    x, y, _ = curve(60, 3, 2, 5, "random")
    powers = np.vander(x, 4, increasing=True)
    ours, theirs = gm.polyfit(x, y, 3), sm.OLS(y, powers).fit()
    assert ours.names == ("const", "x", "x^2", "x^3")
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-9)
    for name in ["pvalues", "fvalue", "rsquared", "aic"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, err_msg=name)
    assert_allclose(ours.predict(x), theirs.fittedvalues, atol=1e-11)
    assert_allclose(ours.residuals(x, y), theirs.resid, atol=1e-11)


@pytest.mark.parametrize("offset", [1.7e9, 1_700_000_000_000_000_000])
def test_predict_stays_accurate_at_large_offsets(offset):
    step = np.arange(50)
    y = 1 + 2 * step - 0.5 * step**2 + 0.125 * step**3
    fit = gm.polyfit(offset + step, y, 3)
    assert_allclose(fit.predict(offset + step), y, atol=1e-10)


def test_the_centre_is_not_taken_from_absent_rows():
    x, y, exact = curve(60, 3, 2, 5, "random")
    x, y = np.append([np.nan, 1e30, -1e20], x), np.append([0, np.nan, 0], y)
    fit = gm.polyfit(x, y, 3, weights=x != -1e20, missing="drop")
    assert fit.n_dropped == 2
    assert_digits(fit, exact)


def test_several_targets():
    x, y, exact = curve(60, 3, 2, 5, "random")
    fit = gm.polyfit(x, np.column_stack([y, -2 * y]), 3)
    assert_allclose(fit.params, [exact.params, -2 * exact.params], rtol=1e-12)


def test_too_few_distinct_points_are_collinear():
    x, y = np.array([1.0, 2, 3, 1, 2, 3]), np.array([1.0, 4, 2, 3, 6, 4])
    with pytest.warns(gm.RankWarning):
        fit = gm.polyfit(x, y, 4)
    assert fit.rank == 3
    assert_allclose(fit.predict([1, 2, 3]), [2, 5, 3], rtol=1e-12)


@pytest.mark.parametrize("degree", [-1, 1.5, "2", 10**6])
def test_a_bad_degree_is_refused(degree):
    with pytest.raises((ValueError, TypeError), match=r"degree|integer"):
        gm.polyfit([1, 2, 3, 4], [1, 4, 9, 16], degree)


def test_several_columns_are_refused():
    with pytest.raises(ValueError, match=r"column|dimension"):
        gm.polyfit(np.eye(4), np.ones(4), 2)
