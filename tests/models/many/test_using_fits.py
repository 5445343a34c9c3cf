"""What `Fits` can do: predict, look up, average, draw and save."""

import datetime
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from linearmodels import FamaMacBeth
from matplotlib.figure import Figure

import gramian as gm


@pytest.fixture
def panel(rng):
    days = pd.bdate_range("2020-01-01", periods=60)
    data = pd.DataFrame({"day": days.repeat(5), "firm": ["a", "b", "c", "d", "$e$"] * 60})
    data[["x", "z", "u"]] = rng.normal(size=(300, 3))
    data["kind"] = rng.choice(list("pqr"), 300)
    data["y"] = 1 + data.x + rng.normal(size=300)
    return data


@pytest.mark.parametrize("lag", [None, 0, 3])
def test_windows_predict_from_the_fit_that_ended_earlier(panel, lag):
    panel.loc[200, "y"], panel.loc[222, "x"] = np.nan, np.nan
    fits = gm.fit_rolling("y + u ~ x + z", panel, 10, by="firm")
    predicted = fits.predict(panel[["z", "x"]], lag=lag)
    for k in range(2):
        params = (
            pd.DataFrame(fits.params[:, k]).groupby(panel.firm).shift(1 if lag is None else lag)
        )
        expected = params[0] + params[1] * panel.x + params[2] * panel.z
        np.testing.assert_allclose(predicted[:, k], expected, atol=1e-12)
    residuals = fits.residuals(panel, lag=lag)
    np.testing.assert_allclose(residuals, panel[["y", "u"]] - predicted, atol=1e-12)


def test_no_row_sees_its_own_future(rng):
    x, y = rng.normal(size=(2, 50))
    before = gm.fit_rolling(x, y, halflife=5).predict(x)
    y[30:] += 100
    fits = gm.fit_rolling(x, y, halflife=5)
    np.testing.assert_allclose(fits.predict(x)[:31], before[:31], 1e-9)
    np.testing.assert_allclose(fits[-1].predict([0, 1]), np.cumsum(fits.params[-1]))
    with pytest.raises(ValueError, match="the 50 rows that were fitted"):
        fits.predict(x[:9])
    with pytest.raises(ValueError, match="lag must be at least 0"):
        fits.predict(x, lag=-1)


def test_windows_of_chosen_rows(panel):
    chosen = panel[panel.z > 0]
    expected = gm.fit_rolling("y ~ x", chosen, "9D", on="day")
    fits = gm.fit_rolling("y ~ x", panel, "9D", on=panel.day, where="z > 0")
    np.testing.assert_array_equal(fits.residuals(panel), expected.residuals(chosen))


def test_groups_predict_by_their_keys(panel):
    fits = gm.fit_groups("y ~ x", panel, by=["firm", "kind"])
    rows = (panel.firm == "b") & (panel.kind == "q")
    alone = gm.fit("y ~ x", panel[rows])
    np.testing.assert_allclose(fits["b", "q"].bse, alone.bse, 1e-9)
    for data in panel, pl.from_pandas(panel):
        np.testing.assert_allclose(fits.residuals(data)[rows], alone.residuals(panel[rows]), 1e-8)
    fits = gm.fit_groups(panel.x, panel.y, panel.day)
    assert "2020-01-02" in fits
    assert "2020-01-04" not in fits
    days = [datetime.date(2020, 1, 2), datetime.date(2020, 1, 4), None]
    predicted = fits.predict([0, 0, 0], days, unseen="nan")
    np.testing.assert_array_equal(predicted, [fits.intercept[1], np.nan, np.nan])
    with pytest.raises(ValueError, match="which no group that was fitted has"):
        fits.predict([0, 0, 0], days)
    with pytest.raises(TypeError, match="pass by="):
        fits.predict([0])


def test_levels_of_the_index_and_single_rows(panel):
    indexed = panel.set_index(["firm", "day"])
    expected = gm.fit_rolling("y ~ x", panel, "9D", on="day", by="firm").params
    for rows in ("y ~ x", indexed), (indexed.x, indexed.y):
        np.testing.assert_array_equal(
            gm.fit_rolling(*rows, "9D", on="day", by="firm").params, expected
        )
    fits = gm.fit_groups("y ~ x", indexed, by="firm")
    first = fits.predict(indexed)[0]
    assert fits.predict({"x": panel.x[0], "firm": "a"}) == first
    assert fits["a"].predict({"x": panel.x[0]}) == first
    assert gm.fit_groups(panel.x, panel.y, panel.firm).predict(panel.x[0], "a") == pytest.approx(
        first
    )


