"""`fit_rolling`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.regression.rolling import RollingOLS

import gramian as gm
from many_cases import CASES, OPTIONS, assert_own_fit
from reference import exact_fit
from synthetic import design, problem


def check(X, y, window, ends, stats=True, **options):
    fits = gm.fit_rolling(X, y, window, min_rows=1, stats=stats, **options)
    for end in ends:
        rows = slice(max(end + 1 - window, 0) if window else 0, end + 1)
        assert_own_fit(fits, end, X, y, rows, stats=stats, **options)


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("case", CASES)
def test_each_window_is_its_own_fit(rng, case, option):
    X, y = CASES[case](rng, 300)
    for window in [4, 45, None]:
        check(X, y, window, rng.choice(300, 12), **OPTIONS[option](rng, 300))


@pytest.mark.parametrize("case", ["line", "spikes", "dates", "exact", "collinear in float32"])
@pytest.mark.parametrize("window", [252, 4097, 13_001, None])
def test_long_windows_on_every_target(rng, simd, case, window):
    n = 20_000 if "float32" in case else 45_000
    X, y = CASES[case](rng, n)
    check(X, y, window, [*rng.choice(n, 8), n - 1], **OPTIONS["frequencies"](rng, n))


@pytest.mark.parametrize("stats", [False, True])
def test_every_window_where_a_few_are_in_doubt(rng, simd, stats):
    """Coefficients of correlated columns wander through 0, where plain sums lack 9 digits."""
    X = design(rng, 900, 6, condition=200)
    check(X, X[:, 0] + 0.1 * rng.standard_normal(900), 70, range(900), stats=stats)


@given(st.integers(1, 150), st.integers(1, 160), st.integers(0, 2**32))
def test_any_length_and_window(n, window, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 3, (2, n))
    check(x, y, window, [*rng.choice(n, 5), n - 1])


def widened(rng, case, n, columns):
    """A hard case, with more columns: some that y depends on, and some that it does not."""
    X, y = CASES[case](rng, n)
    X = X.reshape(n, -1)
    more = rng.normal(size=(n, columns - X.shape[1]))
    if X.dtype.kind == "i":
        more = np.rint(9 * more)
    if y.ndim == 1 and "exact" not in case:
        y = y + more[:, ::2].sum(axis=1)
    return np.column_stack([X, more.astype(X.dtype)]), y


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("case", [c for c in CASES if c not in ("line", "no columns", "dates")])
def test_each_wide_window_is_its_own_fit(rng, case, option):
    """Windows of many columns update the factor of the rows that they share."""
    X, y = widened(rng, case, 220, rng.choice([15, 24, 31]))
    options = OPTIONS[option](rng, 220)
    for window, stats in [(60, False), (130, True), (None, False)]:
        check(X, y, window, rng.choice(220, 5), stats, **options)


@pytest.mark.parametrize("condition", [1, 100, 1e4])
@pytest.mark.parametrize(("window", "stats"), [(90, True), (2100, False)])
def test_wide_windows_on_every_target(rng, simd, condition, window, stats):
    n = window + 1100
    X, y = problem(rng, n, 26, condition)
    y[rng.choice(n, 30)] = np.nan
    check(X + 1000, y, window, rng.choice(n, 12), stats, missing="drop")


def test_wide_windows_against_exact_arithmetic(rng):
    X, y = problem(rng, 90, 24, 1e4)
    fits = gm.fit_rolling(X, y, 60)
    for end in [59, 70, 89]:
        exact = exact_fit(X[end - 59 : end + 1], y[end - 59 : end + 1])
        np.testing.assert_allclose(fits.params[end], exact.params, 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_refined_windows_with_weights(rng, simd, intercept):
    X, y = problem(rng, 400, 26, condition=1e4)
    X[150, 2] = 1e12
    options = {"weights": np.exp(2 * rng.normal(size=400)) * (rng.random(400) > 0.1)}
    options["intercept"] = intercept
    fits = gm.fit_rolling(X, y, 110, **options)
    for end in range(109, 400, 13):
        assert_own_fit(fits, end, X, y, slice(end - 109, end + 1), stats=False, **options)


def test_more_columns_than_suit_the_lanes(rng):
    X, y = problem(rng, 190, 130)
    check(X, y, 150, [0, 129, 130, 149, 150, 189])
    assert gm.fit_rolling(X, y, 150).ok.tolist() == [False] * 149 + [True] * 41


def test_the_most_columns_that_suit_the_lanes(rng, simd):
    X, y = problem(rng, 200, 127)
    check(X, y, 150, [126, 127, 149, 199])


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("option", ["plain", "no intercept", "ridge", "weights"])
@pytest.mark.parametrize(
    "case", ["five", "spikes", "offsets", "exact", "condition 1e4", "dummies", "magnitudes"]
)
def test_estimates_are_the_same_without_statistics(rng, case, option):
    """Without them, the windows of a strip share one bound on their errors."""
    X, y = CASES[case](rng, 3000)
    X, options = np.column_stack([X, rng.normal(size=(3000, 3))]), OPTIONS[option](rng, 3000)
    for window in [70, 500, None]:
        bare, full = (gm.fit_rolling(X, y, window, stats=s, **options) for s in (False, True))
        np.testing.assert_array_equal(bare.ok, full.ok)
        np.testing.assert_allclose(bare.params, full.params, 2e-9, 1e-20 * (case == "exact"))


@pytest.mark.parametrize("window", [100, 5000])
def test_doubtful_stretches_among_certain_ones(rng, simd, window):
    x = rng.integers(0, 100, 40_000)
    y = 2.0 * x + 1 + rng.normal(size=len(x)) * (np.arange(len(x)) // (2 * window) % 2)
    check(x, y, window, rng.choice(len(x), 60))


def test_against_exact_arithmetic(rng):
    X, y = CASES["offsets"](rng, 60)
    fits = gm.fit_rolling(X, y, 20, stats=True)
    for end in range(19, 60, 8):
        exact = exact_fit(X[end - 19 : end + 1], y[end - 19 : end + 1])
        np.testing.assert_allclose(fits.params[end], exact.params, 1e-9)
        np.testing.assert_allclose(fits.bse[end], exact.bse, 1e-9)


def test_against_statsmodels_with_missing_rows(rng):
    X, y = problem(rng, 200, 3)
    y[[3, 50, 51, 120]] = np.nan
    theirs = RollingOLS(y, np.column_stack([np.ones(200), X]), 30).fit()
    ours = gm.fit_rolling(X, y, 30, missing="drop", stats=True)
    for name in ["params", "bse", "rsquared"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8)
    np.testing.assert_array_equal(ours.nobs[29:], theirs.nobs[29:])


def test_a_spike_is_forgotten():
    x = np.arange(1.0, 11)
    x[2] = 1e9
    y = 2 * x + 1
    y[2] = 0
    np.testing.assert_allclose(gm.fit_rolling(x, y, window=3).params[5:], [[1, 2]] * 5, 1e-14)


def test_min_rows():
    x = np.array([0, 1, 2, np.nan, 4, 5, 6, 7])

    def ok(window, **options):
        return gm.fit_rolling(x, x, window, missing="drop", **options).ok.astype(int).tolist()

    assert ok(3) == [0, 0, 1, 1, 1, 1, 1, 1]
    assert ok(3, min_rows=1) == ok(None) == [0, 1, 1, 1, 1, 1, 1, 1]
    assert ok(3, min_rows=3) == [0, 0, 1, 0, 0, 0, 1, 1]
    assert ok(None, min_rows=4) == ok(99, min_rows=4) == [0, 0, 0, 0, 1, 1, 1, 1]
    assert ok(99) == [0] * 8


@pytest.mark.parametrize(("window", "columns"), [(7, 2), (9000, 2), (None, 2), (100, 24)])
def test_same_bits_at_any_thread_count(rng, window, columns):
    X, y = widened(rng, "spikes", 400_000 // columns**2 + 3000, columns)
    one, many = (gm.fit_rolling(X, y, window, stats=True, threads=t) for t in (1, 5))
    for name in ["params", "bse", "rsquared", "nobs", "ok"]:
        assert getattr(one, name).tobytes() == getattr(many, name).tobytes()


def test_the_frame_keeps_the_index(rng):
    index = pd.date_range("2020-01-01", periods=30, tz="Europe/Oslo", name="day")
    data = pd.DataFrame(rng.normal(size=(30, 3)), index, ["a", "u", "v"])
    fits = gm.fit_rolling(data[["a"]], data["u"], 10)
    frame = fits.to_frame()
    pd.testing.assert_index_equal(frame.index, index)
    assert list(frame) == ["const", "a", "nobs", "ok"]
    np.testing.assert_array_equal(frame["a"], fits.coef[:, 0])
    assert repr(fits) == "Fits of 30 windows, 21 ok: 'u' on 'const', 'a'"
    both = gm.fit_rolling(data["a"].to_numpy(), data[["u", "v"]], 10, stats=True)
    pd.testing.assert_index_equal(both.to_frame().index, index)
    np.testing.assert_array_equal(both.to_frame()["v", "bse_x1"], both.bse[:, 1, 1])
    assert gm.fit_rolling([1, 2, 4], [1, 2, 3], 2).keys.tolist() == [0, 1, 2]


def test_time_unit():
    days = np.arange("2020-01", "2020-02", dtype="datetime64[D]")
    fits = gm.fit_rolling(days, 2 * np.arange(31), 5, time_unit="week")
    np.testing.assert_allclose(fits.coef[4:], 14, 1e-14)


def test_ill_conditioned_windows_warn(rng):
    a, b = rng.normal(size=(2, 30))
    with pytest.warns(gm.ConditionWarning, match="in 21 of 30 windows"):
        gm.fit_rolling(np.column_stack([a, a + 1e-11 * b]), b, 10)


@pytest.mark.parametrize("window", [5, 1500, 9000, 30_000])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "missing value.* row 12345"), (np.inf, "infinite.* row 12345"), (1e200, "magnitude")],
)
def test_bad_values_are_named(rng, window, value, message):
    X, y = problem(rng, 20_000, 2)
    X[[12_345, 15_010, 18_001], 1] = value
    with pytest.raises(ValueError, match=f"{message}.*column 1"):
        gm.fit_rolling(X, y, window)


def test_bad_arguments():
    x = np.arange(9.0)
    with pytest.raises(ValueError, match="window must be at least 1"):
        gm.fit_rolling(x, x, 0)
    with pytest.raises(TypeError, match="window must be an integer"):
        gm.fit_rolling(x, x, 2.5)
    with pytest.raises(TypeError, match="in time needs on="):
        gm.fit_rolling(x, x, "3D")
    with pytest.raises(ValueError, match="min_rows is 4, but the window has only 3"):
        gm.fit_rolling(x, x, 3, min_rows=4)
    with pytest.raises(ValueError, match="no rows"):
        gm.fit_rolling(x[:0], x[:0], 3)
    with pytest.raises(ValueError, match="weights has a negative value at row 0"):
        gm.fit_rolling(x, x, 3, weights=x - 1)
    with pytest.raises(ValueError, match="magnitude"):
        gm.fit_rolling(x * 1e-200, x, 3)
    with pytest.raises(AttributeError, match="pass stats=True"):
        _ = gm.fit_rolling(x, x, 3).bse
