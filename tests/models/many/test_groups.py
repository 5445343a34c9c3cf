"""`fit_groups`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm

import gramian as gm
from many_cases import CASES, OPTIONS, assert_own_fit
from synthetic import problem


def check(rng, X, y, by, most=12, **options):
    fits = gm.fit_groups(X, y, by=by, **options)
    np.testing.assert_array_equal(fits.keys, np.unique(by))
    for group in [0, len(fits) - 1, *rng.permutation(len(fits))[:most]]:
        assert_own_fit(fits, group, X, y, by == fits.keys[group], **options)


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("case", CASES)
def test_each_group_is_its_own_fit(rng, case, option):
    X, y = CASES[case](rng, 300)
    by = rng.geometric(0.25, 300)
    for keys in [by, np.sort(by)]:
        check(rng, X, y, keys, **OPTIONS[option](rng, 300))


SHAPES = {
    "a few huge": lambda rng, n: rng.integers(0, 3, n),
    "a few huge, sorted": lambda rng, n: np.arange(n) * 3 // n,
    "many tiny": lambda rng, n: rng.integers(0, n // 5, n),
    "many tiny, sorted": lambda rng, n: np.arange(n) // 5,
    "one huge among tiny": lambda rng, n: rng.integers(0, n // 50, n) * (rng.random(n) < 0.1),
    "descending": lambda rng, n: -(np.arange(n) // 700),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("case", ["line", "spikes", "dates", "exact"])
def test_large_shapes_on_every_target(rng, simd, case, shape):
    n = 60_000
    X, y = CASES[case](rng, n)
    check(rng, X, y, SHAPES[shape](rng, n), 4, **OPTIONS["frequencies"](rng, n))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("case", "rows"), [("spikes", 150_000), ("twelve", 30_000)])
def test_same_bits_at_any_thread_count(rng, shape, case, rows):
    X, y = CASES[case](rng, rows)
    by, options = SHAPES[shape](rng, len(y)), OPTIONS["weights"](rng, len(y))
    one, many = (gm.fit_groups(X, y, by, threads=t, **options) for t in (1, 5))
    for name in ["params", "bse", "rsquared", "nobs", "ok"]:
        assert getattr(one, name).tobytes() == getattr(many, name).tobytes()


@pytest.mark.parametrize(
    ("rows", "columns", "groups"), [(3000, 127, 2), (3000, 130, 2), (80_000, 30, 5000)]
)
def test_wide_groups(rng, rows, columns, groups):
    X, y = problem(rng, rows, columns)
    check(rng, X, y, (groups * rng.random(rows) ** 2).astype(int))


@pytest.mark.parametrize("noise", [1, 1e-6])
@pytest.mark.parametrize("columns", [2, 3, 4, 5, 6, 7, 8, 14, 15, 17])
def test_every_layout_of_sums(rng, simd, columns, noise):
    X, y = problem(rng, 5000, columns)
    X = (1e6 * X).astype(np.int64) if columns % 2 else X
    y = X @ rng.normal(size=columns) / X.std() + noise * y
    for by in [rng.integers(0, 3, 5000), rng.geometric(0.01, 5000)]:
        check(rng, X, y, by, 2, **OPTIONS["weights"](rng, 5000))


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "f2", "masked"])
def test_shuffled_groups_too_wide_for_lanes(rng, dtype):
    X, y = problem(rng, 1500, 129)
    X = np.ma.masked_greater(X, 3.5) if dtype == "masked" else (100 * X).astype(dtype)
    check(rng, X, y, rng.integers(0, 2, 1500), 0, weights=rng.random(1500), missing="drop")


def test_long_sorted_groups_among_short_ones(rng):
    sizes = [900, 30, 5, 2000, 799, 800, 40, 20_000, 1000]
    X, y = problem(rng, sum(sizes), 12)
    X[-1000:, 3] = 7
    check(rng, X, y, np.repeat(np.arange(len(sizes)), sizes))


def test_a_group_whose_early_rows_are_absent(rng):
    x, y = CASES["timestamps"](rng, 50_000)
    by = rng.integers(0, 3, len(y))
    weights = np.select([by == 0, by == 1], [0, np.arange(len(y)) > 49_000], 1)
    check(rng, np.where(weights, x, -1), y, by, weights=weights)


def test_against_statsmodels(rng):
    X, y = problem(rng, 400, 3)
    by, weights = rng.choice(["b", "a", "c"], 400), rng.random(400)
    fits = gm.fit_groups(X, y, by, weights=weights)
    for group, key in enumerate("abc"):
        theirs = sm.WLS(y[by == key], sm.add_constant(X[by == key]), weights[by == key]).fit()
        for name in ["params", "bse", "rsquared", "nobs"]:
            np.testing.assert_allclose(getattr(fits, name)[group], getattr(theirs, name), 1e-9)


def test_one_bad_group_harms_no_other():
    fits = gm.fit_groups([5, 5, 5, 5, 0, 1, 2, 9], [1, 2, 3, 4, 1, 3, 5, 0], list("aaaabbbc"))
    assert fits.ok.tolist() == [False, True, False]
    assert fits.nobs.tolist() == [4, 3, 1]
    np.testing.assert_array_equal(fits.params, [[np.nan] * 2, [1, 2], [np.nan] * 2])
    assert repr(fits) == "Fits of 3 groups, 1 ok: 'y' on 'const', 'x1'"


def test_missing_keys_and_values():
    x, y = np.array([0, 1, 2, 3, np.nan, 5, np.nan]), [1, 3, 99, 7, 0, 11, 0]
    by = ["a", "a", None, "a", "a", "a", "b"]
    with pytest.raises(ValueError, match=r"by has a missing value.* row 2"):
        gm.fit_groups(x, y, by)
    with pytest.raises(ValueError, match=r"X has a missing value.* row 4"):
        gm.fit_groups(x, y, [0] * 7)
    with pytest.raises(ValueError, match="all 7 keys in by are missing"):
        gm.fit_groups(x, y, [None] * 7, missing="drop")
    fits = gm.fit_groups(x, y, by, missing="drop")
    assert (fits.keys.tolist(), fits.nobs.tolist()) == (["a", "b"], [4, 0])
    np.testing.assert_allclose(fits.params, [[1, 2], [np.nan] * 2], 1e-14)
    assert not gm.fit_groups(x, y, by, missing="drop", min_rows=5).ok.any()


def test_a_fault_among_wide_rows_is_named(rng):
    X, y = problem(rng, 500, 130)
    X[321, 5] = np.inf
    with pytest.raises(ValueError, match="infinite value at row 321, column 5"):
        gm.fit_groups(X, y, rng.integers(0, 3, 500))


def test_the_frame_keeps_the_keys(rng):
    sizes = pd.Categorical(rng.choice(["small", "large"], 40), ["small", "large"], ordered=True)
    data = pd.DataFrame({"a": rng.normal(size=40), "v": rng.normal(size=40), "size": sizes})
    fits = gm.fit_groups(data[["a"]], data["v"], by=data["size"])
    frame = pickle.loads(pickle.dumps(fits)).to_frame()
    counts = data.groupby("size", observed=True).size()
    pd.testing.assert_series_equal(frame["nobs"], counts.rename("nobs"))
    assert list(frame) == ["const", "a", "bse_const", "bse_a", "rsquared", "nobs", "ok"]
    np.testing.assert_array_equal(frame["const"], fits.intercept)
    polars = gm.fit_groups(data[["a"]], data["v"], by=pl.Series("size", list(sizes))).to_frame()
    assert (polars.index.name, polars.index.tolist()) == ("size", ["large", "small"])
    np.testing.assert_array_equal(polars["a"], frame["a"][::-1])


def test_shapes_for_several_targets_without_an_intercept(rng):
    fits = gm.fit_groups(rng.random((9, 2)), rng.random((9, 3)), [0] * 8 + [1], intercept=False)
    assert fits.params.shape == fits.coef.shape == fits.bse.shape == (2, 3, 2)
    assert fits.rsquared.shape == (2, 3)
    assert fits.names == ("x1", "x2")
    np.testing.assert_array_equal(fits.intercept, [[0] * 3, [np.nan] * 3])


def test_a_constant_that_no_double_holds(rng):
    by = rng.integers(0, 4, 400)
    stamps = 1_700_000_000_000_000_077 + (by > 1) * rng.integers(0, 50, 400)
    other = rng.normal(size=400)
    for x, y in [(stamps, other), (other, stamps)]:
        fits = gm.fit_groups(x, y, by)
        for key in range(4):
            assert_own_fit(fits, key, x, y, by == key)


def test_integers_keep_their_last_digits_where_only_later_ones_are_long(rng):
    x, y = CASES["late long integers"](rng, 20_000)
    check(rng, x, y, 3 * (x > 2**53) + rng.integers(0, 3, len(y)))


@pytest.mark.parametrize("gap", [1e-1, 2e-2, 5e-3, 1e-3])
def test_large_shuffled_groups_of_repeated_correlated_rows(rng, gap):
    X = rng.normal(size=(20, 1)) + gap * rng.normal(size=(20, 4))
    X = X[rng.integers(0, 20, 100_000)]
    check(rng, X, X.sum(axis=1) + rng.normal(size=len(X)), rng.integers(0, 30, len(X)), 30)
