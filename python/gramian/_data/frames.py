"""The columns of any table: a data frame, an Arrow table, a mapping or a structured array."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._data.arrow import column_at
from gramian._data.libraries import library_of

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


def pandas_numbers(frame: Any, positions: Sequence[int]) -> _core.View | NDArray[Any] | None:
    """The columns at these positions, if the frame holds only plain numbers and gives them at once.

    pandas takes as long to hand out one column as the core takes to read 50,000 values.
    """
    if len(positions) < 2:
        return None
    if _is_one_array(frame):
        matrix = frame.to_numpy()
        if positions == range(matrix.shape[1]):
            return matrix  # type: ignore[no-any-return]
        return _core.View.join([matrix[:, j] for j in positions])
    if frame.size > _MOST_COPIED:
        return None
    dtypes = frame.dtypes.tolist()
    if not all(isinstance(dtype, np.dtype) and np.can_cast(dtype, float) for dtype in set(dtypes)):
        return None
    matrix = frame.to_numpy(float)
    if (abs(matrix) >= 2.0**53).any():  # Integers may have been rounded.
        return None
    # The core judges rank by the rounding of each column's own type.
    return _core.View.join([matrix[:, j].astype(dtypes[j], copy=False) for j in positions])


def _is_one_array(frame: Any) -> bool:
    """`to_numpy` copies unless one array holds the frame. Two calls on no rows show which."""
    no_rows = frame.iloc[:0]
    first, second = no_rows.to_numpy(), no_rows.to_numpy()
    return first.dtype.kind in "fiub" and first.base is not None and first.base is second.base
