"""Forgetting equals the weighted fit, and never runs into underflow."""

import pickle
from functools import cache

import numpy as np
import pytest

import gramian as gm
from feeding import FEEDS, whole
from reference import assert_digits, assert_params, exact_fit
from synthetic import problem

feeds = pytest.mark.parametrize("feed", FEEDS)


def discounts(rows, halflife):
    return np.exp2(-np.arange(rows)[::-1] / halflife)


@cache
def drifting(halflife):
    X, y = problem(np.random.default_rng(0), 5000, 2)
    y += np.linspace(0, 5, 5000) * X[:, 0]
    weights = discounts(5000, halflife)
    return X + 1e9, y, exact_fit(X + 1e9, y, weights=weights, weight_kind="frequency")


@feeds
@pytest.mark.parametrize("halflife", [0.3, 3, 25.5, 1000, 1e9, 1e300])
def test_it_equals_the_fit_with_frequency_weights(feed, halflife):
    X, y, exact = drifting(halflife)
    acc = feed(X, y, None, halflife=halflife)
    assert_digits(acc.fit(), exact)
    assert acc.nobs == acc.fit().nobs == pytest.approx(exact.nobs, rel=1e-13)


@feeds
@pytest.mark.parametrize("kind", ["precision", "frequency"])
@pytest.mark.parametrize("gaps", [False, True])
def test_weights_and_unusable_rows(rng, feed, kind, gaps):
    X, y = problem(rng, 5000, 2)
    weights, share = rng.integers(0, 4, 5000) * 1.5, discounts(5000, 4)
    if gaps:
        y[::7], y[-9:] = np.nan, np.nan
    fit = feed(X, y, weights, halflife=4, missing="drop", weight_kind=kind).fit()
    usable = (weights > 0) & ~np.isnan(y)
    exact = exact_fit(X[usable], y[usable], weights=(weights * share)[usable])
    assert_params(fit.params, exact)
    assert fit.ssr == pytest.approx(exact.ssr, rel=1e-11)
    assert fit.n_dropped == np.count_nonzero(np.isnan(y) & (weights > 0))
    counts = share * (weights if kind == "frequency" else 1)
    assert fit.df_resid + 3 == pytest.approx(counts[usable].sum(), rel=1e-13)
    assert pickle.loads(pickle.dumps(fit)).df_resid == fit.df_resid


def test_the_scale_of_precision_weights_changes_no_inference(rng):
    X, y = problem(rng, 3000, 2)
    plain, scaled = (whole(X, y, w, halflife=50).fit() for w in (None, np.full(3000, 1e-4)))
    for name in ("bse", "llf", "nobs", "fvalue"):
        np.testing.assert_allclose(getattr(scaled, name), getattr(plain, name), rtol=1e-11)


def test_the_noise_is_estimated_however_long_the_stream(rng):
    X, y = problem(rng, 200_000, 2, noise=3)
    assert whole(X, y, None, halflife=2000).fit().scale == pytest.approx(9, rel=0.1)


@feeds
def test_well_conditioned_rows_fade_away(rng, feed):
    X, y = np.concatenate([problem(rng, 3000, 3)[0], problem(rng, 3000, 3, 1e5)[0]]), np.empty(6000)
    y[:] = X @ [1, 2, 3] + 1e-7 * rng.standard_normal(6000)
    exact = exact_fit(X, y, weights=discounts(6000, 32), weight_kind="frequency")
    assert_digits(feed(X, y, None, halflife=32).fit(), exact)


@feeds
@pytest.mark.parametrize("age", [100, 2500, 4000])
def test_a_spike_fades_as_in_the_weighted_fit(rng, feed, age):
    X, y = problem(rng, 5000, 1)
    y[-age] = 1e90
    exact = exact_fit(X, y, weights=discounts(5000, 8), weight_kind="frequency")
    assert_digits(feed(X, y, None, halflife=8).fit(), exact)


@feeds
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [1850, 1950, 2100, 2200, 6000])
def test_a_column_that_stops_varying_becomes_constant(rng, feed, intercept, rows):
    X = np.column_stack([rng.standard_normal(rows), np.arange(rows) < 10])
    acc = feed(X, 2 * X[:, 0] + 5 * X[:, 1], None, halflife=2, intercept=intercept)
    with pytest.warns(gm.RankWarning, match="x2"):
        np.testing.assert_allclose(acc.fit().coef, [2, 0], atol=1e-12)
    acc.add([1, 1], 7)
    np.testing.assert_allclose(acc.fit().coef, [2, 5])


@feeds
@pytest.mark.parametrize("unit", [1e-100, 1e99])
def test_extreme_magnitudes(rng, feed, unit):
    X, y = problem(rng, 3000, 2)
    fit = feed(X * unit, y * unit, None, halflife=3).fit()
    np.testing.assert_allclose(fit.coef, gm.fit(X, y, weights=discounts(3000, 3)).coef, rtol=1e-11)


def test_values_that_are_too_small_are_still_refused(rng):
    X, y = problem(rng, 3000, 1)
    with pytest.raises(ValueError, match="magnitude"):
        whole(X * 1e-150, y, None, halflife=3).fit()


@feeds
def test_a_long_gap_forgets_everything(rng, feed):
    X, y = problem(rng, 3000, 1)
    y[100:] = np.nan
    acc = feed(X, y, None, halflife=3, missing="drop")
    with pytest.raises(ValueError, match="last 200 halflives"):
        acc.fit()
    np.testing.assert_allclose(acc.update([1, 2, 3], [3, 5, 7]).fit().params, [1, 2])


@pytest.mark.parametrize("row", [17, 9000])
def test_a_fault_is_found_however_old_its_row(rng, row):
    X, y = problem(rng, 10_000, 1)
    y[row] = np.inf
    with pytest.raises(ValueError, match=f"infinite value at row {row}:"):
        whole(X, y, None, halflife=2)
