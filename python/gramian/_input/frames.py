"""Whole pandas, Polars and Arrow tables of numbers, without a step for each column.

Each public way to a column makes a Series, which takes longer than a small fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._input.libraries import is_instance
from gramian._input.libraries import library_of as library_of

# By the id of an immutable sequence of labels, which is kept alive beside its names.
_recent_names: dict[int, tuple[object, tuple[str, ...]]] = {}
# Asked to convert a column of another type, such as Int128 or Date, Polars may panic.
_POLARS_NUMBERS = {"bool", "f32", "f64"} | {f"{kind}{n}" for kind in "iu" for n in (8, 16, 32, 64)}


def column_names(table: Any, library: str) -> tuple[str, ...]:
    if library == "pandas":
        return index_names(table.columns)
    return tuple(table.columns if library == "polars" else table.column_names)


def index_names(index: Any) -> tuple[str, ...]:
    """A pandas index's labels as text."""
    # An index can be written to through its values, but that replaces an Arrow array.
    fields = vars(index)  # A MultiIndex has neither of these.
    held: Any = fields.get("_range") or getattr(fields.get("_data"), "_pa_array", None)
    if recent := _recent_names.get(id(held)):
        return recent[1]
    strings = held is not None and is_instance(index.array, "pandas.arrays", "ArrowStringArray")
    names = tuple(held.to_pylist() if strings and not held.null_count else map(str, index.tolist()))
    if held is not None and len(names) <= _core.MAX_COLUMNS:
        if len(_recent_names) >= 8:
            _recent_names.clear()
        _recent_names[id(held)] = held, names
    return names


def view_of_numbers(
    table: Any, library: str, positions: Sequence[int] | None = None
) -> _core.View | NDArray[Any] | None:
    """The columns at `positions`, or all. None if they have to be taken one by one."""
    if library == "polars":
        return _polars_view(table, positions) if has_polars_numbers(table, positions) else None
    if library == "pyarrow":
        return _core.View.from_arrow_table(table) if positions is None else None
    manager = table._mgr
    blocks = manager.blocks
    if positions is None and len(blocks) == 1:  # Its rows are then the columns, in order.
        values = blocks[0].values
        return values.T if type(values) is np.ndarray and values.dtype.kind in "fiub" else None
    numbers, places = manager.blknos, manager.blklocs
    if positions is not None:
        numbers, places = numbers[positions], places[positions]
    return _core.View.from_blocks([block.values for block in blocks], numbers, places)


def has_polars_numbers(frame: Any, positions: Sequence[int] | None = None) -> bool:
    """Whether the columns at `positions`, or all, are known to hold plain numbers."""
    try:
        types = frame._df.dtype_strings()
    except AttributeError:  # It is not public.
        return False
    return _POLARS_NUMBERS.issuperset(types if positions is None else [types[j] for j in positions])


def _polars_view(frame: Any, positions: Sequence[int] | None) -> _core.View | None:
    """Whenever Polars copies a frame, it uses a pool of threads that hangs after a fork."""
    try:
        columns = frame._df.get_columns()
        if positions is not None:
            columns = [columns[j] for j in positions]
        series = type(columns[0])
        nulls, chunks, view_of = series.null_count, series.n_chunks, series.to_numpy_view
    except (AttributeError, IndexError):  # None of those names is public.
        return None
    if not any(map(nulls, columns)) and (
        view := _core.View.join_numbers(list(map(view_of, columns)), False)
    ):
        return view
    # An export takes nulls and booleans too, but copies chunks that do not line up.
    whole = positions is None and max(map(chunks, columns)) == 1
    return _core.View.from_arrow_table(frame) if whole else None
