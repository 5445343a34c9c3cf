"""`fit_rolling` and `fit_groups`, against dataframe libraries' own expressions."""

import numpy as np
import polars as pl
import pytest

import gramian as gm
from fitting import shape
from harness import optional, peak_extra_megabytes
from synthetic import problem

duckdb, pds = optional("duckdb"), optional("polars_ds")
MILLION = 1_000_000


def table(X, y, **more):
    """The data as a Polars frame, and the names of X's columns."""
    columns = {f"x{k}": np.ascontiguousarray(c) for k, c in enumerate(X.reshape(len(y), -1).T)}
    return pl.DataFrame({**columns, "y": y, **more}), list(columns)


def rolling_peers(X, y, window):
    frame, names = table(X, y)
    if len(names) == 1:
        slope = pl.rolling_cov("x0", "y", window_size=window) / pl.col("x0").rolling_var(window)
        return {"Polars rolling_cov / rolling_var (slope only)": lambda: frame.select(slope)}
    options = {"target": "y", "window_size": window, "add_bias": True}
    return {"polars-ds": pds and (lambda: frame.select(pds.rolling_lin_reg(*names, **options)))}


def group_peers(X, y, by):
    keys = by.to_dict() if isinstance(by, pl.DataFrame) else {"key": by}
    frame, names = table(X, y, **keys)
    if len(names) > 1:
        fit = pds and pds.lin_reg(*names, target="y", add_bias=True)
        return {"polars-ds": pds and (lambda: frame.group_by(*keys).agg(fit))}
    slope = pl.cov("x0", "y") / pl.col("x0").var()
    peers = {"Polars cov / var (slope only)": lambda: frame.group_by(*keys).agg(slope)}
    if not duckdb:
        return peers | {"DuckDB": None}
    database = duckdb.connect()
    database.from_arrow(frame.to_arrow()).create("data")
    query = f"select {', '.join(keys)}, regr_slope(y, x0) from data group by all"
    return peers | {"DuckDB regr_slope (slope only)": lambda: database.sql(query).fetchnumpy()}


@pytest.mark.parametrize(
    ("rows", "columns", "window", "target"),
    [
        (MILLION, 1, 252, 2),
        (MILLION, 5, 252, 8),
        (MILLION, 1, 10, 2),
        (3 * MILLION, 1, 50_000, 2),
        (300_000, 2, 60, 2),
        (50_000, 20, 500, 2),
        (10_000, 50, 500, 2),
        (8000, 120, 500, 1),
        (3000, 250, 1000, 1),
        (1000, 1, 30, 1),
    ],
)
def test_rolling(bench, rng, rows, columns, window, target):
    X, y = problem(rng, rows, columns)
    bench.race(
        f"rolling, {shape(rows, columns)}, window {window:,}",
        lambda: gm.fit_rolling(X, y, window),
        rolling_peers(X, y, window),
        target,
    )


@pytest.mark.parametrize(
    ("rows", "columns", "target"), [(50_000, 20, 2), (30_000, 33, 2), (8000, 120, 1)]
)
def test_rolling_correlated_columns(bench, rng, rows, columns, target):
    X, y = problem(rng, rows, columns, condition=100)
    bench.race(
        f"rolling, {shape(rows, columns)}, window 500, condition number 100",
        lambda: gm.fit_rolling(X, y, 500),
        rolling_peers(X, y, 500),
        target,
    )


@pytest.mark.parametrize("columns", [1, 5])
@pytest.mark.parametrize("window", [2520, 100_000, None])
def test_longer_windows(bench, rng, columns, window):
    X, y = problem(rng, MILLION, columns)
    bench.within(
        f"rolling, {shape(MILLION, columns)}, " + (f"window {window:,}" if window else "expanding"),
        lambda: gm.fit_rolling(X, y, window),
        lambda: gm.fit_rolling(X, y, 252),
        1.1,
        of="window 252",
    )


def test_rolling_exact_fits(bench, rng):
    X = rng.integers(0, 1000, (300_000, 3)).astype(float)
    y = X @ [1, 2, 0]
    bench.race(
        f"rolling, {shape(*X.shape)}, window 252, exact fits with statistics",
        lambda: gm.fit_rolling(X, y, 252, stats=True),
        rolling_peers(X, y, 252),
        2,
    )


