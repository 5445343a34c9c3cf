"""Ties in y are no exact fit, and exact fits whose rows repeat are no ties."""

import numpy as np
import pytest

import gramian as gm
from gramian.sklearn import RobustRegressor
from outliers import METHODS

every_method = pytest.mark.parametrize("method", METHODS)
small_and_large = pytest.mark.parametrize("rows", [400, 5000])


def rating(rng, signal, noise=0.5):
    return np.clip(np.round(3 + signal + noise * rng.normal(size=len(signal))), 1, 5)


TIED = {
    "rating": lambda rng, x: rating(rng, 0.4 * x),
    "rating with little noise": lambda rng, x: rating(rng, 0.4 * x, 0.2),
    "flag": lambda rng, x: 0.5 * x + rng.normal(size=len(x)) > 0.6,
    "mostly zero": lambda rng, x: np.maximum(x + rng.normal(0, 0.5, len(x)) - 0.2, 0),
    "half zero, else far": lambda rng, x: (rng.random(len(x)) > 0.6) * (5 + x),
    "count": lambda rng, x: rng.poisson(np.exp(0.4 * x - 0.7)),
}


@every_method
@small_and_large
@pytest.mark.parametrize("kind", TIED)
def test_a_tied_target_keeps_its_slope(rng, method, rows, kind):
    x = rng.normal(size=rows)
    y = TIED[kind](rng, x)
    fit, plain = gm.fit_robust(x, y, method), gm.fit(x, y)
    assert fit.coef[0] == pytest.approx(plain.coef[0], rel=0.35)
    assert fit.bse[1] == pytest.approx(plain.bse[1], rel=0.5)
    assert fit.n_outliers < 0.15 * rows


@every_method
@small_and_large
def test_ratings_by_category_with_weights_an_offset_and_gross_errors(rng, method, rows):
    x, group = rng.normal(size=rows), rng.integers(0, 3, rows)
    X, weights = np.column_stack([x, group == 1, group == 2]), rng.uniform(0.8, 1.2, rows)
    y, bad = rating(rng, 0.4 * x + group - 1, 0.3), np.arange(rows) % 20 == 0
    fit = gm.fit_robust(X, np.where(bad, 99, y).astype(int) + 10**17, method, weights=weights)
    np.testing.assert_allclose(fit.coef, gm.fit(X, y).coef, atol=0.08)
    assert fit.outliers[bad].all()


@every_method
@pytest.mark.parametrize("zeros", [0.4, 0.45, 0.5])
def test_zero_inflated_counts_keep_about_hubers_slope(rng, method, zeros):
    x = rng.normal(size=3000)
    y = (rng.random(3000) > zeros) * rng.poisson(np.exp(1.5 + 0.4 * x))
    expected = gm.fit_robust(x, y, "huber").coef
    assert gm.fit_robust(x, y, method).coef == pytest.approx(expected, rel=0.4)


@pytest.mark.parametrize("method", ["mm", "ransac", "lts", "lmeds"])
def test_zeros_far_from_the_other_rows_are_outliers(rng, method):
    x, lost = rng.normal(size=1000), np.arange(1000) % 3 == 0
    fit = gm.fit_robust(x, np.where(lost, 0, 50 + x + rng.normal(0, 0.5, 1000)), method)
    assert fit.coef[0] == pytest.approx(1, abs=0.1)
    assert fit.outliers[lost].all()


@pytest.mark.parametrize("method", ["mm", "ransac", "lts", "lmeds"])
def test_ratings_resist_a_third_of_gross_errors(rng, method):
    x, bad = rng.normal(size=1000), np.arange(1000) % 3 == 0
    y = rating(rng, 0.6 * x, 0.3) + bad * rng.normal(60, 10, 1000)
    fit = gm.fit_robust(x, y, method)
    assert fit.params == pytest.approx([3, 0.6], abs=0.15)


@every_method
def test_ratings_in_many_small_categories(rng, method):
    x, group = rng.normal(size=600), np.arange(600) % 30
    X, y = np.column_stack([x, group[:, None] == np.arange(1, 30)]), rating(rng, 0.4 * x)
    assert gm.fit_robust(X, y, method).coef[0] == pytest.approx(gm.fit(X, y).coef[0], abs=0.05)


@pytest.mark.parametrize("method", ["ransac", "lts", "lmeds"])
def test_several_targets_that_are_zero_together(rng, method):
    x = rng.normal(size=1000)
    Y = (rng.random(1000) > 0.6)[:, None] * np.column_stack([5 + x, 5 - x])
    np.testing.assert_allclose(gm.fit_robust(x, Y, method).coef, gm.fit(x, Y).coef, atol=0.05)


def test_the_estimator_keeps_the_slope_of_ratings(rng):
    X = rng.normal(size=(2000, 1))
    assert RobustRegressor().fit(X, rating(rng, 0.4 * X[:, 0])).coef_ == pytest.approx(
        0.4, abs=0.04
    )


@every_method
@pytest.mark.parametrize(("rows", "every"), [(50, 6), (20_000, 6), (20_000, 5000)])
@pytest.mark.parametrize(("level", "other"), [(0, 1), (3, 1e100)])
def test_one_value_in_nearly_all_rows_is_an_error(rng, method, rows, every, level, other):
    y = np.where(np.arange(rows) % every, level, other)
    with pytest.raises(ValueError, match="y has ties"):
        gm.fit_robust(rng.normal(size=rows), y, method)


def test_a_threshold_makes_outliers_of_the_rows_off_a_constant(rng):
    y = np.where(np.arange(600) % 6, 3, 1e100)
    fit = gm.fit_robust(rng.normal(size=600), y, "ransac", threshold=1)
    assert (*fit.params, fit.n_outliers) == (3, 0, 100)


@every_method
def test_a_constant_with_one_spike_is_exact(method):
    fit = gm.fit_robust(np.arange(8), [5] * 7 + [500], method)
    assert (*fit.params, fit.scale) == (5, 0, 0)


@every_method
@small_and_large
def test_an_exact_line_whose_rows_repeat_is_exact(rng, method, rows):
    x, bad = rng.integers(0, 5, rows), np.arange(rows) % 6 == 0
    fit = gm.fit_robust(x, 2 * x + 1 + 20 * bad, method)
    assert (*fit.params, fit.scale) == (1, 2, 0)
    np.testing.assert_array_equal(fit.outliers, bad)


@pytest.mark.parametrize("rows", [20_000, 20_001])
@pytest.mark.parametrize("small", [0.3, 0.49, 0.5, 0.51, 0.7])
def test_the_scale_is_the_median_of_residuals_that_tie(rng, simd, rows, small):
    sizes = np.where(np.arange(rows) < 2 * round(small * rows / 2), 1.0, 1.25)
    y = rng.permutation(sizes * (-1) ** np.arange(rows))
    fit = gm.fit_robust(np.empty((rows, 0)), y, "huber")
    median = np.median(np.abs(y - fit.params[0]))
    assert fit.scale == pytest.approx(median / 0.6744897501960817, rel=1e-7)
