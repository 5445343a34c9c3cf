"""`gm.fit` on other layouts, dtypes, containers and kinds of data, against the quick peers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import peers
from fitting import fitting, shape, target
from harness import one_read
from synthetic import design, problem, response

NARROW, MEDIUM, WIDE = (5_000_000, 4), (2_000_000, 10), (500_000, 50)
LINE = (10_000_000, 1)


def named(X):
    return {f"x{k}": np.ascontiguousarray(column) for k, column in enumerate(X.T)}


FORMS = {
    "Fortran order": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "int32": lambda X: (1000 * X).astype(np.int32),
    "int64": lambda X: (1000 * X).astype(np.int64),
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "bool": lambda X: X > 0,
    "float16": lambda X: X.astype(np.float16),
    "Polars in chunks of 1,000": lambda X: pl.concat(
        pl.DataFrame(named(X)).iter_slices(1000), rechunk=False
    ),
    "pandas": lambda X: pd.DataFrame(named(X)),
    "Polars": lambda X: pl.DataFrame(named(X)),
}


@pytest.mark.parametrize(
    ("form", "size"),
    [
        *(("Fortran order", size) for size in [NARROW, WIDE]),
        *(("float32", size) for size in [LINE, NARROW, WIDE, (100_000, 200)]),
        ("int32", MEDIUM),
        ("int64", MEDIUM),
        ("bool", MEDIUM),
        ("float16", MEDIUM),
        ("every other row", MEDIUM),
        ("every other column", MEDIUM),
        ("Polars in chunks of 1,000", MEDIUM),
        *((library, size) for library in ["pandas", "Polars"] for size in [NARROW, WIDE]),
    ],
    ids=str,
)
def test_form(bench, rng, form, size):
    X, y = problem(rng, *size)
    given, job = FORMS[form](X), f"{shape(*size)}, {form}"
    if form == "float32":
        y32 = y.astype(np.float32)
        ours, others = fitting(given, y32), peers.normal_equations(given, y32)
        # Wide fits are bound by arithmetic, and summing in float32 buys its speed with digits.
        if size[1] >= 50:
            job, others = f"{job} (peers in float64)", peers.normal_equations(X, y)
    else:
        ours, others = fitting(given, y), peers.normal_equations(given, y)
    bench.race(job, ours, others, target(size[1]))


@pytest.mark.parametrize("size", [LINE, NARROW, MEDIUM, WIDE], ids=str)
def test_weights(bench, rng, size):
    X, y = problem(rng, *size)
    weights = rng.uniform(0.5, 2, len(y))
    job, ours = f"{shape(*size)}, weighted", fitting(X, y, weights=weights)
    others = peers.normal_equations(X, y, weights)
    bench.race(job, ours, others, target(size[1]), one_read(X, y, weights))
    bench.within(f"{shape(*size)}, cost of weights", ours, fitting(X, y), 1.3, of="unweighted")


def test_missing(bench, rng):
    X, y = problem(rng, *MEDIUM)
    X[rng.random(len(X)) < 0.01, 3] = np.nan
    job, ours = f"{shape(*MEDIUM)}, 1% of rows missing", fitting(X, y, missing="drop")
    bench.race(job, ours, peers.dropping_rows(X, y), target(10), one_read(X, y))


def test_several_targets(bench, rng):
    X = design(rng, *MEDIUM)
    Y = np.column_stack([response(rng, X) for _ in range(5)])
    job = f"{shape(*MEDIUM)}, 5 targets"
    bench.race(job, fitting(X, Y), peers.normal_equations(X, Y), target(15), one_read(X, Y))


def sorted_dummies(rng, rows, columns):
    return np.eye(columns + 1)[np.sort(rng.integers(0, columns + 1, rows)), 1:].copy()


def sorted_timestamps(rng, rows, columns):
    return np.column_stack([1.7e9 + np.arange(rows), design(rng, rows, columns - 1)])


def correlated(rng, rows, columns):
    return np.sqrt(0.9) * design(rng, rows, 1) + np.sqrt(0.1) * design(rng, rows, columns)


@pytest.mark.parametrize(
    ("label", "make", "unexplained"),
    [
        ("dummies in sorted order", sorted_dummies, 0.5),
        ("sorted timestamps", sorted_timestamps, 0.5),
        ("correlations of 0.9, R² of 0.9999", correlated, 1e-4),
    ],
    ids=["dummies", "timestamps", "correlated"],
)
def test_ordinary_data(bench, rng, label, make, unexplained):
    X = make(rng, *MEDIUM)
    y = response(rng, X, noise=0)
    y += y.std() * np.sqrt(unexplained / (1 - unexplained)) * rng.standard_normal(len(y))
    job = f"{shape(*MEDIUM)}, {label}"
    bench.race(job, fitting(X, y), peers.normal_equations(X, y), target(10), one_read(X, y))
