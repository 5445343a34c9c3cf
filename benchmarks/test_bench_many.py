"""`fit_groups` and `fit_rolling`, against data frame libraries' own expressions."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import designs
import gramian as gm
import peers
from designs import FLIGHT_NUMBERS, flight_table
from harness import sizes
from peers import polars_ds

duckdb = peers.optional("duckdb")


@sizes(2_000_000)
def test_groups_of_one_column(bench, rows):
    """The peers find the slope alone."""
    table = pl.from_pandas(flight_table(rows, "dep_delay", "tailnum"))
    slope = pl.cov("dep_delay", "arr_delay") / pl.col("dep_delay").var()
    others = {"Polars": lambda: table.group_by("tailnum").agg(slope)}
    if duckdb:
        database = duckdb.connect()
        database.from_arrow(table.to_arrow()).create("flights")
        query = "select tailnum, regr_slope(arr_delay, dep_delay) from flights group by all"
        others["DuckDB"] = lambda: database.sql(query).fetchnumpy()
    x, planes, y = table.get_columns()
    job = "`fit_groups`, one column, by 4,000 strings"
    bench.race(job, lambda: gm.fit_groups(x, y, planes), others, 2)


@sizes(1_000_000)
def test_groups_of_nine_columns(bench, rows):
    table = pl.from_pandas(flight_table(rows, *FLIGHT_NUMBERS, "origin"))
    names = [name for name in FLIGHT_NUMBERS if name != "month"]
    X, y, keys = table[names], table["arr_delay"], table["origin", "month"]
    fit = polars_ds and polars_ds.lin_reg(*names, target="arr_delay", add_bias=True)
    others = {"polars-ds": polars_ds and (lambda: table.group_by(keys.columns).agg(fit))}
    job = "`fit_groups`, nine columns, by origin and month"
    bench.race(job, lambda: gm.fit_groups(X, y, keys), others, 2)


def flights_in_order(rows, columns):
    """The year's flights as they left, over and over."""
    table, order = designs.flights(), np.arange(rows) % len(designs.flights())
    return table[columns].to_numpy(float)[order], table.arr_delay.to_numpy()[order]


def rolling_peers(X, y, window):
    table = pl.DataFrame(X).with_columns(y=y)
    names = table.columns[:-1]
    if len(names) == 1:
        x = pl.col(names[0])
        slope = pl.rolling_cov(x, "y", window_size=window) / x.rolling_var(window)
        return {"Polars": lambda: table.select(slope)}
    options = {"target": "y", "window_size": window, "add_bias": True}
    fits = polars_ds and polars_ds.rolling_lin_reg(*names, **options)
    return {"polars-ds": polars_ds and (lambda: table.select(fits))}


@pytest.mark.parametrize(
    ("label", "columns", "target"),
    [
        ("one column", ["dep_delay"], 2),
        ("five columns", ["dep_time", "sched_dep_time", "dep_delay", "air_time", "distance"], 8),
    ],
    ids=["one", "five"],
)
@sizes(1_000_000)
def test_rolling(bench, rows, label, columns, target):
    X, y = flights_in_order(rows, columns)
    job = f"`fit_rolling`, {label}, window of 252"
    bench.race(job, lambda: gm.fit_rolling(X, y, 252), rolling_peers(X, y, 252), target)


@sizes(100_000)
def test_rolling_lags(bench, rows):
    X, y = designs.lags(30, rows + 30)
    job = "`fit_rolling`, 30 lags of a random walk, window of 500"
    bench.race(job, lambda: gm.fit_rolling(X, y, 500), rolling_peers(X, y, 500), 2)


def stock_panel(rows, stocks=500):
    """Interleaved stocks' returns on three correlated factors, over business days."""
    rng, days = np.random.default_rng(0), max(rows // stocks, 1)
    factors = np.repeat(rng.normal(0, 0.01, (days, 3)) @ np.triu(np.ones((3, 3))), stocks, axis=0)
    betas = np.tile(rng.normal(0.5, 0.5, (stocks, 3)), (days, 1))
    return pl.DataFrame(factors, ["a", "b", "c"]).with_columns(
        y=(factors * betas).sum(axis=1) + rng.normal(0, 0.02, len(betas)),
        day=np.repeat(np.busday_offset("2000-01-03", np.arange(days)), stocks),
        stock=np.tile([f"S{k}" for k in range(stocks)], days),
    )


@sizes(2_500_000, 200_000)
def test_rolling_by_stock(bench, rows):
    table, options = stock_panel(rows), {"target": "y", "window_size": 252, "add_bias": True}
    fits = polars_ds and polars_ds.rolling_lin_reg(*"abc", **options).over("stock")
    others = {"polars-ds": polars_ds and (lambda: table.select(fits))}
    job = "`fit_rolling`, three columns, window of 252, by 500 stocks"
    bench.race(job, lambda: gm.fit_rolling("y ~ a + b + c", table, 252, by="stock"), others, 20)


@sizes(2_500_000, 200_000)
def test_rolling_by_stock_in_time(bench, rows):
    table, x, y = stock_panel(rows), pl.col("a"), pl.col("y")
    mx, my, mxy, mxx = (v.rolling_mean_by("day", "90d") for v in (x, y, x * y, x * x))
    slope = ((mxy - mx * my) / (mxx - mx * mx)).over("stock")
    job = "`fit_rolling`, one column, window of 90 days, by 500 stocks"
    others = {"Polars": lambda: table.select(slope)}
    bench.race(job, lambda: gm.fit_rolling("y ~ a", table, "90D", on="day", by="stock"), others, 2)


@sizes(2_500_000, 200_000)
def test_rolling_targets_with_gaps(bench, rows):
    table = stock_panel(rows)
    X, Y = table["a", "b", "c"][::500].to_numpy(), table["y"].to_numpy().reshape(-1, 500).copy()
    Y[np.random.default_rng(0).random(Y.shape) < 0.005] = np.nan
    fit = partial(gm.fit_rolling, X, window=252, missing="drop")
    job = "`fit_rolling`, 500 targets with gaps"
    bench.cost(job, lambda: fit(Y), "a loop over them", lambda: list(map(fit, Y.T)), 1)
