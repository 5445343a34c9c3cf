"""What robust fits recover, on data whose truth is known."""

import numpy as np
import pytest

import gramian as gm
from outliers import METHODS, SAMPLING, clean, leverage, vertical


@pytest.mark.parametrize("spoil", [vertical, leverage])
@pytest.mark.parametrize("columns", [1, 5])
@pytest.mark.parametrize("method", SAMPLING)
def test_the_truth_is_recovered_for_a_hundred_seeds(method, columns, spoil):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, y, truth = clean(rng, 300, columns)
        count = spoil(rng, X, y)
        fit = gm.fit_robust(X, y, method, seed=seed)
        assert np.abs(fit.params - truth).max() < 0.35  # Under five standard errors.
        assert not fit.inliers[:count].any()
        assert fit.inliers[count:].mean() > 0.95


def test_mm_is_95_percent_efficient(rng):
    errors = np.zeros(2)
    for _ in range(1000):
        X, y, truth = clean(rng, 200, 2)
        errors += [np.sum((fit(X, y).params - truth) ** 2) for fit in (gm.fit, gm.fit_robust)]
    assert errors[0] / errors[1] == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_and_the_standard_errors_are_those_of_the_noise(rng, method):
    X, y, _ = clean(rng, 40_000, 2)
    fit = gm.fit_robust(X, 3 * y, method)
    assert fit.scale == pytest.approx(3, rel=0.02)
    # A mean that skips rows beyond c deviations has the efficiency P(|z| < c) - 2 c phi(c).
    efficiency = {"lts": 0.830, "lmeds": 0.900, "ransac": 0.900}.get(method, 0.95)
    np.testing.assert_allclose(fit.bse, 3 / 200 / np.sqrt(efficiency), rtol=0.03)
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov_params())), fit.bse)
    assert 0.97 < fit.inliers.mean() < 0.992


def test_rejected_leverage_points_do_not_shrink_the_standard_errors_of_mm(rng):
    X, y, _ = clean(rng, 5000, 2)
    count = leverage(rng, X, y)
    np.testing.assert_allclose(gm.fit_robust(X, y).bse, gm.fit(X[count:], y[count:]).bse, rtol=0.05)


@pytest.mark.parametrize("method", SAMPLING)
@pytest.mark.parametrize("start", [0, 11_000, 18_000])
def test_sorted_rows_with_a_block_of_outliers(rng, method, start):
    x = np.linspace(0, 100, 30_000)
    y = 1 + 2 * x + rng.normal(size=x.size)
    y[start : start + 12_000] -= 500
    fit = gm.fit_robust(x, y, method)
    np.testing.assert_allclose(fit.predict([0, 100]), [1, 201], atol=0.15)


@pytest.mark.parametrize("method", SAMPLING)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_near_half_of_sorted_leverage_points_that_only_a_draw_escapes(
    rng, method, intercept, simd
):
    X, y = rng.normal(size=(1400, 6)), rng.normal(size=1400)
    X[:620, 0] += 4
    y[:620] += 60
    fit = gm.fit_robust(X + 1, y + (X + 1).sum(1), method, intercept=intercept)
    np.testing.assert_allclose(fit.coef, 1, atol=0.2)


@pytest.mark.parametrize("method", SAMPLING)
def test_many_columns(rng, method):
    X, y, truth = clean(rng, 4000, 60)
    y[::4] += 300
    assert np.abs(gm.fit_robust(X, y, method).params - truth).max() < 0.1


@pytest.mark.parametrize("method", ["ransac", "lts", "lmeds"])
def test_params_are_least_squares_on_the_inliers(rng, method):
    X, y, _ = clean(rng, 20_000, 3)
    vertical(rng, X, y)
    fit = gm.fit_robust(X, y, method, threshold=2)
    assert fit.threshold == 2
    np.testing.assert_array_equal(fit.inliers, np.abs(fit.residuals(X, y)) <= 2)
    np.testing.assert_array_equal(fit.weights, fit.inliers)
    plain = gm.fit(X[fit.inliers], y[fit.inliers])
    np.testing.assert_allclose(fit.params, plain.params, rtol=1e-12)
    # At 2 standard deviations the inliers keep 0.774 of the noise's variance.
    np.testing.assert_allclose(fit.bse, plain.bse / 0.774, rtol=0.02)


def test_large_data_gets_the_objective_that_it_reports_and_a_good_one(rng):
    X, y, truth = clean(rng, 50_001, 2)
    vertical(rng, X, y)

    def squares(params):
        return np.sort((y - params[0] - X @ params[1:]) ** 2)

    lts, lmeds = gm.fit_robust(X, y, "lts", h=27_000), gm.fit_robust(X, y, "lmeds")
    assert lts.objective == pytest.approx(squares(lts.raw_params)[:27_000].sum(), rel=1e-9)
    assert lts.objective <= squares(truth)[:27_000].sum()
    assert lmeds.objective == pytest.approx(squares(lmeds.raw_params)[lmeds.h - 1], rel=1e-9)
    assert lmeds.objective <= 1.02 * squares(truth)[lmeds.h - 1]


