"""The accuracy promise against exact arithmetic, on every SIMD target and both kernels."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import gramian as gm
from hard_cases import HARD_CASES
from reference import assert_digits, exact_fit
from synthetic import large_rows, problem


@cache
def solved(make, *arguments):
    """One exact solution serves all SIMD targets."""
    X, y, options = make(np.random.default_rng(1), *arguments)
    exact = exact_fit(X, y, **options)
    assert exact.condition < 1e9 or not exact.has_intercept, "the case lies outside the promise"
    return X, y, options, exact


def check(make, *arguments):
    X, y, options, exact = solved(make, *arguments)
    assert_digits(gm.fit(X, y, **options), exact)


def plain(rng, rows, columns, condition, noise=1.0):
    return *problem(rng, rows, columns, condition, noise), {}


def weighted(rng, rows, columns, condition):
    return *problem(rng, rows, columns, condition), {"weights": rng.uniform(0.5, 2, rows)}


def discrete(rng, rows, condition):
    level = 0.1 * rng.integers(0, 3, rows)
    X = np.column_stack([level, level + 0.3 / condition * rng.integers(0, 2, rows)])
    return X, 0.7 * rng.integers(0, 2, rows) + level, {}


def scaled(rng, rows, size, where):
    X, y = problem(rng, rows, 2, condition=10)
    if where in ("X", "all"):
        X *= size
    if where in ("y", "all"):
        y *= size
    return X, y, {"weights": size * rng.uniform(1, 2, rows)} if where in ("weights", "all") else {}


@pytest.mark.parametrize("rows", [201, 100_003])
@pytest.mark.parametrize("make", HARD_CASES)
def test_hard_cases(simd, make, rows):
    check(make, rows)


@pytest.mark.parametrize("condition", [1, 1e7])
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 7, 8, 17, 33, 60, 120])
def test_every_width(simd, columns, condition):
    check(plain, large_rows(columns), columns, condition)


@pytest.mark.parametrize("condition", [1, 1e7])
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 7, 17, 33])
def test_every_width_with_weights(simd, columns, condition):
    check(weighted, large_rows(columns), columns, condition)


@pytest.mark.parametrize("rows", [5, 7, 8, 9, 31, 64, 255, 256, 257, 1025, 16_384, 65_537])
def test_every_remainder_of_rows(simd, rows):
    check(plain, rows, 3, 1)


@pytest.mark.parametrize("rows", [50, 30_001])
@pytest.mark.parametrize("condition", [10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 5e8])
def test_across_the_change_of_kernel_by_condition(simd, condition, rows):
    check(plain, rows, 6, condition)


@pytest.mark.parametrize("noise", [1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-7])
@pytest.mark.parametrize(("columns", "condition"), [(1, 1), (6, 30)])
def test_across_the_change_of_kernel_by_noise(simd, columns, condition, noise):
    check(plain, large_rows(columns), columns, condition, noise)


@pytest.mark.parametrize("condition", [10, 30, 60, 90, 150, 300, 1e3])
def test_across_the_change_of_kernel_on_discrete_values(simd, condition):
    check(discrete, 100_003, condition)


@pytest.mark.parametrize("rows", [50, 30_001])
@pytest.mark.parametrize("where", ["X", "y", "weights", "all"])
@pytest.mark.parametrize("size", [1e-300, 1e-200, 1e-160, 1e-150, 1e-100, 1e100, 1e153, 1e300])
def test_any_magnitude_is_right_or_refused(simd, size, where, rows):
    X, y, options, exact = solved(scaled, rows, size, where)
    try:
        fit = gm.fit(X, y, **options)
    except (ValueError, OverflowError) as error:
        refusal = str(error)
    else:
        assert_digits(fit, exact)
        return
    assert where == "all" or not 1e-100 <= size <= 1e100
    assert any(word in refusal for word in ["magnitude", "large", "small", "range", "scale"])


@pytest.mark.parametrize("rows", [201, 30_001])
def test_warns_past_the_promised_condition_number(rng, rows):
    X, y = problem(rng, rows, 4, condition=1e11)
    with pytest.warns(gm.ConditionWarning):
        fit = gm.fit(X, y)
    assert fit.rank == 5
    np.testing.assert_allclose(fit.ssr, exact_fit(X, y).ssr, rtol=1e-6)


@pytest.mark.parametrize("noise", [0, 3e-10, 1e-5])
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"weights": np.arange(5003) % 7}])
def test_nearly_exact_targets_of_a_wide_fit(simd, rng, noise, options):
    X = rng.normal(3, 1, (5003, 13)) * 10.0 ** rng.integers(-20, 20, 13)
    Y = X / X.std(axis=0) @ rng.normal(size=(13, 2)) + rng.normal(size=(5003, 2)) * [13 * noise, 1]
    both = gm.fit(X, Y, **options)
    for k in range(2):
        row = SimpleNamespace(params=both.params[k], ssr=both.ssr[k], bse=both.bse[k])
        assert_digits(row, exact_fit(X, Y[:, k], **options))
    covariance = np.cov(Y.T, aweights=options.get("weights"))
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert both.corr[-1, -2] == pytest.approx(expected, abs=1e-13)


def test_an_exact_wide_fit_leaves_no_residual(simd, rng):
    X, coef = rng.integers(-1000, 1000, (20_000, 30)), rng.integers(-9, 9, 30)
    fit = gm.fit(X, X @ coef + 7)
    assert fit.ssr == 0
    assert fit.params.tolist() == [7, *coef]
