"""Tells tables, series and arrays apart, and matches their columns to a model's."""

import datetime
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import objects
from gramian._errors import listing
from gramian._input.arrays import array_columns, plain_labels
from gramian._input.arrow import column_at
from gramian._input.columns import Columns, Labels, side_by_side
from gramian._input.frames import column_names, has_polars_numbers, library_of, view_of_numbers
from gramian._input.series import is_instance, series_columns

_SCALARS = (numbers.Number, np.generic, datetime.date, datetime.timedelta)
# Polars makes this many Python numbers sooner than one view of a column.
_FEW_ROWS = 6


def as_columns(
    source: Any, role: str, time_unit: str, expected: Labels | None = None, any_kinds: bool = False
) -> Columns:
    """View `source`, which messages call `role`.

    With `expected`, the result has those columns: taken by name where both sides have names,
    and else by position. Unless `any_kinds`, times must be where it has times.
    """
    if type(source) is np.ndarray and 0 < source.ndim < 3 and source.dtype.kind in "fiub":
        shape = source.shape
        columns = Columns(source, shape[0], plain_labels(shape[1:]))
    elif library := library_of(source.__class__):
        columns = _frame_columns(source, library, role, time_unit, expected)
    elif (keys := _field_names(source)) is not None:
        columns = _field_columns(source, keys, role, time_unit, expected)
    elif isinstance(source, np.ndarray | list | tuple):
        columns = array_columns(source, role, time_unit)
    else:
        columns = _named_series(source, role, time_unit, expected)
    if expected is not None and columns.labels is not expected:
        _check_width(columns, expected, role)
        if columns.labels.kinds != expected.kinds and not any_kinds:
            _check_kinds(columns, expected, role)
    return columns


def single_row(source: Any) -> Any:
    """A table of one row, if `source` is one value or maps names to single values; else None."""
    if isinstance(source, np.ndarray):
        return source[None] if source.ndim == 0 else None
    if library_of(source.__class__):
        return None
    if isinstance(source, _SCALARS):
        return [source]
    if isinstance(source, Mapping) and source:
        single = (*_SCALARS, str, type(None))
        if all(isinstance(value, single) for value in source.values()):
            return {name: [value] for name, value in source.items()}
    return None


def plain_numbers(source: Any, names: tuple[str, ...] | None) -> _core.View | NDArray[Any] | None:
    """The numbers of a list, or of a frame or a dict's one row that has just these columns.

    None for anything else.
    """
    if library := library_of(source.__class__):
        if names is not None and column_names(source, library) != names:
            return None
        if library == "polars" and source.height <= _FEW_ROWS:
            return objects.of_sequence(source.rows()) if has_polars_numbers(source) else None
        return view_of_numbers(source, library)
    if type(source) is dict:
        return objects.of_sequence([list(source.values())]) if tuple(source) == names else None
    return objects.of_sequence(source)


def table_parts(source: Any) -> tuple[list[Any], Callable[[int], Any]] | None:
    """A table's column labels, and a way to get a column by its position."""
    library = library_of(source.__class__)
    if library == "pandas":
        return source.columns.tolist(), lambda j: source._ixs(j, axis=1)  # A quicker `iloc`.
    if library == "polars":
        return source.columns, source.to_series
    if library == "pyarrow":
        return source.column_names, partial(column_at, source)
    keys = _field_names(source)
    return None if keys is None else (keys, lambda j: source[keys[j]])


def _field_names(source: Any) -> list[Any] | None:
    """Those of a mapping or a structured array."""
    if isinstance(source, np.ndarray):
        return list(source.dtype.names) if source.dtype.names and source.ndim == 1 else None
    return list(source) if isinstance(source, Mapping) else None


