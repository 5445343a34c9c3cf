"""The columns of any table: a data frame, an Arrow table, a mapping or a structured array."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._data.arrow import column_at
from gramian._data.libraries import library_of
from gramian._data.series import bare

_MANY_COLUMNS = 16
_MOST_COPIED = 1 << 17  # Values: a megabyte.


def table_parts(source: Any) -> tuple[list[Any], Callable[[int], Any]] | None:
    """A table's column labels, and a way to get a column by its position; or None."""
    library = library_of(source.__class__)
    if library == "pandas":
        labels = source.columns.tolist()
        return labels, partial(_pandas_column, source, labels)
    if library == "polars":
        return source.columns, source.to_series
    if library == "pyarrow":
        return source.column_names, partial(column_at, source)
    if isinstance(source, Mapping):
        keys = list(source)
    elif isinstance(source, np.ndarray) and source.dtype.names and source.ndim == 1:
        keys = list(source.dtype.names)
    else:
        return None
    return keys, lambda j: source[keys[j]]


def _pandas_column(frame: Any, labels: list[Any], position: int) -> Any:
    if type(labels[position]) is str and frame.columns.is_unique:
        return frame[labels[position]]  # It takes half as long as `iloc`.
    return frame.iloc[:, position]


def columns_at(
    table: Any, column: Callable[[int], Any], positions: Sequence[int]
) -> Sequence[Any] | NDArray[Any]:
    """Several columns, of which `column` gets one. pandas' plain numbers come as NumPy's.

    pandas takes as long to hand out one column as the core takes to read 50,000 values. So where
    most of a frame is wanted it is asked for a matrix, and the result may be that, transposed.
    """
    if library_of(table.__class__) != "pandas":
        return list(map(column, positions))
    if len(positions) < max(2, len(table.columns) / 2):
        return [bare(column(j)) for j in positions]
    if is_small := len(table) * len(table.columns) <= _MOST_COPIED:
        dtypes = table.dtypes.tolist()
        is_matrix = len(set(dtypes)) == 1 and _is_plain(dtypes[0])
    else:
        is_matrix = _is_one_array(table)
    if is_matrix:
        rows = table.to_numpy().T
        return rows if positions == range(len(rows)) else [rows[j] for j in positions]
    if len(positions) < _MANY_COLUMNS:
        return [bare(column(j)) for j in positions]
    copies = _copied_numbers(table, dtypes) if is_small else {}
    numbered = table.copy(deep=False)
    numbered.columns = range(len(table.columns))  # Looking up a name takes a third of the time.
    return [copies[j] if j in copies else bare(numbered[j]) for j in positions]


def _copied_numbers(frame: Any, dtypes: list[Any]) -> dict[int, NDArray[Any]]:
    """The columns of plain numbers, by their positions; none if a double would round one."""
    plain = set(filter(_is_plain, set(dtypes)))
    taken = [j for j, dtype in enumerate(dtypes) if dtype in plain]
    rows = (frame if len(taken) == len(dtypes) else frame.take(taken, axis=1)).to_numpy(float).T
    if (abs(rows) >= 2.0**53).any():
        return {}
    # The core judges rank by the rounding of each column's own type.
    return {j: row.astype(dtypes[j], copy=False) for j, row in zip(taken, rows, strict=True)}


def _is_one_array(frame: Any) -> bool:
    """Else `to_numpy` copies. Of an array of no rows, only a view has values behind it."""
    no_rows = frame.iloc[:0].to_numpy()
    return no_rows.dtype.kind in "fiub" and getattr(no_rows.base, "size", 0) > 0


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8
