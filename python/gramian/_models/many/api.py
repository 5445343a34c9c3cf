"""`fit_groups` and `fit_rolling`."""

import datetime
from dataclasses import replace
from types import EllipsisType
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray

from gramian._base.options import FileKeywords, check_threads
from gramian._base.types import Missing, WeightKind
from gramian._core import many
from gramian._data import Roles, Sample
from gramian._data.arrays import is_dask
from gramian._data.frames import table_parts
from gramian._data.keys import Keys, read_keys
from gramian._data.roles import Ways
from gramian._models.many.figures import Figures, ManyOptions, categories_of
from gramian._models.many.fits import Fits
from gramian._models.many.labels import Panel, from_index
from gramian._models.many.windows import Window, has_times, read_times
from gramian._models.posing import ArrayProblem, pose
from gramian._models.problem import Gathered, Problem, ReadOptions

Duration: TypeAlias = str | datetime.timedelta | np.timedelta64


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

    Each target gets the fit that it would get alone, so that without `by` this fits each on its own
    complete rows. A file or Dask is read a part at a time.

    A group without full rank is NaN, with `ok` false. As in `fit`, a formula and its data may
    stand for X and y, and the other keywords are the same. A group that lacks a level of one of
    the formula's categories is fitted without it, and has NaN for that level.

    Args:
        by: A key for each row, in any order: integers, strings, categories, dates or floats.
            Or a table of several such columns; or, with a formula, one or more names.
        min_rows: A group with fewer complete rows of positive weight is not fitted.
        stats: Whether to compute `bse` and `rsquared`.
    """
    options = ManyOptions.check(intercept, ridge, weight_kind, stats, min_rows)
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=check_threads(threads),
        progress=progress,
        file_keywords=file_keywords,
        every_level=options.ridge > 0,
        separate_targets=True,
    )
    problem = pose(Roles(X, y, weights, groups=_keys_in(X, y, data, by)), data, reading)
    fits = groups(problem, options, reading.threads)
    return replace(fits, _finds_keys=isinstance(by, str | list | tuple))


def fit_rolling(
    X: Any,
    y: Any = None,
    window: int | Duration | EllipsisType | None = ...,
    *,
    halflife: float | Duration | None = None,
    on: Any = None,
    by: Any = None,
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

    The results line up with the rows, and each target gets the fits that it would get alone.

    A window without full rank is NaN, with `ok` false. As in `fit`, a formula and its data may
    stand for X and y, and the other keywords are the same. A window that lacks a level of one of
    the formula's categories is fitted without it, and has NaN for that level.

    Args:
        window: Its length in rows; or a time, such as "60D" or a timedelta, for the rows that are
            younger than that; or None for all the rows so far.
        halflife: In place of a window, the rows or the time in which a row's weight halves.
        on: Each row's date or duration, or with a formula its column's name. By default, a pandas
            index of dates. Times may repeat, but within a group must not go back.
        by: Keys as for `fit_groups`. Windows then hold the rows of one group, wherever they lie.
        min_rows: Fit every window, a short one at the start too, that has so many complete rows
            of positive weight. By default a window of rows is fitted once it has its whole length.
        stats: Whether to compute `bse` and `rsquared`.
    """
    options = ManyOptions.check(intercept, ridge, weight_kind, stats, min_rows)
    rule = Window.check(window, halflife, min_rows)
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=check_threads(threads),
        progress=progress,
        file_keywords=file_keywords,
        every_level=options.ridge > 0,
        separate_targets=True,
    )
    by, on = _keys_in(X, y, data, by), from_index(_rows_in(X, y, data), on)
    problem = pose(Roles(X, y, weights, groups=by, on=on), data, reading)
    return _rolling(problem.gathered("fit_rolling"), rule, options, reading.threads)


def groups(problem: Problem, options: ManyOptions, threads: int) -> Fits:
    if not isinstance(problem, ArrayProblem) or any(map(is_dask, problem.given)):
        from gramian._models.many.merged import fit_in_parts

        if (fits := fit_in_parts(problem, options)) is not None:
            return fits
    whole = problem.gathered("fit_groups")
    sample, options = whole.sample, options._replace(intercept=whole.intercept)
    by = np.broadcast_to(np.int8(0), sample.x.rows) if whole.groups is None else whole.groups
    keys, categories = _keys(by, sample, threads), categories_of(sample)
    arrays = sample.collect(lambda s: many.groups(s.data, keys.coder, options, categories, threads))
    labels = () if whole.groups is None else (keys.distinct, keys.name)
    return Fits(Figures.of(arrays, "group"), whole.schema, whole.intercept, "group", *labels)


def _rows_in(X: Any, y: Any, data: Any) -> Any:
    if not isinstance(X, str):
        return X
    return y if data is None else data


def _keys_in(X: Any, y: Any, data: Any, by: Any) -> Any:
    """A table of keys joins a formula's data a column at a time."""
    by = from_index(_rows_in(X, y, data), by)
    if not isinstance(X, str) or not (parts := table_parts(by)):
        return by
    labels, column = parts
    ways = Ways({str(label): column(j) for j, label in enumerate(labels)})
    if not 0 < len(ways) == len(labels):
        raise ValueError(f"by needs columns with distinct names, but has {labels}")
    return ways


def _rolling(whole: Gathered, window: Window, options: ManyOptions, threads: int) -> Fits:
    sample, options = whole.sample, options._replace(intercept=whole.intercept)
    indexes = (c.index for c in (sample.x, sample.y, sample.weights) if c and c.index is not None)
    index, on = next(indexes, None), whole.times
    if on is None and window.in_time and has_times(index):
        on = index
    times = None if on is None else read_times(on, sample)
    rule, panel = window.in_ticks(times), _panel(whole, times, threads)
    codes, count = (panel.codes, panel.count_groups()) if panel else (None, 1)
    ticks, categories = None if times is None else times.view(np.int64), categories_of(sample)
    arrays = sample.collect(
        lambda s: many.rolling(s.data, rule, codes, count, ticks, options, categories, threads)
    )
    figures = Figures.of(arrays, "window", min(rule.rows, sample.x.rows))
    times = None if whole.times is None else times
    return Fits(figures, whole.schema, whole.intercept, "window", index, None, panel, times)


def _panel(whole: Gathered, times: NDArray[Any] | None, threads: int) -> Panel | None:
    """A row without a key or a time is in no window."""
    panel = None
    if whole.groups is not None:
        keys = _keys(whole.groups, whole.sample, threads)
        panel = Panel(keys.coder.codes(threads), keys.distinct, keys.name)
    if times is None or times.view(np.int64).min() > np.iinfo(np.int64).min:
        return panel
    timeless = np.isnat(times)
    if not whole.schema.drop:
        raise ValueError(
            f'on has a missing time at row {timeless.argmax()}; pass missing="drop" to leave such '
            "rows out"
        )
    panel = panel or Panel(np.zeros(len(times), np.int32), None, None)
    panel.codes[timeless] = -1
    return panel


def _keys(by: Any, sample: Sample, threads: int) -> Keys:
    keys = read_keys(by, "by", sample, threads)
    if keys.coder.count == 0:
        raise ValueError(f"no rows to fit: all {sample.x.rows} keys in by are missing")
    return keys
