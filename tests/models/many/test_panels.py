"""Windows by group, in time and with a halflife; targets with gaps of their own."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from many_cases import CASES, OPTIONS, assert_own_fit
from reference import exact_fit
from synthetic import problem

FIGURES = ["params", "bse", "rsquared", "nobs", "ok"]
pytestmark = pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")


def uneven_days(rng, n):
    """With repeats, bursts and long pauses."""
    steps = rng.choice([0, 1, 2, 5, 400], n, p=[0.3, 0.5, 0.1, 0.0995, 0.0005])
    steps[n // 3 : n // 3 + n // 10] = 0
    return np.cumsum(steps).astype("M8[D]")


def assert_same(found, expected, where=(...,), names=FIGURES):
    for name in names:
        np.testing.assert_allclose(getattr(found, name)[where], getattr(expected, name), 2e-9)


def check_windows(rng, X, y, window, groups, ends=10, stats=True, **options):
    n = len(X)
    days, by = uneven_days(rng, n), rng.integers(0, groups, n) ** 2 // groups
    fits = gm.fit_rolling(X, y, window, on=days, by=by, min_rows=1, stats=stats, **options)
    for end in [*rng.choice(n, ends), n - 1]:
        rows = np.flatnonzero(by[: end + 1] == by[end])
        if isinstance(window, str):
            rows = rows[days[rows] > days[end] - int(window[:-1])]
        elif window:
            rows = rows[-window:]
        assert_own_fit(fits, end, X, y, rows, stats=stats, **options)


@pytest.mark.parametrize("case", CASES)
def test_each_window_of_a_group_is_its_own_fit(rng, case):
    X, y = CASES[case](rng, 400)
    for window, option in zip(
        [4, 30, None, "1D", "20D", "150D"], rng.permutation(list(OPTIONS)), strict=True
    ):
        check_windows(rng, X, y, window, rng.choice([1, 4, 30]), 6, **OPTIONS[option](rng, 400))


@pytest.mark.parametrize("case", ["line", "spikes"])
@pytest.mark.parametrize("window", [7000, None, "300D", "6000D", "30000D"])
def test_long_windows_of_groups_on_every_target(rng, simd, case, window):
    X, y = CASES[case](rng, 60_000)
    check_windows(rng, X, y, window, 3, **OPTIONS["frequencies"](rng, 60_000))


@pytest.mark.parametrize(
    ("columns", "window"), [(26, 70), (26, None), (14, 90), (26, "200D"), (130, 150)]
)
def test_wide_windows_of_groups(rng, columns, window):
    X, y = problem(rng, 500 if columns > 100 else 4000, columns, 1e3)
    check_windows(rng, X + 100, y, window, 3, stats=columns < 20)


@pytest.mark.parametrize("window", ["7D", "36h", datetime.timedelta(hours=100), "1h30min"])
def test_a_window_in_time_holds_the_rows_that_pandas_takes(rng, window):
    index = pd.Timestamp("2021-03-01", tz="Europe/Oslo") + pd.to_timedelta(
        np.cumsum(rng.integers(0, 9, 500)), "h"
    )
    y = pd.Series(rng.normal(size=500), index)
    fits = gm.fit_rolling(np.empty((500, 0)), y, window)
    np.testing.assert_array_equal(fits.nobs, y.rolling(window).count())
    np.testing.assert_allclose(fits.intercept, y.rolling(window).mean(), atol=1e-12)


def test_groups_start_at_their_own_full_window(rng):
    X, y = problem(rng, 300, 2)
    by = rng.choice(list("abc"), 300)
    fits = gm.fit_rolling(X, y, 20, by=by, stats=True)
    for key in "abc":
        alone = gm.fit_rolling(X[by == key], y[by == key], 20, stats=True)
        assert_same(fits, alone, by == key)
        assert_same(fits[key], alone)


def test_every_container_gives_the_same_windows(rng, tmp_path):
    X, y = problem(rng, 200, 1)
    days, by = uneven_days(rng, 200) + 18_000, rng.choice(list("ab"), 200)
    expected = gm.fit_rolling(X, y, "30D", on=days, by=by, stats=True)
    table = pl.DataFrame({"y": y, "x": X[:, 0], "day": days, "firm": by})
    table.write_csv(tmp_path / "rows.csv")
    frame = table.to_pandas()
    for data in table, frame, table.to_arrow(), tmp_path / "rows.csv":
        assert_same(gm.fit_rolling("y ~ .", data, "30D", on="day", by="firm", stats=True), expected)
    indexed = frame.set_index("day")
    assert_same(gm.fit_rolling("y ~ x", indexed, "30D", by="firm", stats=True), expected)
    zoned = frame.day.dt.tz_localize("Asia/Tokyo")
    for on in days.tolist(), days - days[0], frame.day.dt.to_period("D"), zoned, pa.array(zoned):
        window = np.timedelta64(719, "h")
        assert_same(gm.fit_rolling(X, y, window, on=on, by=by, stats=True), expected)


def test_rows_without_a_key_or_a_time_are_in_no_window(rng):
    X, y = problem(rng, 60, 1)
    days, by = uneven_days(rng, 60), rng.integers(0, 2, 60).astype(float)
    days[7], by[20] = "NaT", np.nan
    with pytest.raises(ValueError, match="on has a missing time at row 7"):
        gm.fit_rolling(X, y, "9D", on=days)
    fits = gm.fit_rolling(X, y, "9D", on=days, by=by, missing="drop", stats=True)
    kept = np.delete(np.arange(60), [7, 20])
    assert_same(
        fits, gm.fit_rolling(X[kept], y[kept], "9D", on=days[kept], by=by[kept], stats=True), kept
    )
    assert fits.nobs[[7, 20]].tolist() == [0, 0]
    assert np.isnan(fits.params[[7, 20]]).all()


def test_bad_times_and_windows():
    x, days = np.arange(5.0), np.array([0, 5, 1, 4, 2], "M8[D]")
    with pytest.raises(ValueError, match=r"out of order: row 3 .* in its group"):
        gm.fit_rolling(x, x, "2D", on=days, by=list("ababa"))
    with pytest.raises(ValueError, match="out of order: row 2"):
        gm.fit_rolling(x, x, 2, on=days)
    varying = np.timedelta64(1, "M"), pd.offsets.BDay(3)
    for window in "3M", "3m", "1Y", "5B", "0D", "", "60", *varying:
        with pytest.raises(ValueError, match="fixed length of time"):
            gm.fit_rolling(x, x, window, on=days)
    with pytest.raises(TypeError, match="on must hold dates or durations"):
        gm.fit_rolling(x, x, "2D", on=x)
    with pytest.raises(TypeError, match="either window= or halflife="):
        gm.fit_rolling(x, x, 3, halflife=2)
    with pytest.raises(ValueError, match="halflife must be positive"):
        gm.fit_rolling(x, x, halflife=0)
    with pytest.raises(ValueError, match="the lengths differ"):
        gm.fit_rolling(x, x, "2D", on=days[:3])
    with pytest.raises(ValueError, match="infinite value at row 3"):
        gm.fit_rolling(x, np.where(x == 3, np.inf, x), 2, by=list("ababa"))


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("case", ["line", "five", "spikes", "offsets", "condition 1e4", "targets"])
def test_a_halflife_in_rows_gives_the_accumulators_fit(rng, case, option):
    n, halflife = 14_000, rng.choice([7.5, 300])
    X, y = CASES[case](rng, n)
    options, by = OPTIONS[option](rng, n), rng.random(n) < 0.3
    fits = gm.fit_rolling(X, y, halflife=halflife, by=by, stats=True, **options)
    weights, ridge = options.pop("weights", np.ones(n)), options.pop("ridge", 0)
    for end in [*rng.integers(200, n, 3), n - 1]:
        rows = np.flatnonzero(by[: end + 1] == by[end])
        stream = gm.Accumulator(halflife=halflife, **options)
        fit = stream.update(X[rows], y[rows], weights[rows]).fit(ridge=ridge)
        for name in FIGURES[:4]:
            np.testing.assert_allclose(getattr(fits, name)[end], getattr(fit, name), 2e-9, 1e-20)


def test_a_halflife_in_time_against_exact_arithmetic(rng, simd):
    X, y = CASES["offsets"](rng, 80)
    days = uneven_days(rng, 80)
    fits = gm.fit_rolling(X, y, halflife="10D", on=days)
    for end in range(10, 80, 23):
        discounts = 0.5 ** ((days[end] - days[: end + 1]).astype(float) / 10)
        exact = exact_fit(X[: end + 1], y[: end + 1], weights=discounts)
        np.testing.assert_allclose(fits.params[end], exact.params, 1e-9)
        np.testing.assert_allclose(fits.nobs[end], discounts.sum(), 1e-12)


def test_a_halflife_forgets_a_term_that_has_stopped_varying(rng):
    x, y = rng.normal(size=(2, 9000))
    x[100:5000], y[6000:8000] = 0, np.nan
    fits = gm.fit_rolling(x, y, halflife=2, missing="drop")
    assert fits.ok[[99, 110, 4999, 5010, 6010, 7999, 8010]].tolist() == [1, 1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize(
    "rule", [{"window": 50}, {"window": "90D"}, {"window": None}, {"halflife": "40D"}], ids=str
)
def test_same_bits_for_panels_at_any_thread_count(rng, rule):
    X, y = CASES["spikes"](rng, 150_000)
    options = {"on": uneven_days(rng, len(y)), "by": rng.integers(0, 9, len(y)), "stats": True}
    one, many = (gm.fit_rolling(X, y, **rule, **options, threads=t) for t in (1, 5))
    for name in FIGURES:
        assert getattr(one, name).tobytes() == getattr(many, name).tobytes()


def gappy_targets(rng, n, targets):
    X = rng.normal(size=(n, 3))
    Y = X @ rng.normal(size=(3, targets)) + rng.normal(size=(n, targets))
    Y[:, 5:][rng.random((n, targets - 5)) < 0.1] = np.nan
    Y[:, 6], X[9, 1] = np.nan, np.nan
    return X, Y


@pytest.mark.parametrize("targets", [7, 140])
@pytest.mark.parametrize("call", ["window", "halflife", "groups", "one group"])
def test_each_target_gets_the_fit_that_it_would_get_alone(rng, targets, call):
    X, Y = gappy_targets(rng, 200, targets)
    by = rng.integers(0, 3, 200)
    fit, options = {
        "window": (gm.fit_rolling, {"window": 30, "by": by}),
        "halflife": (gm.fit_rolling, {"halflife": 30}),
        "groups": (gm.fit_groups, {"by": by}),
        "one group": (gm.fit_groups, {}),
    }[call]
    fits = fit(X, Y, missing="drop", stats=True, **options)
    for k in [0, 3, 4, 5, 6, targets - 1]:
        assert_same(fits, fit(X, Y[:, k], missing="drop", stats=True, **options), np.s_[:, k])
    pd.testing.assert_frame_equal(fits["y6"].to_frame(), fits.to_frame()["y6"])
    np.testing.assert_array_equal(fits.to_frame()["y6", "nobs"], fits.nobs[:, 5])


def test_a_level_that_only_one_target_has(rng):
    data = pd.DataFrame(rng.normal(size=(30, 2)), columns=["u", "v"]).assign(g=list("abc") * 10)
    data.loc[data.g == "c", "v"] = np.nan
    params = gm.fit_groups("u + v ~ g", data).params[0]
    np.testing.assert_allclose(params[0], gm.fit("u ~ g", data).params, 1e-9)
    np.testing.assert_allclose(params[1], [*gm.fit("v ~ g", data).params, np.nan], 1e-9)


def test_a_joint_model_warns_when_a_target_loses_rows_to_another(rng):
    X, Y = rng.normal(size=(2, 50, 2))
    X[3, 0], Y[3, 0], Y[8] = np.nan, np.nan, np.nan
    calls = [
        lambda: gm.fit(X, Y, missing="drop"),
        lambda: gm.fit("u + v ~ x", {"u": Y[:, 0], "v": Y[:, 1], "x": X[:, 0]}),
        lambda: gm.fit(X, Y, absorb=np.arange(50) % 3, missing="drop"),
        lambda: gm.Accumulator(missing="drop").update(X, Y).fit(),
    ]
    assert [call().nobs for call in calls] == [48] * 4
    Y[20, 1] = np.nan
    for call in calls:
        with pytest.warns(UserWarning, match="gaps of others.*fit_groups"):
            assert call().nobs == 47
