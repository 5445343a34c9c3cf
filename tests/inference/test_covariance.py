"""Robust covariances, against statsmodels and exact arithmetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gramian as gm
from peer_models import COVARIANCES, cov_options, design, exact_bse, statsmodels_fit, uneven
from synthetic import problem

ROBUST = COVARIANCES[1:]


def assert_as_statsmodels(X, y, **options):
    fit, peer = gm.fit(X, y, **options), statsmodels_fit(X, y, **options)
    for name in ["bse", "tvalues", "fvalue"]:
        assert_allclose(getattr(fit, name), getattr(peer, name), rtol=1e-9, err_msg=name)
    assert_allclose(fit.pvalues, peer.pvalues, rtol=1e-9, atol=1e-30)
    assert_allclose(fit.f_pvalue, peer.f_pvalue, rtol=1e-9, atol=1e-30)
    assert_allclose(fit.conf_int(0.1), peer.conf_int(0.1), rtol=1e-9)
    scale = np.outer(peer.bse, peer.bse)
    assert_allclose(fit.cov_params() / scale, peer.cov_params() / scale, atol=1e-9)


@pytest.mark.parametrize("cov", ROBUST)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(45, 1), (1301, 6)])
def test_as_statsmodels(simd, rng, cov, weighted, intercept, rows, columns):
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    options = cov_options(cov, rows)
    assert_as_statsmodels(
        *uneven(rng, rows, columns), weights=weights, intercept=intercept, **options
    )


@pytest.mark.parametrize("cov", ROBUST)
def test_wide(rng, cov):
    assert_as_statsmodels(*uneven(rng, 900, 27), **cov_options(cov, 900))


@pytest.mark.parametrize("cov", ROBUST)
def test_real_data(reference_data, cov):
    table = np.loadtxt(reference_data / "friends.csv", delimiter=",", skiprows=1)
    assert_as_statsmodels(table[:, 0], table[:, 1], **cov_options(cov, len(table)))
    table = pd.read_csv(reference_data / "real/winequality-white.csv", sep=None, engine="python")
    X, y = table.to_numpy()[:, :-1], table.to_numpy()[:, -1]
    # statsmodels' sandwich loses digits to the density column's offset, so it gets centred columns.
    options = cov_options(cov, len(y))
    peer = statsmodels_fit((X - X.mean(axis=0)) / X.std(axis=0), y, **options)
    fit = gm.fit(X, y, **options)
    assert_allclose(fit.tvalues[1:], peer.tvalues[1:], rtol=1e-9)
    assert_allclose(fit.fvalue, peer.fvalue, rtol=1e-9)


@pytest.mark.parametrize("lags", [0, 1, 2, 7, 8, 255, 256, 700, 1499])
def test_lags(rng, lags):
    assert_as_statsmodels(*uneven(rng, 1500, 2), cov="HAC", lags=lags)


@pytest.mark.parametrize("cov", ["HC1", "HC3", "cluster", "HAC"])
def test_many_chunks_give_the_same_bits_on_any_threads(rng, cov):
    X, y = uneven(rng, 150_001, 2)
    options = cov_options(cov, len(y))
    fits = [gm.fit(X, y, threads=threads, **options) for threads in (1, 2, 5)]
    assert_allclose(fits[0].bse, statsmodels_fit(X, y, **options).bse, rtol=1e-9)
    for fit in fits[1:]:
        assert_array_equal(fit.cov_params(), fits[0].cov_params())


@pytest.mark.parametrize("order", [np.sort, np.array])
def test_very_many_clusters(rng, order):
    X, y = uneven(rng, 100_001, 2)
    keys, weights = order(rng.integers(60_000, size=len(y))), rng.integers(0, 9, len(y))
    one, three = (
        gm.fit(X, y, weights=weights, cov="cluster", cluster=keys, threads=t) for t in (1, 3)
    )
    kept = weights > 0
    peer = statsmodels_fit(X[kept], y[kept], weights[kept], cov="cluster", cluster=keys[kept])
    assert_allclose([*one.bse, one.fvalue], [*peer.bse, peer.fvalue], rtol=1e-9)
    assert_array_equal(one.cov_params(), three.cov_params())


@pytest.mark.parametrize("cov", ROBUST)
def test_rows_that_do_not_count_are_absent(rng, cov):
    X, y = uneven(rng, 1200, 2)
    weights, options = rng.uniform(0.5, 2, 1200), cov_options(cov, 1200)
    weights[200:800] = weights[::7] = 0
    X[::11, 1] = np.nan
    if cov == "cluster":
        weights[options["cluster"] == 1] = 0
    kept = (weights > 0) & ~np.isnan(X[:, 1])
    fit = gm.fit(X, y, weights=weights, missing="drop", **options)
    options = {name: v[kept] if name == "cluster" else v for name, v in options.items()}
    assert_allclose(fit.bse, statsmodels_fit(X[kept], y[kept], weights[kept], **options).bse, 1e-9)


@given(st.sampled_from(ROBUST), st.integers(1, 12), st.integers(0, 99))
def test_frequencies_are_repeated_rows(cov, most, seed):
    rng = np.random.default_rng(seed)
    X, y = uneven(rng, 40, 2)
    counts, options = rng.integers(0, most + 1, 40), cov_options(cov, 40)
    fit = gm.fit(X, y, weights=counts, weight_kind="frequency", **options)
    rows = np.repeat(np.arange(40), counts)
    options = {name: v[rows] if name == "cluster" else v for name, v in options.items()}
    repeated = gm.fit(X[rows], y[rows], **options)
    assert_allclose(fit.bse, repeated.bse, rtol=1e-11)
    assert_allclose(fit.f_pvalue, repeated.f_pvalue, rtol=1e-9)


@pytest.mark.parametrize("cov", ROBUST)
def test_several_targets(rng, cov):
    X, y = uneven(rng, 300, 3)
    Y, options = np.column_stack([y, 1e8 * y[::-1]]), cov_options(cov, 300)
    fit = gm.fit(X, Y, **options)
    for k in range(2):
        alone = gm.fit(X, Y[:, k], **options)
        assert_allclose(fit.cov_params()[k], alone.cov_params(), rtol=1e-9)
        assert_allclose(fit.fvalue[k], alone.fvalue, rtol=1e-10)


@pytest.mark.parametrize("cov", ROBUST)
@pytest.mark.parametrize("intercept", [True, False])
def test_polyfit(rng, cov, intercept):
    X, y = uneven(rng, 301, 1)
    options = cov_options(cov, 301) | {"intercept": intercept}
    fit, peer = gm.polyfit(X[:, 0], y, 3, **options), statsmodels_fit(X ** [1, 2, 3], y, **options)
    assert_allclose(fit.bse, peer.bse, rtol=1e-9)
    assert_allclose(fit.fvalue, peer.fvalue, rtol=1e-9)


@pytest.mark.parametrize(("cov", "power"), [("HC0", 0), ("HC3", 2)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("offset", "condition", "noise"),
    [(1e9, 1, 1), (0, 30, 1), (0, 3e4, 1), (0, 3e8, 1), (0, 1, 1e-9), (1e4, 1e3, 1e-7)],
)
def test_digits(rng, cov, power, intercept, offset, condition, noise):
    X, y = problem(rng, 25, 3, condition, noise)
    X += offset
    if not intercept and noise < 1:
        y = X @ [1, -2, 1] + noise * rng.standard_normal(25)
    if not intercept and offset == 1e9:
        X[:, 0] = 1  # Without a constant, columns so far from zero are all but collinear.
    fit = gm.fit(X, y, cov=cov, intercept=intercept)
    assert_allclose(fit.bse, exact_bse(design(X, intercept), y, power), rtol=1e-9)


def test_digits_of_a_polynomial_far_from_zero(rng):
    x, y = 10**6 + np.arange(20), rng.standard_normal(20)
    exog = x.astype(object)[:, None] ** np.arange(4)
    assert_allclose(gm.polyfit(x, y, 3, cov="HC3").bse, exact_bse(exog, y, 2), rtol=1e-9)


def test_a_quiet_group_keeps_its_digits_beside_a_noisy_one(rng):
    flag = np.arange(30.0) % 2
    y = rng.standard_normal(30) * np.where(flag, 1, 1e-6)
    assert_allclose(gm.fit(flag, y, cov="HC0").bse, exact_bse(design(flag), y, 0), rtol=1e-9)


@pytest.mark.parametrize("cov", ROBUST)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-100, 1e100), (1e100, 1e-100), (1e99, 1e99)])
def test_units(rng, cov, x_unit, y_unit):
    (X, y), options = uneven(rng, 100, 2), cov_options(cov, 100)
    fit, plain = gm.fit(X * x_unit, y * y_unit, **options), gm.fit(X, y, **options)
    assert_allclose(fit.tvalues, plain.tvalues, rtol=1e-10)
    assert_allclose(fit.fvalue, plain.fvalue, rtol=1e-10)


@pytest.mark.parametrize("cov", ROBUST)
@pytest.mark.parametrize("columns", [2, 26])
def test_collinear_columns_leave_the_others_right(rng, cov, columns):
    (X, y), options = uneven(rng, 400, columns), cov_options(cov, 400)
    extra = 2 * X[:, 0] if columns == 2 else np.full(400, 5.0)
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(np.column_stack([X, extra]), y, **options)
    full = gm.fit(X, y, **options)
    assert np.isnan(fit.bse[-1])
    assert_allclose(fit.bse[2:-1], full.bse[2:], rtol=1e-9)
    assert_allclose(fit.fvalue, full.fvalue, rtol=1e-9)


@pytest.mark.parametrize("condition", [1, 20, 1e4])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-100, 1e100), (1e100, 1e-100)])
def test_intervals_at_unit_rows_are_the_coefficients(simd, rng, condition, x_unit, y_unit):
    X, y = problem(rng, 200, 37, condition)
    fit = gm.fit(X * x_unit, y * y_unit, cov="HC1", intercept=False)
    limits = fit.predict_interval(np.eye(37) * x_unit)
    assert_allclose(np.diff(limits), np.diff(fit.conf_int()) * x_unit, rtol=1e-10)


def test_intervals_beside_a_group_of_far_more_weight(simd, rng):
    group = np.arange(80) % 4
    x = 1000 + 10_000 * group + rng.integers(-99, 99, 80) / 64
    X, y = np.column_stack([np.eye(4)[group][:, 1:], x]), rng.standard_normal(80)
    roots = np.where(group == 0, 2.0**14, 1)
    fit = gm.fit(X, y, weights=roots**2, cov="HC0")
    # About a row, the intercept is its prediction.
    exact = [exact_bse(design(X - row) * roots[:, None], y * roots, 0)[0] for row in X[:4]]
    widths = np.diff(fit.predict_interval(X[:4]))[:, 0]
    assert_allclose(widths / (2 * stats.t.isf(0.025, 75)), exact, rtol=1e-16 * roots.max() ** 2)


def test_dummies_that_span_the_constant_are_tested_as_with_an_intercept(rng):
    dummies, y = np.eye(3)[np.arange(60) % 3], rng.standard_normal(60)
    spanned = gm.fit(dummies, y, intercept=False, cov="HC1")
    assert_allclose(spanned.fvalue, gm.fit(dummies[:, 1:], y, cov="HC1").fvalue, rtol=1e-10)


def test_clusters_set_the_degrees_of_freedom_of_f(rng):
    X, y = uneven(rng, 90, 3)
    fit = gm.fit(X, y, cov="cluster", cluster=np.arange(90) % 9)
    assert (fit.cov_type, fit.n_clusters) == ("cluster", 9)
    assert_allclose(fit.f_pvalue, stats.f.sf(fit.fvalue, 3, 8))
    assert np.isnan(gm.fit(X, y, cov="cluster", cluster=np.arange(90) % 3).fvalue)
    assert np.isnan(gm.fit(X, y, cov="cluster", cluster=np.zeros(90)).bse).all()


def test_any_keys_and_missing_ones(rng):
    X, y = uneven(rng, 90, 2)
    codes = np.arange(90) % 9
    names = pd.Series([f"firm {code}" for code in codes])
    fit = gm.fit(X, y, cov="cluster", cluster=names)
    assert_allclose(fit.bse, gm.fit(X, y, cov="cluster", cluster=codes).bse, rtol=1e-12)
    names[:5] = None
    with pytest.raises(ValueError, match=r"cluster has a missing value.*row 0"):
        gm.fit(X, y, cov="cluster", cluster=names)
    for weights in (None, 1 + codes):
        options = {"cluster": names, "weights": weights}
        fit = gm.fit(X, y, cov="cluster", missing="drop", **options)
        rest = None if weights is None else weights[5:]
        peer = statsmodels_fit(X[5:], y[5:], rest, cov="cluster", cluster=codes[5:])
        assert fit.n_dropped == 5
        assert_allclose(fit.bse, peer.bse, rtol=1e-9)
        assert np.isfinite(fit.diagnostics(X, y, **options).skew)


@pytest.mark.parametrize("cov", ROBUST)
def test_tiny_and_perfect_fits(cov):
    x = np.arange(8)
    perfect = gm.fit(x, 2 * x + 1, **cov_options(cov, 8))
    assert_array_equal(perfect.bse, 0)
    assert perfect.fvalue == np.inf
    options = cov_options(cov, 2) | ({"lags": 1} if cov == "HAC" else {})
    tiny = gm.fit([0, 1], [1, 4], **options)
    assert np.isnan([*tiny.bse, *tiny.pvalues, tiny.fvalue, *tiny.predict_interval(0.5)]).all()


def test_pickle_keeps_the_covariance(rng):
    fit = gm.fit(*uneven(rng, 50, 2), cov="HC2")
    assert_array_equal(pickle.loads(pickle.dumps(fit)).cov_params(), fit.cov_params())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "hc1"}, "cov must be one of"),
        ({"cov": "cluster"}, "needs cluster="),
        ({"cov": "HAC"}, "needs lags="),
        ({"cov": "classical", "cluster": range(9)}, 'goes with cov="cluster"'),
        ({"cov": "HC0", "lags": 1}, 'goes with cov="HAC"'),
        ({"cov": "HAC", "lags": -1}, "at least 0"),
        ({"cov": "HAC", "lags": 9}, "fewer than the 9"),
        ({"cov": "cluster", "cluster": [1, 2]}, "lengths differ"),
        ({"cov": "HC1", "ridge": 1}, "ridge"),
        ({"cov": "HAC", "lags": 1, "weights": [1.5] * 9, "weight_kind": "frequency"}, "whole"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(ValueError, match=message):
        gm.fit(*uneven(rng, 9, 1), **options)


@pytest.mark.parametrize("cov", ROBUST)
@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
def test_mixing_columns_changes_nothing_for_the_others(simd, rng, cov, weight_kind):
    """Small integers mix exactly, into columns that only double-double can tell apart."""
    X, y = rng.integers(-99, 99, (700, 3)).astype(float), rng.integers(-99, 99, 700)
    X[::13, 2] = np.nan
    options = {"weights": rng.integers(0, 4, 700), "weight_kind": weight_kind, "missing": "drop"}
    options |= cov_options(cov, 700)
    mixed = X @ [[1, 1e8, 0], [0, 1, 0], [0, 0, 1]] + [0, 1e12, 1e12]
    fit, plain = gm.fit(mixed, y + 1e7 * X[:, 0], **options), gm.fit(X, y, **options)
    assert_allclose(fit.bse[2:], plain.bse[2:], rtol=1e-11)
    widths = np.diff(fit.predict_interval(mixed)), np.diff(plain.predict_interval(X))
    assert_allclose(*widths, rtol=1e-5)  # The limits themselves are near 1e9.


@pytest.mark.parametrize("cov", ["HC1", "HC3", "cluster", "CR3", "HAC"])
@pytest.mark.parametrize("loading", [30, 250, 1000, 20_000, 60_000])
@pytest.mark.parametrize("repeats", [1, 500])
def test_correlated_columns_keep_nine_digits(rng, cov, loading, repeats):
    """Adding a common factor to integers is exact, and changes only that factor's error."""
    X, y = rng.integers(-(2**30), 2**30, (40_000 // repeats, 6)) / 2**30, rng.random(80)
    X, y = np.tile(X, (repeats, 1)), np.resize(y, 40_000) + np.resize(X[:, 0], 40_000)
    mixed, options = X + loading * X[:, -1:] * [1, 1, 1, 1, 1, 0], cov_options(cov, 40_000)
    if "cluster" in options:
        options["cluster"] = np.arange(40_000) % 20
    fit, plain = gm.fit(mixed, y, **options), gm.fit(X, y, **options)
    assert_allclose(fit.bse[:-1], plain.bse[:-1], rtol=1e-9)
    assert_allclose(fit.fvalue, plain.fvalue, rtol=1e-8)
