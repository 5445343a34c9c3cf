"""`fit` and `polyfit`."""

import operator
import sys
from functools import partial
from typing import Any, Unpack

from gramian import _core
from gramian._covariance import CovType, sandwich
from gramian._fit import Fit, present, solve
from gramian._fit_options import FitOptions
from gramian._input import Sample, Schema, Source
from gramian._input.arrays import is_dask
from gramian._input.roles import Roles
from gramian._input.schema import plain_schema
from gramian._options import (
    MAX_DEGREE,
    FileKeywords,
    check_flag,
    check_integer,
    check_ridge,
    check_threads,
    is_frequency,
    second_argument,
)
from gramian._sparse import SparseRows, is_sparse
from gramian._types import Missing, WeightKind


def fit(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    cov: CovType = "classical",
    cluster: Any = None,
    lags: int | None = None,
    missing: Missing | None = None,
    time_unit: str = "second",
    threads: int | None = None,
    progress: bool = False,
    **file_keywords: Unpack[FileKeywords],
) -> Fit:
    """Fit y on the columns of X by least squares, in one pass and without a copy.

    X has shape (n,) or (n, p), and y has shape (n,) or (n, k). Either may be an array, a list,
    or a pandas, Polars or Arrow table or column, or a Dask collection. X may be a SciPy sparse
    matrix.

    Or pass a formula and its data, as in `fit("y ~ x + C(city)", data)`. The data may be a
    table, a Dask data frame, or the path of a CSV or Parquet file; `weights` and `cluster` may
    then name columns.

    Args:
        weights: One for each row, at least 0. A row of weight 0 is absent.
        weight_kind: "precision" if a weight is 1/variance; "frequency" if it counts rows.
        intercept: Whether to add a constant term.
        ridge: Adds `ridge * |coef|²` to the sum of squares.
        cov: The covariance behind standard errors, tests and intervals: "classical", "HC0" to
            "HC3", "cluster" or "HAC" (Newey-West). All but the first take a second pass.
        cluster: For `cov="cluster"`, a key for each row.
        lags: For `cov="HAC"`, how many rows apart errors may be correlated.
        missing: "raise" or "drop", for rows with a NaN, NaT, null or masked value. By default
            a formula drops them, and arrays raise.
        time_unit: What one unit of a date or duration column is, from "nanosecond" to "year".
        threads: The most threads to use. The result's bits do not depend on it.
        progress: Whether long work on a table, a file or Dask shows a bar on a terminal.
        file_keywords: `sep`, `decimal`, `encoding`, `na`, `header` and `dayfirst`, for text files.
    """
    classical = cov == "classical" and cluster is None and lags is None
    bare = classical and weights is None and missing is None and data is None and not file_keywords
    # The general way in takes a third of a small fit's time, so plain arrays skip it.
    if bare and time_unit == "second" and (schema := plain_schema(X, y)):
        return _fit_views(schema, X, y, None, intercept, ridge, weight_kind, threads)
    y = second_argument(X, y, data, file_keywords)
    if isinstance(X, str):
        from gramian._formula import Problem

        options = FitOptions.check(intercept, ridge, weight_kind, threads, cov, cluster, lags)
        reading = options.intercept, missing, time_unit, progress, file_keywords
        return Problem.pose(X, y, weights, cluster, *reading).fit(options)[0]
    missing = "raise" if missing is None else missing
    if "dask" in sys.modules and any(map(is_dask, given := Roles(X, y, weights, cluster))):
        options = FitOptions.check(intercept, ridge, weight_kind, threads, cov, cluster, lags)
        return fit_source(*Schema.read_distributed(given, missing, time_unit, progress), options)
    if is_sparse(X):
        options = FitOptions.check(intercept, ridge, weight_kind, threads, cov, cluster, lags)
        return fit_source(*SparseRows.read(X, y, weights, missing, time_unit, cluster), options)
    schema, sample = Schema.read(X, y, weights, missing, time_unit)
    check_size(schema, sample)
    if not classical:
        options = FitOptions.check(intercept, ridge, weight_kind, threads, cov, cluster, lags)
        if cluster is not None:
            sample.set_clusters(cluster, options.threads)
        return fit_source(schema, sample, options)
    views = sample.x.view, sample.y and sample.y.view, sample.weights and sample.weights.view
    return _fit_views(schema, *views, intercept, ridge, weight_kind, threads)


def _fit_views(
    schema: Schema,
    x: Any,
    y: Any,
    weights: Any,
    intercept: bool,
    ridge: float,
    weight_kind: str,
    threads: int | None,
) -> Fit:
    try:
        solution = _core.fit(
            x,
            y,
            weights,
            schema.drop,
            check_flag("intercept", intercept),
            check_ridge(ridge),
            is_frequency(weight_kind),
            check_threads(threads),
        )
    except _core.BadValue as fault:
        raise schema.explain(fault) from None
    return present(solution, schema)


def polyfit(
    x: Any,
    y: Any,
    degree: int,
    *,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    cov: CovType = "classical",
    cluster: Any = None,
    lags: int | None = None,
    missing: Missing = "raise",
    time_unit: str = "second",
    threads: int | None = None,
) -> Fit:
    """Fit a polynomial in x. `params` go from the constant upward, and `predict` takes x.

    The keywords are those of `fit`.
    """
    options = FitOptions.check(intercept, ridge, weight_kind, threads, cov, cluster, lags)
    schema, sample = Schema.read(x, y, weights, missing, time_unit)
    check_size(schema, sample)
    if cluster is not None:
        sample.set_clusters(cluster, options.threads)
    use_powers(schema, sample, degree, options.threads)
    return fit_source(schema, sample, options)


def fit_source(schema: Schema, source: Source, options: FitOptions) -> Fit:
    """The fit of any source. For `cov="cluster"`, its samples must have had `set_clusters`."""
    if isinstance(source, SparseRows):
        moments = source.moments(options.threads)
    else:
        moments = source.reduce(partial(_moments, options.threads), operator.add)
    plain = solve(
        moments, schema, options.intercept, options.ridge, options.frequency, None, options.threads
    )
    if options.cov is None:
        return plain
    solution = plain._solution
    return Fit(solution, schema, sandwich(solution, schema, source, options.cov, options.threads))


def _moments(threads: int, sample: Sample) -> _core.Moments:
    return _core.Moments(sample.data, threads)


def use_powers(schema: Schema, sample: Sample, degree: int, threads: int) -> None:
    """Make the terms of a schema and its first sample the powers of their one predictor."""
    degree = check_integer("degree", degree, 1, MAX_DEGREE)
    if schema.x.width != 1:
        raise ValueError(f"a polynomial takes one column, but x has shape {sample.x.shape}")
    schema.basis = sample.basis = sample.collect(lambda s: s.data.choose_basis(degree, threads))


def check_size(schema: Schema, sample: Sample) -> None:
    if sample.x.rows == 0:
        raise ValueError(f"no rows to fit: X has shape {sample.x.shape}")
    schema.check_width(sample.x.rows)
