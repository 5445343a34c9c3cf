"""Second passes: the summary, robust covariances, intervals and plots."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from fitting import shape
from harness import best_time, one_read, optional, peak_extra_megabytes
from synthetic import problem

polars = optional("polars")
polars_ds = optional("polars_ds")
polars_reg = optional("polars_reg")
pyfixest = optional("pyfixest")
statsmodels = optional("statsmodels.api")


def statsmodels_fit(X, y, **options):
    return statsmodels.OLS(y, np.column_stack([np.ones(len(X)), X]), hasconst=True).fit(**options)


def polars_peers(X, y, cov, keys=None):
    """Both get their data frame before the clock starts."""
    if not polars:
        return {"polars-ds": None, "polars-reg": None}
    frame = polars.DataFrame(X)
    names = frame.columns
    frame = frame.with_columns(y=y, **({} if keys is None else {"key": keys}))
    formula = "y ~ " + " + ".join(names)
    if keys is not None:
        return {
            "polars-reg": polars_reg and (lambda: polars_reg.ols(formula, frame, cluster="key").se)
        }
    report = polars_ds and polars_ds.lin_reg_report(
        *names, target="y", add_bias=True, null_policy="ignore", std_err=cov.lower()
    )
    return {
        "polars-ds": polars_ds and (lambda: frame.select(report)),
        "polars-reg": polars_reg and (lambda: polars_reg.ols(formula, frame, vcov=cov).se),
    }


@pytest.mark.parametrize(("rows", "columns", "target"), [(2_000_000, 10, 30), (100, 3, 2)])
def test_summary(bench, rng, rows, columns, target):
    X, y = problem(rng, rows, columns)
    bench.race(
        f"fit and summary, {shape(rows, columns)}",
        lambda: str(gm.fit(X, y).summary(X, y)),
        {"statsmodels": statsmodels and (lambda: str(statsmodels_fit(X, y).summary()))},
        target,
        one_read(X, y),
    )


@pytest.mark.parametrize(
    ("cov", "rows", "columns", "target"),
    [
        ("HC1", 2_000_000, 10, 4),
        ("HC3", 2_000_000, 10, 2),
        ("HC1", 5_000_000, 1, 2),
        ("HC1", 200_000, 70, 2),
        ("HC1", 100, 3, 1),
    ],
)
def test_white(bench, rng, cov, rows, columns, target):
    X, y = problem(rng, rows, columns)
    job, peers = f"fit with {cov}, {shape(rows, columns)}", polars_peers(X, y, cov)
    if rows < 1000:
        peers["statsmodels"] = statsmodels and (lambda: statsmodels_fit(X, y, cov_type=cov).bse)
    bench.race(job, lambda: gm.fit(X, y, cov=cov).bse, peers, target, one_read(X, y))


@pytest.mark.parametrize(("clusters", "target"), [(1000, 6), (300_000, 2)])
def test_clusters(bench, rng, clusters, target):
    X, y = problem(rng, 2_000_000, 10)
    keys = rng.integers(0, clusters, len(y))
    bench.race(
        f"fit with {clusters:,} clusters, 2e6 x 10",
        lambda: gm.fit(X, y, cov="cluster", cluster=keys).bse,
        polars_peers(X, y, "cluster", keys),
        target,
        one_read(X, y),
    )


def test_newey_west(bench, rng):
    X, y = problem(rng, 1_000_000, 5)
    options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 12}}
    bench.race(
        "fit with HAC and 12 lags, 1e6 x 5",
        lambda: gm.fit(X, y, cov="HAC", lags=12).bse,
        {"statsmodels": statsmodels and (lambda: statsmodels_fit(X, y, **options).bse)},
        2,
        one_read(X, y),
    )


@pytest.mark.parametrize(
    ("errors", "options", "vcov"),
    [
        ("HAC with 8 lags", {"cov": "HAC", "lags": 8}, "NW"),
        (
            "25,000 clusters across them",
            {"cov": "cluster", "cluster": "person"},
            {"CRV1": "person"},
        ),
    ],
    ids=["HAC", "cluster"],
)
def test_large_category(bench, rng, errors, options, vcov):
    X, y = problem(rng, rows := 200_000, 2)
    keys = {"firm": rng.integers(1000, size=rows), "person": rng.integers(25_000, size=rows)}
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "time": np.arange(rows), **keys})
    lagged = {"vcov_kwargs": {"lag": 8, "time_id": "time"}}
    theirs = lagged if vcov == "NW" else {"store_data": False, "lean": True}
    peer = pyfixest and partial(
        pyfixest.feols, "y ~ a + b | firm", frame, vcov, copy_data=False, **theirs
    )
    bench.race(
        f"formula, 2e5 x 2 and a category of 1000 levels, {errors}",
        lambda: gm.fit("y ~ a + b + C(firm)", frame, **options).bse,
        {"pyfixest (absorbs the category)": peer},
        2,
    )


def test_predict_interval(bench, rng):
    X, y = problem(rng, 1_000_000, 5)
    fit, peer = gm.fit(X, y), statsmodels and statsmodels_fit(X[:1000], y[:1000])
    design = np.column_stack([np.ones(len(X)), X])
    others = {"statsmodels": peer and (lambda: peer.get_prediction(design).conf_int())}
    bench.race("predict_interval, 1e6 x 5", lambda: fit.predict_interval(X), others, 2, one_read(X))


@pytest.mark.parametrize(
    ("rows", "columns", "cov"),
    [
        (5_000_000, 1, "classical"),
        (20_000, 600, "classical"),
        (10, 600, "classical"),
        (5000, 600, "HC1"),
    ],
)
def test_observation_interval(bench, rng, rows, columns, cov):
    known, X = problem(rng, 2000, columns), problem(rng, rows, columns)[0]
    theirs, after = ({}, "") if cov == "classical" else ({"cov_type": cov}, f", after {cov}")
    fit, peer = gm.fit(*known, cov=cov), statsmodels and statsmodels_fit(*known, **theirs)
    design = np.column_stack([np.ones(len(X)), X])
    others = {"statsmodels": peer and (lambda: peer.get_prediction(design).conf_int(obs=True))}
    job = f"predict_interval of observations, {shape(rows, columns)}{after}"
    ours = partial(fit.predict_interval, X, kind="observation")
    bench.race(job, ours, others, 2 if columns == 1 else 1)


@pytest.mark.parametrize("method", ["plot", "plot_residuals"])
def test_plot(bench, rng, method):
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("Agg")
    X, y = problem(rng, 10_000_000, 1)
    fit = gm.fit(X, y)

    def draw():
        getattr(fit, method)(X, y)
        plt.savefig(io.BytesIO(), format="png")
        plt.close()

    bench.limit(f"{method} of 1e7 points, to PNG", best_time(draw), 2, "s")


def test_memory(bench):
    setup = """
        import scipy.special
        rng = np.random.default_rng(0)
        X, y, keys = rng.random((10**7, 2)), rng.random(10**7), rng.integers(0, 1000, 10**7)
    """
    statement = """
        gm.fit(X, y, cov="cluster", cluster=keys).summary(X, y)
        gm.fit(X, y, cov="HC3"), gm.fit(X, y, cov="HAC", lags=20)
    """
    bench.limit(
        "memory of second passes, 1e7 rows", peak_extra_megabytes(setup, statement), 32, "MB"
    )
