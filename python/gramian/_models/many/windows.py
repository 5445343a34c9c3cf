"""From `window=`, `halflife=` and `on=` to the rule and the times that the core takes."""

import datetime
import math
import numbers
import re
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._base.options import check_integer
from gramian._data import Sample
from gramian._data.keys import checked_column
from gramian._data.libraries import is_instance
from gramian._data.objects import unbox
from gramian._data.times import TIME_UNITS, attoseconds

_ALL_ROWS = 2**62
_SPELLINGS = {
    "week": "W w",
    "day": "D d",
    "hour": "h H hr",
    "minute": "min T",
    "second": "s S sec",
    "millisecond": "ms",
    "microsecond": "us",
    "nanosecond": "ns",
}
_UNITS = {
    spelling: TIME_UNITS[unit]
    for unit, short in _SPELLINGS.items()
    for spelling in (unit, f"{unit}s", *short.split())
}
_PART = re.compile(r"\s*(\d{1,30}(?:\.\d{1,30})?)\s*([A-Za-z]+)\s*")


class Window(NamedTuple):
    """Which rows count, and for how much. Times are in attoseconds."""

    rows: int = _ALL_ROWS
    least_length: int = 1
    span: int = 0
    halflife: float = math.inf
    in_time: bool = False

    @staticmethod
    def check(window: Any, halflife: Any, min_rows: int | None) -> "Window":
        """`window` is an ellipsis if it was not given."""
        if halflife is not None:
            if window is not ... and window is not None:
                raise TypeError("pass either window= or halflife=: a halflife keeps every row")
            return _decaying(halflife)
        if window is ...:
            raise TypeError(
                'fit_rolling needs window=, a number of rows, a time such as "60D" or None; '
                "or halflife="
            )
        if window is None:
            return Window()
        if (span := _duration("window", window)) is not None:
            return Window(span=span, in_time=True)
        rows = check_integer("window", window, 1)
        if min_rows is not None and min_rows > rows:
            raise ValueError(f"min_rows is {min_rows}, but the window has only {rows} rows")
        return Window(rows, rows if min_rows is None else 1)

    def in_ticks(self, times: NDArray[Any] | None) -> "Window":
        """Whole ticks are younger than a span just if they are fewer than its ceiling."""
        if not self.in_time:
            return self
        if times is None:
            raise TypeError("a window or halflife in time needs on=, or a pandas index of dates")
        tick = attoseconds(np.ones(1, times.dtype.str.replace("M8", "m8"))[0])
        span = min(-(-self.span // tick), 2**64 - 1)
        return self._replace(span=span, halflife=self.halflife / tick)


def _decaying(halflife: Any) -> Window:
    if (duration := _duration("halflife", halflife)) is not None:
        return Window(halflife=float(duration), in_time=True)
    if not isinstance(halflife, numbers.Real) or isinstance(halflife, bool):
        raise TypeError(
            f'halflife must be a number of rows or a time such as "60D", not {halflife!r}'
        )
    if not 0 < float(halflife) < math.inf:
        raise ValueError(f"halflife must be positive and finite, not {halflife!r}")
    return Window(halflife=float(halflife))


def _duration(name: str, value: Any) -> int | None:
    """In attoseconds. None if `value` is not of a kind that holds a time."""
    length = 0
    if isinstance(value, str):
        parts = _PART.findall(value)
        if not _PART.sub("", value) and all(unit in _UNITS for _, unit in parts):
            length = math.ceil(sum(Fraction(count) * _UNITS[unit] for count, unit in parts))
    elif is_instance(value, "pandas.tseries.offsets", "BaseOffset"):
        with suppress(ValueError):
            length = value.nanos * TIME_UNITS["nanosecond"]
    elif isinstance(value, datetime.timedelta | np.timedelta64):
        exact = value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
        if np.datetime_data(exact.dtype)[0] not in ("Y", "M", "generic"):
            length = attoseconds(exact)
    else:
        return None
    if length <= 0:
        raise ValueError(
            f'{name} must be a positive, fixed length of time such as "60D", "4W" or "90min", not '
            f"{value!r}. Months, years and business days vary: give a number of days or of rows"
        )
    return length


def read_times(on: Any, sample: Sample) -> NDArray[Any]:
    """A copy of the rows' dates or durations, as NumPy's. Those with a zone are in UTC."""
    column = checked_column(on, "on", sample)
    if is_instance(column, "pandas", "Series"):
        if is_instance(column.dtype, "pandas", "PeriodDtype"):
            column = column.dt.to_timestamp()
        elif is_instance(column.dtype, "pandas", "DatetimeTZDtype"):
            column = column.dt.tz_convert(None)
        elif is_instance(column.dtype, "pandas", "ArrowDtype"):
            column = column.array.__arrow_array__()
    is_list = isinstance(column, list | tuple)
    times = np.fromiter(column, object) if is_list else np.asarray(column)
    gaps = column.mask if isinstance(column, np.ma.MaskedArray) else None
    if times.dtype.kind == "O" and not isinstance(times[0], str):
        times, gaps = unbox(times, "on")
    if times.dtype.kind not in "mM":
        raise TypeError(
            f"on must hold dates or durations, not values such as {times[:1].tolist()[0]!r}: "
            "convert them first, with pandas.to_datetime for example"
        )
    in_months = np.datetime_data(times.dtype)[0] in "YM"
    times = times.astype(f"{times.dtype.kind}8[D]" if in_months else times.dtype.newbyteorder("="))
    if gaps is not None:
        times[gaps] = "NaT"
    return times


def has_times(index: Any) -> bool:
    return is_instance(index, "pandas", "PeriodIndex") or (
        index is not None and index.dtype.kind in "mM"
    )