def test_a_level_that_a_fit_lacks_has_no_prediction():
    sales = pd.DataFrame(
        {"store": list("BBBBCCCC"), "day": [1, 1, 3, 3, 2, 2, 3, 3], "y": range(8)}
    )
    fits = gm.fit_groups("y ~ C(day)", sales, by="store")
    predicted = fits.predict({"store": list("BBBCCC"), "day": [1, 2, 3] * 2})
    np.testing.assert_allclose(predicted, [0.5, np.nan, 2.5, np.nan, 4.5, 6.5])


@pytest.mark.filterwarnings("ignore:1 of the .* regressions cannot be estimated")
@pytest.mark.parametrize("lags", [0, 4])
def test_the_mean_is_linearmodels_fama_macbeth(panel, lags):
    panel = panel.drop([10, 11, 12])  # One day has too few rows.
    model = FamaMacBeth.from_formula("y ~ 1 + x + z", panel.set_index(["firm", "day"]))
    theirs = model.fit(cov_type="kernel", bandwidth=lags) if lags else model.fit()
    ours = gm.fit_groups("y ~ x + z", panel, by="day").mean(lags=lags)
    assert ours.nobs == 59
    np.testing.assert_allclose(ours.params, theirs.params, 1e-9)
    np.testing.assert_allclose(ours.cov_params(), theirs.cov, 1e-9)
    both = gm.fit_groups("u + y ~ x + z", panel, by="day").mean(lags=lags)
    np.testing.assert_allclose(both.to_frame().loc["y"], ours.to_frame(), 1e-8)


def test_the_plot_has_the_coefficients_and_their_intervals(panel):
    fits = gm.fit_rolling("y ~ x", panel, "30D", on="day", by="firm", stats=True)
    figure = Figure()
    ax = fits["b"].plot("x", ax=figure.subplots())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), fits.params["x"][1::5])
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), panel.day[1::5])
    corners = ax.collections[0].get_paths()[-1].vertices
    last = np.unique(corners[corners[:, 0] == corners[:, 0].max(), 1])
    rows = panel[(panel.firm == "b") & (panel.day > panel.day.max() - pd.Timedelta(days=30))]
    np.testing.assert_allclose(last, gm.fit("y ~ x", rows).conf_int()[1])
    assert len(fits.plot(ax=figure.subplots(2))[1].lines) == 5
    ax = gm.fit_groups("y ~ x", panel, by="firm").plot("x", ax=figure.subplots())
    assert not ax.get_xticklabels()[0].get_parse_math()
    figure.draw_without_rendering()


KEYS = {
    "text": lambda data: data.firm,
    "categories": lambda data: data.firm.astype("category"),
    "zoned": lambda data: data.day.dt.tz_localize("Europe/Oslo"),
    "periods": lambda data: data.day.dt.to_period("M"),
    "dates": lambda data: data.day.dt.date,
    "nullable": lambda data: data.day.dt.month.astype("Int64"),
    "pairs": lambda data: data[["firm", "day"]],
    "polars pairs": lambda data: pl.from_pandas(data[["firm", "day"]]),
    "list": lambda data: data.firm.tolist(),
}


@pytest.mark.parametrize("kind", KEYS)
def test_fits_come_back_from_a_file_and_a_pickle(panel, tmp_path, kind):
    by, path = KEYS[kind](panel), tmp_path / "fits.gramian"
    groups = gm.fit_groups(panel.x, panel.y, by, ridge=1)
    named = ["firm", "day"] if "pairs" in kind else by
    windows = gm.fit_rolling("y ~ x + kind", panel, "20D", on="day", by=named)
    for fits, rows in (groups, (panel.x, by)), (windows, (panel,)):
        fits.save(path)
        for again in gm.load(path), pickle.loads(pickle.dumps(fits)):
            pd.testing.assert_frame_equal(again.to_frame(), fits.to_frame())
            np.testing.assert_array_equal(again.predict(*rows), fits.predict(*rows))
            key = groups.to_frame().index[1]
            np.testing.assert_array_equal(again[key].params, fits[key].params)
    groups.mean(2).save(path)
    pd.testing.assert_frame_equal(gm.load(path).to_frame(), groups.mean(2).to_frame())