def _frame_columns(
    frame: Any, library: str, role: str, time_unit: str, expected: Labels | None
) -> Columns:
    names, positions = _matched(column_names(frame, library), expected, role)
    view = view_of_numbers(frame, library, None if isinstance(positions, range) else positions)
    if view is not None:
        rows = len(view) if isinstance(view, np.ndarray) else view.rows
        columns = Columns(view, rows, Labels(len(names), False, names))
    else:
        getter = {"pandas": "_get_column_array", "polars": "to_series"}.get(library)
        column = getattr(frame, getter) if getter else partial(column_at, frame)
        sources = list(map(column, positions))
        columns = _joined(frame, sources, library != "pandas", names, role, time_unit)
    if library == "pandas":
        columns.index = frame.index
    return columns


def _field_columns(
    source: Any, keys: list[Any], role: str, time_unit: str, expected: Labels | None
) -> Columns:
    names, positions = _matched(tuple(map(str, keys)), expected, role)
    sources = [source[keys[j]] for j in positions]
    columns = _joined(source, sources, False, names, role, time_unit)
    if indexes := [s.index for s in sources if is_instance(s, "pandas", "Series")]:
        columns.index = indexes[0]
        if not all(index.equals(columns.index) for index in indexes):
            raise ValueError(f"the indexes of the columns of {role} differ: align them first")
    return columns


def _joined(
    table: Any, sources: list[Any], arrow: bool, names: tuple[str, ...], role: str, time_unit: str
) -> Columns:
    if view := _core.View.join_numbers(sources, arrow):
        return Columns(view, view.rows, Labels(len(names), False, names))
    parts = [
        series_columns(values, f"column {name!r} of {role}", time_unit)
        for name, values in zip(names, sources, strict=True)
    ]
    rows = parts[0].rows if parts else len(table)
    for name, part in zip(names, parts, strict=True):
        if part.shape != (rows,):
            raise ValueError(f"column {name!r} of {role} has shape {part.shape}, not {(rows,)}")
    return side_by_side(parts, rows, names)


def _matched(
    names: tuple[str, ...], expected: Labels | None, role: str
) -> tuple[tuple[str, ...], Sequence[int]]:
    """The names of the columns to take, and their positions: a range for all of them."""
    if expected is None or expected.names is None or expected.names == names:
        return names, range(len(names))
    found = {name: j for j, name in enumerate(names)}
    if absent := [name for name in expected.names if name not in found]:
        raise ValueError(f"{role} lacks the columns {listing(absent)}; it has {listing(names)}")
    if len(found) < len(names) or len(set(expected.names)) < expected.width:
        raise ValueError(f"the columns of {role} cannot be matched by name: some share one")
    return expected.names, [found[name] for name in expected.names]


def _named_series(source: Any, role: str, time_unit: str, expected: Labels | None) -> Columns:
    columns = series_columns(source, role, time_unit)
    if is_instance(source, "pandas", "Series"):
        columns.index = source.index
    name = getattr(source, "name", None)
    if isinstance(name, str) and name and columns.labels.flat:
        columns.labels = Labels(1, True, (name,), columns.labels.kinds)
        _matched((name,), expected, role)
    return columns


def _check_width(columns: Columns, expected: Labels, role: str) -> None:
    if columns.labels.width != expected.width:
        hint = f"; one row has shape (1, {expected.width})" if columns.labels.flat else ""
        raise ValueError(
            f"{role} has shape {columns.shape}, but the model has {expected.width} "
            f"column{'s' * (expected.width != 1)}{hint}"
        )


def _check_kinds(columns: Columns, expected: Labels, role: str) -> None:
    """A column with every value missing, such as [None], is of any kind."""
    view = columns.view if isinstance(columns.view, _core.View) else _core.View(columns.view)
    for j, name in enumerate(expected.shown(role)):
        if columns.labels.kind(j) != expected.kind(j) and not view.is_blank(j):
            raise TypeError(
                f"column {name!r} of {role} holds {columns.labels.kind(j)}s, "
                f"but the model was given {expected.kind(j)}s there"
            )