KEYS = {
    "shuffled": lambda keys: keys,
    "sorted": np.sort,
    "date": lambda keys: keys.astype("datetime64[D]").astype("datetime64[ns]"),
    "scattered": lambda keys: np.random.default_rng(0).integers(2**62, size=keys.max() + 1)[keys],
    "string": lambda keys: "key " + pl.Series(keys).cast(pl.String),
    "long string": lambda keys: (
        "https://example.org/a/long/way/down/to/the/" + KEYS["string"](keys)
    ),
    "Python string": lambda keys: KEYS["string"](keys).to_numpy(),  # The peers get them converted.
    "skewed": lambda keys: np.random.default_rng(0).zipf(1.3, len(keys)).clip(max=keys.max()),
    "two-column": lambda keys: pl.DataFrame({"a": keys // 100, "b": keys % 100}),
}


@pytest.mark.parametrize(
    ("rows", "columns", "groups", "kind", "target"),
    [
        (MILLION, 1, 10_000, "shuffled", 2),
        (MILLION, 5, 10_000, "shuffled", 5),
        (MILLION, 1, 10_000, "sorted", 2),
        (MILLION, 1, 10_000, "string", 2),
        (4 * MILLION, 1, 5, "shuffled", 2),
        (4 * MILLION, 1, MILLION, "shuffled", 2),
        (300_000, 24, 500, "shuffled", 2),
        (300_000, 33, 100, "sorted", 2),
        (100_000, 120, 100, "shuffled", 1),
        (100_000, 120, 100, "sorted", 1),
        (MILLION, 1, 10_000, "date", 2),
        (MILLION, 1, 10_000, "scattered", 2),
        (MILLION, 1, 100_000, "scattered", 2),
        (MILLION, 1, 100_000, "string", 2),
        (MILLION, 1, 10_000, "long string", 2),
        (MILLION, 1, 10_000, "Python string", 2),
        (MILLION, 1, 100_000, "skewed", 2),
        (MILLION, 1, 10_000, "two-column", 2),
        (500_000, 7, 3, "sorted", 2),
        (500_000, 17, 3, "shuffled", 2),
        (30_000, 140, 3, "shuffled", 1),
        (1000, 1, 10, "shuffled", 1),
    ],
)
def test_groups(bench, rng, rows, columns, groups, kind, target):
    X, y = problem(rng, rows, columns)
    by = KEYS[kind](rng.integers(0, groups, rows))
    bench.race(
        f"groups, {shape(rows, columns)}, {groups:,} {kind} keys",
        lambda: gm.fit_groups(X, y, by),
        group_peers(X, y, by),
        target,
    )


@pytest.mark.parametrize(
    ("rows", "columns", "groups", "kind"),
    [(MILLION, 1, 10_000, "nearly exact fits"), (500_000, 7, 100, "nearly collinear columns")],
)
def test_groups_in_double_double(bench, rng, rows, columns, groups, kind):
    X, by = rng.normal(size=(rows, columns)), rng.integers(0, groups, rows)
    X[:, 1:] = X[:, :1] + 1e-3 * X[:, 1:]
    y = 1 + X.sum(axis=1) + rng.normal(0, 1e-6 if columns == 1 else 1, rows)
    bench.race(
        f"groups, {shape(rows, columns)}, {groups:,} shuffled keys, {kind}",
        lambda: gm.fit_groups(X, y, by),
        group_peers(X, y, by),
        2,
    )


@pytest.mark.parametrize(
    ("job", "statement", "result"),
    [
        ("1,000 groups", "gm.fit_groups(x, y, by)", 0),
        ("1,000 groups, strided keys", "gm.fit_groups(x, y, by[::-1])", 0),
        ("window 1e6, beyond the result", "gm.fit_rolling(x, y, 10**6)", 170),
    ],
)
def test_memory(bench, job, statement, result):
    setup = "x, y = np.random.rand(2, 10**7); by = np.random.randint(0, 1000, 10**7)"
    extra = peak_extra_megabytes(setup, statement) - result
    bench.limit(f"memory, 1e7 rows, {job}", extra, 32, "MB")
