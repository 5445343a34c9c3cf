"""Second passes: the summary, robust standard errors, intervals and plots."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

import designs
import gramian as gm
import peers
from designs import FLIGHT_FORMULA, FLIGHT_NUMBERS, flight_arrays, flight_table
from harness import fitting, sizes
from peers import polars_ds, statsmodels

polars_reg = peers.optional("polars_reg")


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def statsmodels_fit(X, y, **options):
    return statsmodels.OLS(y, with_ones(X), hasconst=True).fit(**options)


def polars_table(X, y):
    return pl.DataFrame(X, FLIGHT_NUMBERS).with_columns(arr_delay=y)


@sizes(1_000_000)
def test_summary(bench, rows):
    X, y = flight_arrays(rows)
    others = {"statsmodels": lambda: str(statsmodels_fit(X, y).summary())}
    bench.race("a fit and its summary", lambda: str(gm.fit(X, y).summary(X, y)), others, 30)


@pytest.mark.parametrize(("cov", "target"), [("HC1", 4), ("HC3", 2)])
@sizes(2_000_000)
def test_white(bench, rows, cov, target):
    X, y = flight_arrays(rows)
    table = polars_table(X, y)
    options = {"add_bias": True, "null_policy": "ignore", "std_err": cov.lower()}
    report = polars_ds and polars_ds.lin_reg_report(*FLIGHT_NUMBERS, target="arr_delay", **options)
    others = {
        "polars-ds": polars_ds and (lambda: table.select(report)),
        "polars-reg": polars_reg and (lambda: polars_reg.ols(FLIGHT_FORMULA, table, vcov=cov).se),
    }
    bench.race(f"{cov} errors", fitting(X, y, cov=cov), others, target)


@sizes(2_000_000)
def test_clusters(bench, rows):
    X, y = flight_arrays(rows)
    planes = pd.factorize(flight_table(rows, "tailnum").tailnum)[0]
    table = polars_table(X, y).with_columns(plane=planes)
    theirs = polars_reg and (lambda: polars_reg.ols(FLIGHT_FORMULA, table, cluster="plane").se)
    ours = fitting(X, y, cov="cluster", cluster=planes)
    bench.race("errors clustered by 4,000 planes", ours, {"polars-reg": theirs}, 6)


@sizes(500_000)
def test_clusters_across_a_category(bench, rows):
    table = flight_table(rows, "dep_delay", "air_time", "sched_dep_time", "tailnum")
    numbers = "arr_delay ~ dep_delay + air_time"
    ours = fitting(f"{numbers} + C(sched_dep_time)", table, cov="cluster", cluster="tailnum")
    others = peers.absorbing(f"{numbers} | sched_dep_time", table, {"CRV1": "tailnum"})
    bench.race("clustered errors, with a category of 1,000 levels", ours, others, 2)


@sizes(1_000_000)
def test_newey_west(bench, rows):
    X, y = designs.lags(5, rows + 5)
    options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 12}}
    others = {"statsmodels": lambda: statsmodels_fit(X, y, **options).bse}
    job = "HAC errors, 5 lags of a random walk"
    bench.race(job, fitting(X, y, cov="HAC", lags=12), others, 2)


@sizes(1_000_000)
def test_predict_interval(bench, rows):
    known, X = flight_arrays(1000), flight_arrays(rows)[0]
    fit, theirs, design = gm.fit(*known), statsmodels_fit(*known), with_ones(X)
    others = {"statsmodels": lambda: theirs.get_prediction(design).conf_int()}
    bench.race("`predict_interval`", lambda: fit.predict_interval(X), others, 2)


@sizes(2_000_000)
def test_plot(bench, rows):
    x, y = flight_table(rows, "dep_delay").to_numpy().T.copy()
    fit = gm.fit(x, y)
    plt.switch_backend("Agg")

    def to_png(draw):
        draw()
        plt.savefig(io.BytesIO(), format="png")
        plt.close()

    others = {"matplotlib, a pixel a point": lambda: to_png(lambda: plt.plot(x, y, ","))}
    bench.race("`plot`, to PNG", lambda: to_png(lambda: fit.plot(x, y)), others)
