"""`fit` and `polyfit`."""

from collections.abc import Iterator
from typing import Any, Never, Unpack

from gramian._base.options import MAX_DEGREE, FileKeywords, check_integer, refuse_keywords
from gramian._base.penalty import Penalty
from gramian._base.types import Missing, WeightKind
from gramian._data import Roles
from gramian._inference.covariance import CovType
from gramian._models.fit import Fit
from gramian._models.fit_options import FitOptions
from gramian._models.posing import pose, sum_moments
from gramian._models.problem import ReadOptions, Summed
from gramian._models.small_fits import fit_plain_arrays


def fit(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    absorb: Any = None,
    endog: Any = None,
    instruments: Any = None,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    standardize: bool = False,
    cov: CovType | None = None,
    cluster: Any = None,
    lags: int | None = None,
    panel: Any = None,
    time: Any = None,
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
    table, a stream of tables, or the path of a file or folder; `weights`, `cluster`, `panel` and
    `time` may then name columns.

    Args:
        absorb: Fixed effects: a key for each row, or a table or a list of such columns. A formula
            lists them after a bar, as in "y ~ x | firm + year". The result is an `AbsorbedFit`.
        endog: Further terms, after those of X, that are fitted by two-stage least squares.
        instruments: Their instruments, beside X. A formula has both, as in `y ~ x | price ~ cost`.
        weights: One for each row, at least 0. A row of weight 0 is absent.
        weight_kind: "precision" if a weight is 1/variance; "frequency" if it counts rows.
        intercept: Whether to add a constant term.
        ridge: Adds `ridge * |coef|²` to the sum of squares.
        lasso: Adds `lasso` times the sum of the coefficients' sizes, which sets some to 0.
        positive: Keeps every coefficient but the intercept at 0 or above.
        standardize: Penalises each coefficient times its column's standard deviation.
        cov: The covariance behind standard errors, tests and intervals: "classical", "HC0" to
            "HC3", "cluster", "CR3" (the cluster jackknife), "HAC" (Newey-West) or "DK"
            (Driscoll-Kraay). All but the first take a second pass. By default it is "cluster"
            if `cluster` is given, and else "classical".
        cluster: A key for each row; or a table or a list of up to four columns of keys.
        lags: For `cov="HAC"` or `"DK"`, how many rows or periods apart errors may be correlated.
        panel: For `cov="HAC"`, each row's unit. Errors of different units are independent.
        time: For `cov="DK"`, or `"HAC"` of rows in any order, each row's number or date.
        missing: "raise" or "drop", for rows with a NaN, NaT, null or masked value. By default
            a formula drops them, and arrays raise.
        time_unit: What one unit of a date or duration column is, from "nanosecond" to "year".
        threads: The most threads to use. The result's bits do not depend on it.
        progress: Whether long work on a table, a file or Dask shows a bar on a terminal.
        file_keywords: `where`, a condition on a formula's rows, as in `"status == 'ok'"`; and for
            files `sep`, `decimal`, `encoding`, `na`, `header`, `dayfirst`, `nrows` and `sheet`.
    """
    penalty = Penalty.check(ridge, lasso, positive, standardize)
    options = FitOptions.check(
        intercept, penalty, weight_kind, threads, cov, cluster, lags, panel, time
    )
    by_default = missing is None and time_unit == "second" and data is None and not file_keywords
    by_default &= absorb is None and endog is None and instruments is None
    if by_default and options.cov is None and (small := fit_plain_arrays(X, y, weights, options)):
        return small
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=options.threads,
        progress=progress,
        second_pass=_second_pass(X, y if data is None else data, options),
        file_keywords=file_keywords,
        every_level=penalty.applies,
        absorbs=True,
    )
    given = Roles(X, y, weights, cluster, None, panel, time, endog, instruments, absorb)
    problem = pose(given, data, reading)
    if problem.has_effects:
        from gramian._models.absorbed.fitting import fit_absorbed

        return fit_absorbed(problem, options)
    return problem.summed(options.cov).fit(options)


def _second_pass(X: Any, data: Any, options: FitOptions) -> str | None:
    if options.cov:
        return f"the {options.cov.kind} covariance"
    if not (isinstance(X, str) and isinstance(data, Iterator)):
        return None
    from gramian._formulas.learning import needs_second_pass

    return needs_second_pass(X)


def polyfit(
    x: Any,
    y: Any,
    degree: int,
    *,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    cov: CovType | None = None,
    cluster: Any = None,
    lags: int | None = None,
    panel: Any = None,
    time: Any = None,
    missing: Missing = "raise",
    time_unit: str = "second",
    threads: int | None = None,
    **unknown: Never,
) -> Fit:
    """Fit a polynomial in x. `params` go from the constant upward, and `predict` takes x.

    The keywords are those of `fit`.
    """
    refuse_keywords(unknown)
    penalty = Penalty.check(ridge)
    options = FitOptions.check(
        intercept, penalty, weight_kind, threads, cov, cluster, lags, panel, time
    )
    degree = check_integer("degree", degree, 1, MAX_DEGREE)
    if isinstance(x, str):
        raise TypeError("polyfit takes x and y, not a formula: use fit, with poly(x, degree)")
    reading = ReadOptions(
        intercept=intercept, missing=missing, time_unit=time_unit, threads=options.threads
    )
    whole = pose(Roles(x, y, weights, cluster, panel=panel, time=time), None, reading).gathered(
        "polyfit"
    )
    schema, sample = whole.schema, whole.sample
    if schema.x.width != 1:
        raise ValueError(f"a polynomial takes one column, but x has shape {sample.x.shape}")
    basis = sample.collect(lambda rows: rows.data.choose_basis(degree, options.threads))
    schema.basis = sample.basis = basis
    moments = sum_moments(sample, options.threads)
    return Summed(schema, moments, whole.intercept, sample).fit(options)
