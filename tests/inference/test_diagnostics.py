"""Residual tests, influence and prediction intervals; and second passes over pieces."""

import functools
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.stattools import durbin_watson, jarque_bera, omni_normtest

import gramian as gm
from gramian._base.penalty import NO_PENALTY
from gramian._data import Schema
from gramian._inference.diagnostics import diagnose
from gramian._models.fit_options import FitOptions
from gramian._models.posing import sum_moments
from gramian._models.problem import Summed
from peer_models import COVARIANCES, cov_options, design, statsmodels_fit, uneven

BY_ROW = ["leverage", "standardized_residuals", "studentized_residuals", "cooks_distance"]


def figures(tests):
    return np.array(list(tests.to_dict().values())[:7], float)


def peer_figures(residuals):
    return [*omni_normtest(residuals), durbin_watson(residuals), *jarque_bera(residuals)]


def assert_as_statsmodels(X, y, weights, intercept):
    tests = gm.fit(X, y, weights=weights, intercept=intercept).diagnostics(X, y, weights=weights)
    expected = peer_figures(statsmodels_fit(X, y, weights, intercept).wresid)
    assert_allclose(figures(tests), expected, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(21, 1), (777, 5), (120_001, 1)])
def test_residual_tests(simd, rng, weighted, intercept, rows, columns):
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    assert_as_statsmodels(*uneven(rng, rows, columns), weights, intercept)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("file", ["friends.csv", "real/winequality-white.csv"])
def test_real_data(reference_data, rng, file, weighted, intercept):
    table = pd.read_csv(reference_data / file, sep=None, engine="python").to_numpy()
    weights = rng.uniform(0.2, 3, len(table)) if weighted else None
    assert_as_statsmodels(table[:, :-1], table[:, -1], weights, intercept)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_influence(simd, rng, weighted, intercept):
    X, y = uneven(rng, 41, 5)
    weights = rng.uniform(0.2, 3, 41) if weighted else None
    root = np.sqrt(weights) if weighted else np.ones(41)
    peer = sm.OLS(y * root, design(X, intercept) * root[:, None]).fit().get_influence()
    fit = gm.fit(X, y, weights=weights, intercept=intercept)
    ours = fit.diagnostics(X, y, weights=weights, influence=True)
    assert_allclose(ours.leverage, peer.hat_matrix_diag, rtol=1e-9)
    assert_allclose(ours.standardized_residuals, peer.resid_studentized_internal, rtol=1e-9)
    assert_allclose(ours.studentized_residuals, peer.resid_studentized_external, rtol=1e-9)
    assert_allclose(ours.cooks_distance, peer.cooks_distance[0], rtol=1e-9)
    assert fit.diagnostics(X, y, weights=weights).leverage is None


def test_frequencies_missing_rows_and_several_targets(rng):
    X, y = uneven(rng, 700, 2)
    Y, counts = np.column_stack([y, y[::-1] ** 2]), rng.integers(0, 4, 700)
    X[::9, 0] = np.nan
    fit = gm.fit(X, Y, weights=counts, weight_kind="frequency", missing="drop")
    tests = fit.diagnostics(X, Y, weights=counts, influence=True)
    kept = counts * ~np.isnan(X[:, 0])
    rows = np.repeat(np.arange(700), kept)
    assert_array_equal(np.isnan(tests.leverage), kept == 0)
    for k in range(2):
        plain = gm.fit(X[rows], Y[rows, k]).diagnostics(X[rows], Y[rows, k], influence=True)
        assert_allclose(figures(tests)[:, k], figures(plain), rtol=1e-9)
        for name in BY_ROW[1:]:
            assert_allclose(getattr(tests, name)[rows, k], getattr(plain, name), rtol=1e-9)


