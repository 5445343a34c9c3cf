"""The oracle judges everything else, so it is checked against what we didn't write."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import nist
import rational
from reference import assert_digits, exact_fit, exact_polyfit, numpy_line, numpy_params
from synthetic import problem


def test_cross_products_equal_sums_of_fractions(rng, monkeypatch):
    monkeypatch.setattr(rational, "BLOCK_ROWS", 16)
    arrays = [
        rng.standard_normal(40) * 10.0 ** rng.integers(-320, 300, 40),
        rng.standard_normal(40).astype(np.float16),
        rng.standard_normal(40).astype(np.longdouble) / 3,
        np.append(rng.integers(-(2**63), 2**63, 39), -(2**63)),
        rng.integers(0, 2**64, 40, dtype=np.uint64),
        rng.integers(-128, 128, 40, dtype=np.int8),
        rng.random(40) < 0.5,
        np.zeros(40),
    ]
    values = np.array([[Fraction(*v.item().as_integer_ratio()) for v in a] for a in arrays])
    columns = [rational.column(a) for a in arrays]
    weighted = [c * columns[3] for c in columns]
    assert (rational.cross_products(columns, columns) == values @ values.T).all()
    assert (rational.cross_products(weighted, columns) == (values * values[3]) @ values.T).all()


@pytest.mark.parametrize("name", nist.NAMES)
def test_oracle_matches_nist(reference_data, name):
    exact, certified = nist.fit(reference_data, name, exact_fit, exact_polyfit)
    assert nist.digits(exact.params, certified["exact_coefficients_from_float64_inputs"]) == 15
    assert nist.digits(exact.bse, certified["standard_deviations"]) > 13
    assert nist.digits(exact.rsquared, certified["r_squared"]) > 14


@pytest.mark.parametrize("columns", [1, 3, 12])
@pytest.mark.parametrize("intercept", [True, False])
def test_oracle_matches_statsmodels(rng, columns, intercept):
    X, y = problem(rng, 80, columns, condition=10)
    weights = rng.uniform(0.1, 5, 80)
    exact = exact_fit(X, y, weights=weights, intercept=intercept)
    theirs = sm.WLS(y, sm.add_constant(X) if intercept else X, weights).fit()
    for name in ["params", "bse", "ssr", "centered_tss", "rsquared", "nobs"]:
        assert_allclose(getattr(exact, name), getattr(theirs, name), rtol=1e-10, err_msg=name)


def test_oracle_counts_frequency_weights_as_repeated_rows(rng):
    X, y = problem(rng, 30, 2)
    counts = rng.integers(0, 4, 30)
    weighted = exact_fit(X, y, weights=counts, weight_kind="frequency")
    repeated = exact_fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert (weighted.params == repeated.params).all()
    assert (weighted.bse == repeated.bse).all()


def test_oracle_ridge_is_least_squares_with_added_rows(rng):
    X, y = problem(rng, 30, 3)
    design = np.block([[np.ones((30, 1)), X], [np.zeros((3, 1)), 2 * np.eye(3)]])
    params = np.linalg.lstsq(design, np.append(y, np.zeros(3)))[0]
    exact = exact_fit(X, y, ridge=4.0)
    assert_allclose(exact.params, params, rtol=1e-12)
    assert_allclose(exact.ssr, np.sum((y - design[:30] @ params) ** 2), rtol=1e-12)


def test_oracle_counts_time_in_seconds():
    x = np.datetime64("2024-01-01", "ns") + np.arange(5) * np.timedelta64(500, "ms")
    assert exact_fit(x, np.arange(5)).coef == [2]


def test_oracle_condition_number_matches_the_svd(rng):
    X, y = problem(rng, 200, 5, condition=1e9)
    expected = np.linalg.cond((X - X.mean(axis=0)) / X.std(axis=0))
    assert_allclose(exact_fit(X, y).condition, expected, rtol=1e-4)


def test_numpy_reference_matches_the_oracle(rng):
    X, y = problem(rng, 100, 3)
    assert_allclose(numpy_params(X, y), exact_fit(X, y).params, rtol=1e-12)
    assert_allclose(numpy_line(X[:, 0], y), exact_fit(X[:, 0], y).params, rtol=1e-12)


@pytest.mark.parametrize(
    ("field", "factor"),
    [("params", 1 + 1e-10), ("params", np.nan), ("ssr", 1 + 1e-8), ("bse", 1 + 1e-8)],
)
def test_assert_digits_notices_lost_digits(rng, field, factor):
    exact = exact_fit(*problem(rng, 100, 3))
    assert_digits(exact, exact)
    with pytest.raises(AssertionError, match=field):
        assert_digits(replace(exact, **{field: getattr(exact, field) * factor}), exact)
