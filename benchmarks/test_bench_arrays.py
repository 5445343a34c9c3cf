"""The options of `gm.fit` on arrays, `gm.polyfit`, `predict`, and the estimators."""

from functools import partial

import numpy as np
import pytest
from sklearn import linear_model

import designs
import gramian as gm
import peers
from gramian.sklearn import LinearRegression, Ridge
from harness import fitting, sizes


@sizes(2_000_000)
def test_float32(bench, rows):
    X, y = (array.astype(np.float32) for array in designs.flight_arrays(rows))
    bench.race("float32", fitting(X, y), peers.normal_equations(X, y), 3)


@sizes(2_000_000)
def test_weights(bench, rows):
    X, y = designs.flight_arrays(rows)
    weights = 1 / X[:, designs.FLIGHT_NUMBERS.index("air_time")]
    bench.race("weights", fitting(X, y, weights=weights), peers.normal_equations(X, y, weights), 3)


@sizes(2_000_000)
def test_missing(bench, rows):
    X, y = designs.flight_arrays(rows)
    X[np.random.default_rng(0).random(rows) < 0.03, 2] = np.nan
    bench.race("3% of rows missing", fitting(X, y, missing="drop"), peers.dropping_rows(X, y), 3)


@sizes(100_000)
def test_ridge(bench, rows):
    X, y = designs.factors(rows, 200)
    bench.race("ridge, 200 factor columns", fitting(X, y, ridge=1), peers.ridge(X, y, 1), 2)


@sizes(500_000)
def test_nearly_collinear(bench, rows):
    ours = fitting(*designs.factors(rows, 50, noise=1e-6))
    job = "50 factor columns, condition number 1e7"
    bench.cost(job, ours, "independent columns", fitting(*designs.independent(rows, 50)), 2.5)


@sizes(300, small=30)
def test_fewer_rows_than_columns(bench, rows):
    X, y = designs.factors(rows, 2000)
    bench.race("least norm, 2,000 factor columns", fitting(X, y), peers.factorisations(X, y), 1)


@sizes(3_000_000)
def test_polyfit(bench, rows):
    x, y = designs.flight_table(rows, "dep_time").to_numpy().T.copy()
    ours = fitting(x, y, 3, function=gm.polyfit)
    bench.race("`polyfit`, a cubic", ours, peers.polynomials(x, y, 3), 20)


@pytest.mark.parametrize(("columns", "targets", "target"), [(7, 1000, 2), (600, 600, 1)])
@sizes(5000)
def test_many_targets(bench, rows, columns, targets, target):
    both = designs.factors(rows, columns + targets)[0]
    X, Y = both[:, :columns].copy(), both[:, columns:].copy()
    job = f"{targets:,} targets on {columns} factor columns"
    bench.race(job, fitting(X, Y), peers.normal_equations(X, Y), target)


@sizes(3_000_000)
def test_predict(bench, rows):
    X, y = designs.flight_arrays(rows)
    fit = gm.fit(X, y)
    b, a = fit.coef, fit.intercept
    bench.race("`predict`", lambda: fit.predict(X), {"`X @ b + a`": lambda: X @ b + a}, 1)


@sizes(2_000_000)
def test_estimator(bench, rows):
    X, y = designs.flight_arrays(rows)
    ours = partial(LinearRegression().fit, X, y)
    bench.cost("the `LinearRegression` estimator", ours, "`gm.fit`", lambda: gm.fit(X, y), 1.1)


@sizes(200_000)
def test_sparse_estimator(bench, rows):
    """scikit-learn has only iterative solvers for this, which by default stop at four digits."""
    X, y = designs.flight_indicators(rows, "carrier", "dest", "sched_dep_time", "month", "day")
    others = {
        f"Ridge, {solver}": partial(linear_model.Ridge(solver=solver).fit, X, y)
        for solver in ("sparse_cg", "lsqr")
    }
    job = "the `Ridge` estimator, 1,200 sparse indicators"
    bench.race(job, partial(Ridge().fit, X, y), others, 1)