def test_offsets_and_units_cost_no_digits(rng):
    x, y = rng.integers(0, 1000, (2, 300))
    plain = gm.fit(x, y).diagnostics(x, y, influence=True)
    for u, v in [(x + 17 * 10**17, y + 10**15), (x * 1e-100, y * 1e100), (x, y + 2.0**30 * x)]:
        tests = gm.fit(u, v).diagnostics(u, v, influence=True)
        assert_allclose(figures(tests), figures(plain), rtol=1e-9)
        assert_allclose(tests.cooks_distance, plain.cooks_distance, rtol=1e-9)


def test_residuals_far_from_zero(rng):
    x, y = np.arange(-50.0, 51), 1e5 + rng.standard_normal(101)
    fit = gm.fit(x, y, intercept=False)
    expected = peer_figures(y - 1e5 - fit.coef * x)
    assert_allclose(fit.diagnostics(x, y).kurtosis, expected[-1], rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 30])
def test_an_exact_fit_has_nothing_to_test(rng, dtype, offset):
    X = (offset + rng.standard_normal((500, 3))).astype(dtype)
    y = X @ np.array([0.1, 0.7, -0.3], dtype) + dtype(0.2)
    tests = gm.fit(X, y).diagnostics(X, y, influence=True)
    assert np.isnan(figures(tests)).all()
    assert np.isnan(tests.cooks_distance).all()
    assert_allclose(tests.leverage.sum(), 4)


def test_tiny_samples():
    x, y = [0, 1, 3], [1, 0, 5]
    tests = gm.fit(x, y).diagnostics(x, y, influence=True)
    assert np.isnan([tests.omnibus, *tests.studentized_residuals]).all()
    assert_allclose(np.abs(tests.standardized_residuals), 1)
    assert np.isnan(figures(gm.fit(x[:2], y[:2]).diagnostics(x[:2], y[:2]))).all()


def test_ridge_has_residual_tests_but_no_intervals(rng):
    X, y = uneven(rng, 80, 2)
    fit = gm.fit(X, y, ridge=30)
    assert_allclose(figures(fit.diagnostics(X, y)), peer_figures(y - fit.predict(X)), rtol=1e-9)
    assert np.isnan(fit.predict_interval(X)).all()