@pytest.mark.parametrize("columns", [1, 3, 30])
@pytest.mark.parametrize("offset", [2.0**30, 2.0**50])
def test_offsets_cost_predictions_no_digits(rng, simd, tmp_path, columns, offset):
    X, by = rng.integers(-999, 999, (300, columns)).astype(float), np.arange(300) % 2
    y = X @ rng.normal(size=(columns, 2)) / 999 + rng.normal(size=(300, 2))
    for target in (y, y[:, 0]):
        for options in ({"window": 70, "by": by}, {"window": 99, "ridge": 1}, {"halflife": 40}):
            near, far = (gm.fit_rolling(x, target, **options) for x in (X, X + offset))
            found, expected = far.predict(X + offset)[150:], near.predict(X)[150:]
            np.testing.assert_allclose(found, expected, atol=1e-8)
        gm.fit_groups(X + offset, target, by).save(tmp_path / "fits")
        groups, expected = gm.load(tmp_path / "fits"), gm.fit(X[::2], target[::2]).predict(X[::2])
        np.testing.assert_allclose(groups.predict(X + offset, by)[::2], expected, atol=1e-9)
        np.testing.assert_allclose(groups[0].predict(X[::2] + offset), expected, atol=1e-9)


def test_offsets_cost_no_digits_from_a_file_or_beside_a_constant(panel, tmp_path):
    panel = panel.assign(t=1.7e15 + np.arange(300), near=np.arange(300), one=1.0)
    panel.to_parquet(tmp_path / "rows.parquet")
    expected = gm.fit_groups("y ~ near", panel, by="firm").residuals(panel)
    for formula, data in [("y ~ t", tmp_path / "rows.parquet"), ("y ~ 0 + one + t", panel)]:
        found = gm.fit_groups(formula, data, by="firm").residuals(panel)
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_windows_refuse_rows_that_were_sorted_anew(panel):
    fits = gm.fit_rolling("y ~ x", panel, 10, by="firm")
    moved = panel.sort_values("firm", ignore_index=True)
    for data in (moved, pl.from_pandas(moved)):
        with pytest.raises(ValueError, match="another group"):
            fits.predict(data)


def test_columns_of_keys_are_matched_by_name(panel):
    keys = pd.DataFrame({"up": panel.z > 0, "left": panel.u > 0})
    fits = gm.fit_groups(panel.x, panel.y, keys)
    expected, swapped = fits.predict(panel.x, keys), keys[["left", "up"]]
    for given in swapped, pl.from_pandas(swapped), pd.MultiIndex.from_frame(swapped):
        np.testing.assert_array_equal(fits.predict(panel.x, given), expected)
    named = gm.fit_groups("y ~ x", panel.join(keys), by=["up", "left"])
    np.testing.assert_allclose(named.predict(panel.join(keys), ["left", "up"]), expected)


def test_keys_that_were_computed_are_not_taken_from_the_column_of_their_name(panel):
    panel["age"] = np.arange(300) % 6
    fits = pickle.loads(pickle.dumps(gm.fit_groups("y ~ x", panel, by=panel.age // 2)))
    young = panel[panel.age < 2]
    with pytest.raises(TypeError, match="pass by="):
        fits.predict(young)
    expected = gm.fit("y ~ x", young).predict(young)
    np.testing.assert_allclose(fits.predict(young, young.age // 2), expected)


@pytest.mark.parametrize("call", [gm.fit_groups, partial(gm.fit_rolling, window=5)])
def test_a_formula_takes_several_keys_as_a_table_or_from_the_index(panel, call):
    names = ["firm", "kind"]
    expected = call("y ~ x", panel, by=names)
    tables = [(panel, panel[names]), (pl.from_pandas(panel), pl.from_pandas(panel[names]))]
    indexed = [(panel.set_index(levels), names) for levels in (names, "firm")]
    for data, by in tables + indexed:
        fits = call("y ~ x", data, by=by)
        np.testing.assert_array_equal(fits["b", "q"].params, expected["b", "q"].params)
        keys = by if call is gm.fit_groups and by is not names else None
        np.testing.assert_array_equal(fits.predict(data, keys), expected.predict(panel))
        assert call is not gm.fit_groups or fits.to_frame().index.names == names
    with pytest.raises(ValueError, match="distinct names"):
        call("y ~ x", panel, by=panel[["firm", "firm"]])


def test_unseen_covers_the_levels_of_a_category(panel):
    fits = gm.fit_groups("y ~ x + kind", panel[panel.kind != "r"], by="firm")
    np.testing.assert_array_equal(np.isnan(fits.predict(panel, unseen="nan")), panel.kind == "r")
    with pytest.raises(ValueError, match="has not seen"):
        fits.residuals(panel)
