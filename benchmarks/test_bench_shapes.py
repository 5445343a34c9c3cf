"""Small tables, boxed values, exact fits, many targets, and widths that other benchmarks skip."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramian as gm
import peers
from fitting import fitting, shape
from synthetic import problem

FORMS = {
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "lists": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
}


@pytest.mark.parametrize(
    ("form", "rows", "columns", "target"),
    [
        *((form, *size, 1) for form in ["pandas", "Polars"] for size in [(100, 3), (200, 33)]),
        ("pandas", 1000, 120, 2),
        ("lists", 100_000, 3, 1),
        ("objects", 100_000, 3, 1),
    ],
)
def test_small_and_boxed(bench, rng, form, rows, columns, target):
    X, y = problem(rng, rows, columns)
    given = FORMS[form](X)

    def converted():
        return np.column_stack([np.ones(rows), np.asarray(given, float)])

    others = {"lstsq": lambda: np.linalg.lstsq(converted(), y)}
    if form in ("pandas", "Polars"):
        others |= peers.normal_equations(given, y)
    bench.race(f"{shape(rows, columns)}, {form}", fitting(given, y), others, target)


@pytest.mark.parametrize(
    ("form", "rows", "columns"),
    [("pandas", 200, 33), ("Polars", 200, 33), ("Polars", 2, 120), ("Polars", 10, 600)],
)
def test_predict_small_table(bench, rng, form, rows, columns):
    X, y = problem(rng, 2000, columns)
    fit, given = gm.fit(FORMS[form](X), y), FORMS[form](X[:rows])
    b, a = fit.coef, fit.intercept
    others = {"`X @ b + a`": lambda: given.to_numpy() @ b + a}
    bench.race(f"predict, {shape(rows, columns)}, {form}", lambda: fit.predict(given), others, 1)


@pytest.mark.parametrize(("rows", "columns"), [(1, 120), (10, 600)])
def test_predict_few_integers(bench, rng, rows, columns):
    fit, X = gm.fit(*problem(rng, 2000, columns)), rng.integers(99, size=(rows, columns))
    b, a = fit.coef, fit.intercept
    others = {"`X @ b + a`": lambda: X @ b + a}
    bench.race(f"predict, {shape(rows, columns)}, int64", lambda: fit.predict(X), others, 1)


@pytest.mark.parametrize(("rows", "columns"), [(50_000, 120), (5000, 600)])
def test_wide_summary(bench, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    sm = peers.statsmodels
    bench.race(
        f"fit with HC1 and summary, {shape(rows, columns)}",
        lambda: str(gm.fit(X, y, cov="HC1").summary(X, y)),
        {
            "statsmodels": sm
            and (lambda: sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC1").summary())
        },
        2,
    )


@pytest.mark.parametrize(("rows", "columns"), [(5_000_000, 1), (1_000_000, 10), (200_000, 50)])
def test_exact_fit(bench, rng, rows, columns):
    X, y = problem(rng, rows, columns, noise=0)
    job = f"{shape(rows, columns)}, no noise"
    bench.race(job, fitting(X, y), peers.normal_equations(X, y), 2)


@pytest.mark.parametrize(
    ("rows", "columns", "targets"),
    [
        (100_000, 7, 33),
        (100_000, 7, 50),
        (50_000, 7, 120),
        (10_000, 7, 600),
        (3000, 7, 3000),
        (300, 7, 10_000),
        (20_000, 120, 120),
        (5000, 600, 600),
    ],
)
def test_many_targets(bench, rng, rows, columns, targets):
    X, y = rng.standard_normal((rows, columns)), rng.standard_normal((rows, targets))
    job = f"{shape(rows, columns)}, {targets:,} targets"
    bench.race(job, fitting(X, y), peers.normal_equations(X, y), 2 if columns < 100 else 1)
