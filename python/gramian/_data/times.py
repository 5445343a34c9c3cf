"""Times are read as integer ticks, and measured in the caller's `time_unit`."""

import math

import numpy as np

from gramian import _core
from gramian._data.columns import Columns, Labels

_SECOND = 10**18
_DAY = 86400 * _SECOND
_YEAR = 31556952 * _SECOND  # The mean Gregorian year, as in NumPy.

# Lengths in attoseconds.
TIME_UNITS = {
    "nanosecond": 10**9,
    "microsecond": 10**12,
    "millisecond": 10**15,
    "second": _SECOND,
    "minute": 60 * _SECOND,
    "hour": 3600 * _SECOND,
    "day": _DAY,
    "week": 7 * _DAY,
    "year": _YEAR,
}
_TICKS = dict(
    zip(("ns", "us", "ms", "s", "m", "h", "D", "W", "Y"), TIME_UNITS.values(), strict=True)
)
_TICKS |= {"as": 1, "fs": 10**3, "ps": 10**6, "M": _YEAR // 12, "generic": _SECOND}


def time_columns(
    view: _core.View, flat: bool, kind: str, tick: str, time_unit: str, count: int = 1
) -> Columns:
    """Columns of ticks that each last `count` of NumPy's unit `tick`."""
    length, unit = count * _TICKS[tick], TIME_UNITS[time_unit]
    common = math.gcd(length, unit)
    labels = Labels(view.width, flat, None, (kind,) * view.width)
    return Columns(view.scaled(length // common, unit // common), view.rows, labels)


def attoseconds(duration: np.timedelta64) -> int:
    tick, count = np.datetime_data(duration.dtype)
    return int(duration.astype(np.int64)) * count * _TICKS[tick]
