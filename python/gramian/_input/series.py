"""Single columns of pandas, Polars and Arrow, in place. None of those libraries is imported."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from gramian import _core
from gramian._input.arrays import array_columns, plain_labels
from gramian._input.columns import Columns
from gramian._input.objects import TEXT_HINT
from gramian._input.times import time_columns

_ARROW_TICKS = {"s": "s", "m": "ms", "u": "us", "n": "ns", "D": "D"}


def is_instance(source: Any, module: str, *names: str) -> bool:
    """Whether `source` is of one of a module's classes, without importing the module."""
    return is_subclass(source.__class__, module, *names)


@lru_cache(maxsize=1024)
def is_subclass(given: type, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return any(issubclass(given, getattr(loaded, name, ())) for name in names)


def series_columns(source: Any, what: str, time_unit: str) -> Columns:
    """The values of any one column, or of any array, without names."""
    if type(source) is np.ndarray:
        return array_columns(source, what, time_unit)
    held = source.__class__
    if is_subclass(held, "pandas.api.extensions", "ExtensionArray"):
        return _pandas_extension(source, what, time_unit)
    if is_subclass(held, "pandas", "Series", "Index"):
        if isinstance(source.dtype, np.dtype):
            return array_columns(source.values, what, time_unit)
        return _pandas_extension(source.array, what, time_unit)
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        return _arrow(source, what, time_unit)
    return array_columns(source, what, time_unit)


def _pandas_extension(array: Any, what: str, time_unit: str) -> Columns:
    if is_subclass(
        array.__class__, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"
    ):
        # pandas has no public way to these two that does not copy.
        return array_columns(array._data, what, time_unit, array._mask)
    if is_subclass(array.__class__, "pandas.arrays", "ArrowExtensionArray"):
        return _arrow(array.__arrow_array__(), what, time_unit)
    if is_instance(array, "pandas.arrays", "PeriodArray"):
        array = array.to_timestamp()
    if getattr(array, "tz", None) is not None:
        array = array.tz_convert(None)
    if array.dtype.name == "category":
        raise TypeError(f"{what} holds categories, not numbers; {TEXT_HINT}")
    return array_columns(array, what, time_unit)


def _arrow(source: Any, what: str, time_unit: str) -> Columns:
    view, code = _core.View.from_arrow(source)
    if view.width == 0:
        if code == "n" or code.startswith(("d:", "_pl")):  # All nulls, decimals, 128-bit integers.
            doubles = float if is_instance(source, "polars", "Series") else "float64"
            return _arrow(source.cast(doubles), what, time_unit)
        dtype = getattr(source, "dtype", None) or getattr(source, "type", code)
        if code in ("u", "U", "vu", "dictionary"):
            raise TypeError(f"{what} holds text or categories ({dtype}); {TEXT_HINT}")
        raise TypeError(f"{what} holds values of type {dtype}, not numbers or times")
    if code.startswith("t"):
        kind = "duration" if code[1] == "D" else "datetime"
        return time_columns(view, True, kind, _ARROW_TICKS[code[2]], time_unit)
    return Columns(view, view.rows, plain_labels(()))
