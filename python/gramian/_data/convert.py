"""Tells tables, series and arrays apart, and matches their columns to a model's."""

import datetime
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import listing
from gramian._data.arrays import array_columns
from gramian._data.columns import Columns, Labels, check_aligned, side_by_side
from gramian._data.frames import columns_at, table_parts
from gramian._data.libraries import is_instance, library_of
from gramian._data.roles import Instrumented
from gramian._data.series import series_columns

_SCALARS = (numbers.Number, np.generic, datetime.date, datetime.timedelta)


def as_columns(
    source: Any, role: str, time_unit: str, expected: Labels | None = None, any_kinds: bool = False
) -> Columns:
    """View `source`, which messages call `role`.

    With `expected`, the result has those columns: taken by name where both sides have names,
    and else by position. Unless `any_kinds`, times must be where it has times.
    """
    if isinstance(source, Instrumented):
        columns = instrumented_columns(source, time_unit)[0]
    elif (table := table_parts(source)) is not None:
        columns = _table_columns(source, *table, role, time_unit, expected)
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
    if isinstance(source, _SCALARS):
        return [source]
    if isinstance(source, Mapping) and source:
        single = (*_SCALARS, str, type(None))
        if all(isinstance(value, single) for value in source.values()):
            return {name: [value] for name, value in source.items()}
    return None


def instrumented_columns(given: Instrumented, time_unit: str) -> tuple[Columns, tuple[int, int]]:
    """All of them, and how many are endogenous and how many are instruments."""
    roles = zip(("X", "endog", "instruments"), given, strict=True)
    parts = {role: as_columns(x, role, time_unit) for role, x in roles if x is not None}
    for (role, part), (other_role, other) in combinations(parts.items(), 2):
        check_aligned(role, part, other_role, other)
    endog = parts["endog"]
    if endog.labels.width == 0:
        raise ValueError(f"endog has no columns: its shape is {endog.shape}")
    names = tuple(name for role, x in parts.items() for name in x.labels.shown(role))
    kinds = tuple(x.labels.kind(j) for x in parts.values() for j in range(x.labels.width))
    labels = Labels(len(names), False, names, None if set(kinds) == {"number"} else kinds)
    index = next((x.index for x in parts.values() if x.index is not None), None)
    columns = Columns(_core.View.join([x.view for x in parts.values()]), endog.rows, labels, index)
    return columns, (endog.labels.width, parts["instruments"].labels.width)


def _table_columns(
    table: Any,
    labels: list[Any],
    column: Callable[[int], Any],
    role: str,
    time_unit: str,
    expected: Labels | None,
) -> Columns:
    names, positions = _matched(tuple(map(str, labels)), expected, role)
    sources = columns_at(table, column, positions)
    index = table.index if library_of(table.__class__) == "pandas" else _shared_index(sources, role)
    if isinstance(sources, np.ndarray):
        return Columns(sources.T, len(table), Labels(len(names), False, names), index)
    parts = [
        series_columns(values, f"column {name!r} of {role}", time_unit)
        for name, values in zip(names, sources, strict=True)
    ]
    rows = parts[0].rows if parts else len(table)
    for name, part in zip(names, parts, strict=True):
        if part.rows != rows or not part.labels.flat:
            raise ValueError(f"column {name!r} of {role} has shape {part.shape}, not {(rows,)}")
    columns = side_by_side(parts, rows, names)
    columns.index = index
    return columns


def _shared_index(sources: Iterable[Any], role: str) -> Any:
    """That of the pandas Series among these columns, if there are any."""
    indexes = [source.index for source in sources if is_instance(source, "pandas", "Series")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError(f"the indexes of the columns of {role} differ: align them first")
    return indexes[0] if indexes else None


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
