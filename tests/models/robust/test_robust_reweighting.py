"""M-estimates come to rest, and at a solution of their equations."""

import numpy as np
import pytest
import statsmodels.api as sm

import gramian as gm
from outliers import METHODS, clean
from test_robust_published import NORMS, assert_matches_rlm


def assert_at_rest(X, y, method, weights=None, intercept=True):
    """One more step, with statsmodels' weights and NumPy's solver, moves nothing."""
    fit = gm.fit_robust(X, y, method, weights=weights, intercept=intercept)
    assert fit.converged
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    design = (np.column_stack([np.ones(len(y)), X]) if intercept else X) * roots[:, None]
    residuals = fit.residuals(X, y) * roots
    scale = sm.robust.scale.mad(residuals, center=0)
    assert fit.scale == pytest.approx(scale, rel=1e-6)
    factors = np.sqrt(NORMS[method].weights(residuals / scale))
    step = np.linalg.lstsq(design * factors[:, None], residuals * factors, rcond=None)[0]
    assert np.abs(design @ step).max() < 1e-7 * scale


@pytest.mark.parametrize("method", NORMS)
@pytest.mark.parametrize("rows", [150, 700, 2500])
def test_wide_fits_match_statsmodels(rng, rows, method, simd):
    X, y, _ = clean(rng, rows, 27)
    y[::9] += 15
    assert_matches_rlm(X, y, method)


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize("method", NORMS)
@pytest.mark.parametrize("rows", [700, 6000])
@pytest.mark.parametrize("intercept", [True, False])
def test_wide_fits_with_weights_leverage_and_a_full_set_of_dummies(rng, rows, method, intercept):
    X = np.column_stack(
        [rng.lognormal(2, 1, (rows, 20)), np.arange(rows)[:, None] % 10 == range(10)]
    )
    weights = 10 ** rng.uniform(-2, 2, rows)
    y = X @ rng.normal(size=30) + rng.standard_t(2, rows) / np.sqrt(weights)
    assert_at_rest(X, y, method, weights, intercept)


@pytest.mark.parametrize("rows", [40, 5000])
@pytest.mark.parametrize("size", [1e8, 1e12])
def test_huber_follows_the_majority_of_a_category_however_far(rng, rows, size):
    flag, y = np.arange(rows) < 3, rng.normal(size=rows)
    near, far = (gm.fit_robust(flag, y + s * (np.arange(rows) < 2), "huber") for s in (1e3, size))
    assert far.converged
    np.testing.assert_allclose(far.params - [0, size], near.params - [0, 1e3], atol=0.01)


@pytest.mark.parametrize(
    ("method", "x", "y"),
    [
        ("huber", [0.5905, 47.603, 0.1094, 0.2538], [1.0, 96.0, 0.0, 1.0]),
        ("huber", [4572.8717, 0.028, 22.8819, 5.753], [13718.0, -1.0, 68.0, 18.0]),
        (
            "huber",
            [
                [1.1413, 0.5375],
                [-0.3642, -0.2491],
                [1.0608, -1.9267],
                [-0.7468, -0.0136],
                [-0.0393, 1.3061],
            ],
            [1.0, -1.0, -2.0, -1.0, 2.0],
        ),
        (
            "bisquare",
            [1.5415, 1.5415, 0.0257, 0.0257, 0.0257, 1.5415, -1.0366],
            [-3.0, -3.0, 1.0, -1.0, 1.0, -3.0, 3.0],
        ),
    ],
)
def test_few_rows_on_which_plain_reweighting_creeps_or_circles(method, x, y):
    assert_at_rest(np.array(x), np.array(y), method)


@pytest.mark.parametrize("seed", [1586, 14884])
def test_bisquare_steps_that_swing_across_a_kink_of_the_median(seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(1, 6)
    shape = rng.integers(2 * columns + 4, 60), columns
    X = rng.standard_t(2, shape) if seed % 4 else rng.normal(size=shape)
    y = X @ rng.normal(size=columns) + rng.normal(size=len(X))
    bad = rng.random(len(X)) < rng.uniform(0, 0.4)
    y[bad] += rng.normal(5, 10, bad.sum())
    assert_at_rest(X, y, "bisquare")


def test_many_steps_that_do_not_swing_keep_their_length():
    rng = np.random.default_rng(50)
    X = rng.normal(size=(15, 2))
    y = X.sum(axis=1) + rng.normal(size=15) + 1e38 * (np.arange(15) < 3)
    assert_at_rest(X, y, "huber")


def test_a_scale_that_sinks_slowly_reaches_zero():
    fit = gm.fit_robust([0, 1, 1, 1], [-1, -2, -2, -4], "huber")
    assert (*fit.params, fit.scale) == (-1, -1, 0)
    assert list(fit.inliers) == [True, True, True, False]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [1, 1e-11])
def test_wide_params_are_least_squares_under_the_weights(rng, method, noise):
    X = rng.normal(size=(11_000, 25))
    y = X.sum(1) + noise * rng.standard_t(3, len(X))
    fit = gm.fit_robust(X, y, method)
    plain = gm.fit(X, y, weights=fit.weights)
    np.testing.assert_allclose(fit.params, plain.params, rtol=0, atol=1e-8 * noise + 1e-15)
