"""`fit_groups` and `fit_rolling`."""

from types import EllipsisType
from typing import Any, NamedTuple, Unpack

import numpy as np

from gramian._base.errors import ConditionWarning, warn
from gramian._base.options import (
    FileKeywords,
    check_flag,
    check_integer,
    check_ridge,
    check_threads,
    is_frequency,
)
from gramian._base.types import Missing, WeightKind
from gramian._core import many
from gramian._data import Roles, Sample, Schema
from gramian._data.keys import read_keys
from gramian._models.many.fits import Fits
from gramian._models.posing import pose
from gramian._models.problem import ReadOptions


class ManyOptions(NamedTuple):
    intercept: bool
    ridge: float
    frequency: bool
    stats: bool
    min_rows: int


def fit_groups(
    X: Any,
    y: Any = None,
    by: Any = None,
    *,
    data: Any = None,
    min_rows: int | None = None,
    stats: bool = True,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing | None = None,
    time_unit: str = "second",
    threads: int | None = None,
    progress: bool = False,
    **file_keywords: Unpack[FileKeywords],
) -> Fits:
    """Fit y on X within each group of rows that share a key.

    A group without full rank is NaN, with `ok` false. As in `fit`, a formula and its data may
    stand for X and y, and the other keywords are the same. A group that lacks a level of one of
    the formula's categories is fitted without it, and has NaN for that level.

    Args:
        by: A key for each row, in any order: integers, strings, categories, dates or floats.
            Or a table of several such columns; or, with a formula, one or more names.
        min_rows: A group with fewer complete rows of positive weight is not fitted.
        stats: Whether to compute `bse` and `rsquared`.
    """
    options = _options(intercept, ridge, weight_kind, stats, min_rows)
    if by is None:
        raise TypeError("fit_groups needs by=, a key for each row")
    limit = check_threads(threads)
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=limit,
        progress=progress,
        file_keywords=file_keywords,
    )
    schema, sample, by, intercept = pose(Roles(X, y, weights, groups=by), data, reading).gathered(
        "fit_groups"
    )
    return groups(schema, sample, by, options._replace(intercept=intercept), limit)


def fit_rolling(
    X: Any,
    y: Any = None,
    window: int | EllipsisType | None = ...,
    *,
    data: Any = None,
    min_rows: int | None = None,
    stats: bool = False,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing | None = None,
    time_unit: str = "second",
    threads: int | None = None,
    progress: bool = False,
    **file_keywords: Unpack[FileKeywords],
) -> Fits:
    """Fit y on X in the window that ends at each row, that row included.

    A window without full rank is NaN, with `ok` false. As in `fit`, a formula and its data may
    stand for X and y, and the other keywords are the same. A window that lacks a level of one of
    the formula's categories is fitted without it, and has NaN for that level.

    Args:
        window: Its length in rows, or None for all the rows so far.
        min_rows: Fit every window, a short one at the start too, that has so many complete rows
            of positive weight. By default the fits begin where the window has its whole length.
        stats: Whether to compute `bse` and `rsquared`.
    """
    options = _options(intercept, ridge, weight_kind, stats, min_rows)
    if window is ...:
        raise TypeError("fit_rolling needs window=, a number of rows or None")
    first = 0
    if window is not None:
        window = check_integer("window", window, 1)
        if options.min_rows > window:
            raise ValueError(f"min_rows is {min_rows}, but the window has only {window} rows")
        first = window - 1 if min_rows is None else 0
    limit = check_threads(threads)
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=limit,
        progress=progress,
        file_keywords=file_keywords,
    )
    schema, sample, _, intercept = pose(Roles(X, y, weights), data, reading).gathered("fit_rolling")
    return rolling(schema, sample, window, first, options._replace(intercept=intercept), limit)


def groups(schema: Schema, sample: Sample, by: Any, options: ManyOptions, threads: int) -> Fits:
    keys = read_keys(by, "by", sample, threads)
    if keys.coder.count == 0:
        raise ValueError(f"no rows to fit: all {sample.x.rows} keys in by are missing")
    categories = _categories(sample)
    arrays = sample.collect(lambda s: many.groups(s.data, keys.coder, options, categories, threads))
    return _present(arrays, schema, options, 0, keys.distinct, keys.name)


def rolling(
    schema: Schema,
    sample: Sample,
    window: int | None,
    first: int,
    options: ManyOptions,
    threads: int,
) -> Fits:
    """Windows that end before row `first` are not fitted."""
    length = window or sample.x.rows
    categories = _categories(sample)
    arrays = sample.collect(
        lambda s: many.rolling(s.data, length, first, options, categories, threads)
    )
    indexes = (c.index for c in (sample.x, sample.y, sample.weights) if c and c.index is not None)
    return _present(arrays, schema, options, length, next(indexes, None), None)


def _categories(sample: Sample) -> "many._Categories":
    """Only the sample of a formula knows which of its columns are dummies."""
    found = sample.dummy_levels() if hasattr(sample, "dummy_levels") else []
    return [(np.asarray(codes, np.int32), levels, relative) for codes, levels, relative in found]


def _options(
    intercept: bool, ridge: float, weight_kind: str, stats: bool, min_rows: int | None
) -> ManyOptions:
    return ManyOptions(
        check_flag("intercept", intercept),
        check_ridge(ridge),
        is_frequency(weight_kind),
        check_flag("stats", stats),
        1 if min_rows is None else check_integer("min_rows", min_rows, 1),
    )


def _present(
    arrays: "many._Arrays",
    schema: Schema,
    options: ManyOptions,
    window: int,
    keys: Any,
    key_name: Any,
) -> Fits:
    """`window` is 0 for groups."""
    params, bse, rsquared, counted, ok, ill_conditioned = arrays
    unit, nobs = "window" if window else "group", window if counted is None else counted
    if ill_conditioned:
        warn(
            f"in {ill_conditioned:,} of {len(ok):,} {unit}s the centred, scaled columns have a "
            "condition number above 1e9: they are nearly collinear, and the coefficients may have "
            "lost digits",
            ConditionWarning,
        )
    statistics = None if bse is None or rsquared is None else (bse, rsquared)
    return Fits(params, statistics, nobs, ok, schema, options.intercept, unit, keys, key_name)