def test_other_data_is_refused(rng):
    X, y = uneven(rng, 80, 2)
    weights = rng.uniform(0.5, 2, 80)
    fit, weighted = gm.fit(X, y), gm.fit(X, y, weights=weights)
    for call, message in [
        (lambda: fit.summary(X[1:], y[1:]), "79 rows that count, not 80"),
        (lambda: fit.summary(X[:0], y[:0]), "0 rows that count"),
        (lambda: fit.diagnostics(X, y[::-1]), "another sum of squares"),
        (lambda: fit.summary(X, y, weights=weights), "had no weights"),
        (lambda: weighted.summary(X, y), "pass the same weights="),
        (lambda: weighted.summary(X, y, weights=weights[::-1]), "another sum of squares"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_predict_interval(rng, cov, weighted, intercept):
    (X, y), new = uneven(rng, 200, 3), rng.standard_normal((301, 3))
    weights, precisions = (rng.uniform(0.2, 3, n) if weighted else None for n in (200, 301))
    options = cov_options(cov, 200) | {"weights": weights, "intercept": intercept}
    fit, peer = gm.fit(X, y, **options), statsmodels_fit(X, y, **options)
    expected = peer.get_prediction(design(new, intercept), weights=precisions)
    if cov == "cluster":  # For predictions, statsmodels forgets the clusters' degrees of freedom.
        expected.dist_args = (peer.df_resid_inference,)
    assert_allclose(fit.predict_interval(new, 0.1), expected.conf_int(alpha=0.1), rtol=1e-9)
    ours = fit.predict_interval(new, 0.1, "observation", weights=precisions)
    assert_allclose(ours, expected.conf_int(obs=True, alpha=0.1), rtol=1e-9)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_intervals_keep_their_digits_and_shapes(rng, cov):
    x, Y = np.arange(50), rng.standard_normal((50, 2))
    far, near = gm.polyfit(x + 10**12, Y, 3, cov=cov), gm.polyfit(x, Y[:, 1], 3, cov=cov)
    limits = far.predict_interval(x + 10**12)
    assert limits.shape == (50, 2, 2)
    assert_allclose(limits[:, 1], near.predict_interval(x), rtol=1e-9)
    assert_allclose(near.predict_interval(7), limits[7, 1], rtol=1e-9)
    assert np.isnan(near.predict_interval([np.nan])).all()


@pytest.mark.parametrize("intercept", [True, False])
def test_no_interval_where_collinear_data_says_nothing(rng, intercept):
    X, y = uneven(rng, 60, 2)
    X += 1000
    wide = np.column_stack([X, 0.1 * X[:, 0] + X[:, 1]])
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(wide, y, intercept=intercept)
    expected = gm.fit(X, y, intercept=intercept).predict_interval(X)
    assert_allclose(fit.predict_interval(wide), expected, rtol=1e-8)
    assert np.isnan(fit.predict_interval(wide + np.array([0, 0, 0.01]))).all()


def test_bad_interval_options(rng):
    fit = gm.fit(*uneven(rng, 9, 1))
    for options, message in [
        ({"kind": "obs"}, "kind must be"),
        ({"alpha": 5}, "alpha must be"),
        ({"weights": 2}, "goes with"),
        ({"kind": "observation", "weights": [1, 2, 3]}, "lengths differ"),
        ({"kind": "observation", "weights": -1}, "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict_interval([1, 2], **options)


class Pieces:
    """A source of several samples, which sends everything through pickle as a cluster would."""

    def __init__(self, samples):
        self.samples = samples

    def reduce(self, task, merge):
        task, merge = pickle.loads(pickle.dumps((task, merge)))
        results = [pickle.loads(pickle.dumps(sample.collect(task))) for sample in self.samples]
        return merge(results[0], functools.reduce(merge, results[1:]))

    def collect(self, task):
        task = pickle.loads(pickle.dumps(task))
        return np.concatenate([sample.collect(task) for sample in self.samples])


@given(
    st.sampled_from(COVARIANCES),
    st.sampled_from(["precision", "frequency"]),
    st.lists(st.integers(0, 60), min_size=1, max_size=12),
)
def test_pieces_merge_into_the_whole(cov, weight_kind, cuts):
    rng = np.random.default_rng(0)
    (X, y), weights, options = uneven(rng, 60, 2), rng.integers(0, 3, 60), cov_options(cov, 60)
    whole = gm.fit(X, y, weights=weights, weight_kind=weight_kind, **options)
    schema, _ = Schema.read(X, y, weights, "raise", "second")
    keys = options["cluster"].astype(str) if cov == "cluster" else None
    source = Pieces(
        [
            schema.source(X[s], y[s], weights[s], cluster=None if keys is None else keys[s])
            for s in (slice(*ends) for ends in pairwise([0, *sorted(cuts), 60]))
        ]
    )
    checked = FitOptions.check(True, NO_PENALTY, weight_kind, None, cov, keys, options.get("lags"))
    fit = Summed(schema, sum_moments(source, 0), True, source).fit(checked)
    assert_allclose(fit.bse, whole.bse, rtol=1e-11)
    tests = diagnose(fit._least_squares, source, True, 0)
    expected = whole.diagnostics(X, y, weights=weights, influence=True)
    assert_allclose(figures(tests), figures(expected), rtol=1e-10)
    assert_allclose(tests.cooks_distance, expected.cooks_distance, rtol=1e-9)


def test_parts_of_rows_have_no_durbin_watson(rng):
    x, y, weights = rng.random((3, 50))
    fit = gm.fit(x, y, weights=weights, weight_kind="frequency")
    tests = fit.diagnostics(x, y, weights=weights)
    assert np.isnan(tests.durbin_watson)
    assert np.isfinite(tests.skew)
    assert "exact fit" not in str(fit.summary(x, y, weights=weights))