def test_ransac_with_a_threshold_finds_a_minority(rng):
    X, y, truth = clean(rng, 5000, 2)
    y[1000:] = rng.uniform(-500, 500, 4000)
    np.testing.assert_allclose(gm.fit_robust(X, y, "ransac", threshold=3).params, truth, atol=0.15)


@pytest.mark.parametrize("method", ["ransac", "lts", "lmeds"])
@pytest.mark.parametrize("targets", [2, 3])
def test_several_targets_are_judged_by_the_norm(rng, method, targets):
    X = rng.normal(size=(6000, 2))
    truth = rng.normal(size=(targets, 3))
    Y = truth[:, 0] + X @ truth[:, 1:].T + rng.normal(0, 0.1, (6000, targets))
    Y[:900, 0] += 5
    Y[900:1800, 1] -= 5
    fit = gm.fit_robust(X, Y, method)
    np.testing.assert_allclose(fit.params, truth, atol=0.01)
    assert fit.raw_params.shape == fit.bse.shape == truth.shape
    norms = np.linalg.norm(fit.residuals(X, Y), axis=1)
    np.testing.assert_array_equal(fit.inliers, norms <= fit.threshold)
    assert not fit.inliers[:1800].any()
    assert fit.scale == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_polynomial_is_the_fit_on_its_powers(rng, method, intercept):
    x = rng.uniform(2, 8, 60)
    y = 2 * x - x**2 + 0.1 * x**3 + rng.normal(0, 0.05, 60)
    y[::7] += 4
    fit = gm.fit_robust(x, y, method, degree=3, intercept=intercept)
    powers = x[:, None] ** [1, 2, 3]
    plain = gm.fit(powers, y, weights=fit.weights, intercept=intercept)
    np.testing.assert_allclose(fit.params, plain.params, rtol=1e-8)
    np.testing.assert_allclose(fit.predict(x), plain.predict(powers), atol=1e-9)
    raw = np.polyval([*fit.raw_params[::-1], *[0] * (not intercept)], x)
    assert np.abs(raw - fit.predict(x)).max() < 0.3
    assert fit.names[-1] == "x^3"
    assert not fit.inliers[::7].any()


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_precisions(rng, method):
    X, y, truth = clean(rng, 3000, 2)
    sigma = 10.0 ** rng.uniform(-2, 2, 3000)
    y = truth[0] + X @ truth[1:] + sigma * rng.normal(size=3000)
    y[::5] += 40 * sigma[::5]
    fit = gm.fit_robust(X, y, method, weights=sigma**-2)
    design = np.column_stack([np.ones(3000), X]) / sigma[:, None]
    whitened = gm.fit_robust(design, y / sigma, method, intercept=False)
    np.testing.assert_allclose(fit.params, whitened.params, atol=2e-4)
    np.testing.assert_allclose(fit.bse, whitened.bse, rtol=0.02)
    assert fit.weights.max() <= 1
    assert not fit.inliers[::5].any()


@pytest.mark.parametrize("method", METHODS)
def test_the_bits_depend_on_the_seed_but_not_on_the_threads(rng, method):
    X, y, _ = clean(rng, 400_000, 2)
    y[::5] += 30
    X[:, 1] = np.arange(len(y)) % 9000 == 1

    def bits(**options):
        fit = gm.fit_robust(X, y, method, **options)
        figures = fit.params, fit.raw_params, fit.bse, fit.weights, [fit.scale, fit.objective]
        return np.concatenate(figures).tobytes()

    assert bits(threads=1) == bits(threads=2) == bits(threads=5) != bits(seed=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rows", "columns"), [(90, 8), (4000, 30)])
def test_a_search_that_threads_share_gives_the_same_bits(rng, method, rows, columns):
    X, y, _ = clean(rng, rows, columns)
    y[::7] += 30
    fits = [gm.fit_robust(X, y, method, threads=threads) for threads in (1, 2, 5)]
    assert len({np.concatenate([fit.raw_params, fit.bse]).tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("method", SAMPLING)
def test_draws_from_tied_columns_escape_leverage_points_too(rng, method, simd):
    X, y = rng.integers(-1, 2, (1400, 6)) * 1.0, rng.normal(size=1400)
    X[:600] += rng.normal(size=(600, 6)) + 4 * np.eye(6)[0]
    y[:600] += 60
    np.testing.assert_allclose(gm.fit_robust(X, y, method).params, 0, atol=0.2)
