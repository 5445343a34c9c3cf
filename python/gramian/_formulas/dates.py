"""The fields of dates, as in `when.dt.month`. pandas takes longer over one than a small fit."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import formula as core
from gramian._data.libraries import is_instance

# By their numbers in the core.
FIELDS = {"year": 0, "quarter": 1, "month": 2, "day": 3, "hour": 4, "minute": 5, "second": 6}
FIELDS |= {"weekday": 7, "dayofweek": 7, "day_of_week": 7, "dayofyear": 8, "day_of_year": 8}
_PER_SECOND = {np.dtype(f"M8[{u}]"): 1000**k for k, u in enumerate(["s", "ms", "us", "ns"])}
_NOT_A_TIME = np.iinfo(np.int64).min


def as_dates(column: Any) -> NDArray[Any] | None:
    """None unless it holds dates, without a time zone."""
    if is_instance(column, "polars", "Series"):
        naive = type(dtype := column.dtype).__name__ == "Datetime" and dtype.time_zone is None
        column = column.to_numpy() if naive or type(dtype).__name__ == "Date" else None
    elif is_instance(column, "pandas", "Series") and isinstance(column.dtype, np.dtype):
        column = column.values
    elif is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        naive = bool(re.fullmatch(r"timestamp\[\w+\]|date.*", str(column.type)))
        column = np.asarray(column) if naive else None
    if type(column) is not np.ndarray:
        return None
    if column.dtype in _PER_SECOND:
        return column if column.flags.aligned else column.copy()
    return column.astype("M8[s]") if column.dtype == "M8[D]" else None


def field(dates: Any, name: str) -> Any:
    """In 64 bits, since products overflow pandas' 32; in floats if a date is missing."""
    if type(dates) is not np.ndarray or dates.dtype not in _PER_SECOND:
        if dates.isna().all():  # A column without a value does not show its type.
            return np.full(len(dates), np.nan)
        values = getattr(dates.dt, name)
        if is_instance(dates.dtype, "pandas", "PeriodDtype"):  # A missing period's fields are -1.
            return values.mask(dates.isna())
        return values.astype(np.int64) if getattr(values, "dtype", None) == np.int32 else values
    ticks = dates.view(np.int64)
    values = core.calendar(ticks, _PER_SECOND[dates.dtype], FIELDS[name])
    if np.count_nonzero(gaps := ticks == _NOT_A_TIME):
        return np.where(gaps, np.nan, values)
    return values
