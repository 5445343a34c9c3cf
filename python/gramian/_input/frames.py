"""The columns of any table: a data frame, an Arrow table, a mapping or a structured array."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._input.arrow import column_at
from gramian._input.libraries import library_of as library_of


def table_parts(source: Any) -> tuple[list[Any], Callable[[int], Any]] | None:
    """A table's column labels, and a way to get a column by its position. None if it is no table."""
    library = library_of(source.__class__)
    if library == "pandas":
        labels = source.columns.tolist()
        if source.columns.is_unique and set(map(type, labels)) <= {str, int}:
            return labels, lambda j: source[labels[j]]  # It takes half as long as `iloc`.
        return labels, lambda j: source.iloc[:, j]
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


def held_matrix(frame: Any) -> NDArray[Any] | None:
    """The one array of numbers that holds a pandas frame, if there is such an array.

    pandas takes as long to hand out a column as the core takes to read 50,000 values. Its
    `to_numpy` copies unless there is one array, and two calls on no rows show which it does.
    """
    if frame.shape[1] < 2:
        return None
    no_rows = frame.iloc[:0]
    first, second = no_rows.to_numpy(), no_rows.to_numpy()
    is_view = first.base is not None and first.base is second.base
    return frame.to_numpy() if is_view and first.dtype.kind in "fiub" else None
