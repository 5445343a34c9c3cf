"""Single columns of pandas, Polars and Arrow, in place. None of those libraries is imported."""

import sys
from typing import Any

import numpy as np

from gramian import _core
from gramian._data import arrow
from gramian._data.arrays import array_columns, plain_labels
from gramian._data.columns import Columns
from gramian._data.libraries import is_instance
from gramian._data.objects import TEXT_HINT
from gramian._data.times import time_columns

_ARROW_TICKS = {"s": "s", "m": "ms", "u": "us", "n": "ns", "D": "D"}
_ARROW_LABELS = ("u", "U", "vu", "z", "Z", "vz", "dictionary")


def series_columns(source: Any, what: str, time_unit: str) -> Columns:
    """The values of any one column, or of any array, without names."""
    if type(source) is np.ndarray:
        return array_columns(source, what, time_unit)
    if is_instance(source, "pandas", "Series", "Index"):
        if isinstance(source.dtype, np.dtype):
            return array_columns(source.values, what, time_unit)
        return _pandas_extension(source.array, what, time_unit)
    if is_instance(source, "pandas.api.extensions", "ExtensionArray"):
        return _pandas_extension(source, what, time_unit)
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        return _arrow(source, what, time_unit)
    return array_columns(source, what, time_unit)


def _pandas_extension(array: Any, what: str, time_unit: str) -> Columns:
    if is_instance(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        return _pandas_masked(array, what, time_unit)
    if is_instance(array, "pandas.arrays", "ArrowExtensionArray"):
        return _arrow(array.__arrow_array__(), what, time_unit)
    if is_instance(array, "pandas.arrays", "PeriodArray"):
        array = array.to_timestamp()
    if getattr(array, "tz", None) is not None:
        array = array.tz_convert(None)
    if array.dtype.name == "category":
        raise TypeError(f"{what} holds categories, not numbers; {TEXT_HINT}")
    return array_columns(array, what, time_unit)


def _pandas_masked(array: Any, what: str, time_unit: str) -> Columns:
    """Every public way to the values and the mask makes a copy, so those come second."""
    values, mask = getattr(array, "_data", None), getattr(array, "_mask", None)
    if not (isinstance(values, np.ndarray) and isinstance(mask, np.ndarray)):
        values, mask = array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna()
    return array_columns(values, what, time_unit, mask)


def _arrow(source: Any, what: str, time_unit: str) -> Columns:
    view, code = _core.View.from_arrow(source)
    if view.width and code.startswith("t"):
        kind = "duration" if code[1] == "D" else "datetime"
        return time_columns(view, True, kind, _ARROW_TICKS[code[2]], time_unit)
    if view.width:
        return Columns(view, view.rows, plain_labels(()))
    dtype = getattr(source, "dtype", None) or getattr(source, "type", code)
    if code in _ARROW_LABELS:
        raise TypeError(f"{what} holds text or categories ({dtype}); {TEXT_HINT}")
    plain = as_common_numbers(arrow.decoded(source))
    if plain is source:
        raise TypeError(f"{what} holds values of type {dtype}, not numbers or times")
    return series_columns(plain, what, time_unit)


def bare(column: Any) -> Any:
    """A pandas Series of plain numbers as a NumPy view. Other columns are unchanged."""
    is_plain = is_instance(column, "pandas", "Series") and isinstance(column.dtype, np.dtype)
    return column.to_numpy() if is_plain and column.dtype.kind in "fiub" else column


def as_common_numbers(column: Any) -> Any:
    """Decimals, 128-bit integers and a column of nulls, as 64-bit numbers. Others are unchanged."""
    if is_instance(column, "polars", "Series"):
        if not is_instance(column.dtype, "polars", "Decimal", "Int128", "UInt128", "Null"):
            return column
        whole = column.cast(int, strict=False)
        exact = not getattr(column.dtype, "scale", 0) and whole.null_count() == column.null_count()
        return whole if exact else column.cast(float)
    if is_instance(column, "pyarrow", "ChunkedArray"):
        types = sys.modules["pyarrow"].types
        if types.is_decimal(column.type):
            return arrow.decimals_as_numbers(column)
        if types.is_null(column.type):
            return column.cast("float64")
    return column
