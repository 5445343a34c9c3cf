"""Turns text into times. A cell is a day, which a clock and an offset from UTC may follow."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian._types import Floats

from .chunk import RowError

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {x: k for k, name in enumerate(_MONTH_NAMES.split(), 1) for x in (name, name[:3])}
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*"
_EITHER_ORDER = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4})")
_DAYS = (
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]+)[ -](?P<year>\d{4})",
    r"(?P<month>[A-Za-z]+) (?P<day>\d\d?),? (?P<year>\d{4})",
)
_ZONE = r" ?(?:Z|([+-])([01]\d)(?::?([0-5]\d))?)| UTC|"
_TIME = (
    r"^(?P<day>[^:]*?)(?:[T ](?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:\.(?P<fraction>\d+))?)?(?P<half> [AaPp][Mm])?(?P<zone>.*))?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(\d+))?)?(.*))?")
# Wider than what parses: a date with a two-digit year is refused, not taken for a label.
DATE_LIKE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([T ]\d\d?:.*)?"
)


def needs_order(cell: str) -> bool:
    return _EITHER_ORDER.match(cell) is not None


def find_order(cells: list[str]) -> bool | None:
    """Whether the day comes first, if some cell shows it by a number past 12."""
    for match in filter(None, map(_EITHER_ORDER.match, cells)):
        if (int(match[1]) > 12) != (int(match[2]) > 12):
            return int(match[1]) > 12
    return None


def to_times(cells: pa.Array, name: str, dayfirst: bool | None) -> pa.Array:
    """Times in UTC; with the clock as written beside them, in a struct, if the two differ."""
    clock, offsets = _iso_times(cells) or _any_times(cells, name, dayfirst)
    if not offsets.any():
        return clock
    utc = pc.subtract(clock, pa.array(offsets.astype(np.int64), pa.duration("s")))
    return pa.StructArray.from_arrays([utc, clock], ["utc", "clock"], mask=clock.is_null())


def _iso_times(cells: pa.Array) -> tuple[pa.Array, Floats] | None:
    """If all are spelled as the first, and pyarrow knows that spelling. It is ten times as fast."""
    first = cells.drop_null()[:1].to_pylist()
    if not first or not (match := _ISO.fullmatch(first[0])):
        return None
    offsets = np.zeros(1)
    if length := len(match[2] or ""):
        offsets = _each(pc.utf8_slice_codeunits(cells, -length), _offset)
        cells = pc.utf8_slice_codeunits(cells, 0, -length)
    with suppress(pa.ArrowInvalid):
        if not np.isnan(offsets).any():
            return cells.cast(pa.timestamp("ns" if len(match[1] or "") > 6 else "us")), offsets
    return None


def _any_times(cells: pa.Array, name: str, dayfirst: bool | None) -> tuple[pa.Array, Floats]:
    parts = pc.extract_regex(cells, _TIME)
    day, hour, minute, second, fraction, half, zone = parts.flatten()
    hours, halves = _each(hour, _count), _each(half, lambda text: "p" in text.lower())
    hours = np.where(_each(half, len) > 0, hours % 12 + 12 * halves, hours)
    seconds = 86400 * _each(day, partial(_days, dayfirst=dayfirst)) + 3600 * hours
    seconds += 60 * _each(minute, _count) + _each(second, _count)
    offsets = _each(zone, _offset)
    unit, digits = ("ns", 9) if (_each(pc.binary_length(fraction), int) > 6).any() else ("us", 6)
    absent = np.asarray(parts.is_null())
    unread = absent | ~(np.abs(seconds) + np.abs(offsets) + 1 < 2**63 / 10**digits)
    if (unread := unread & np.asarray(cells.is_valid())).any():
        row = int(unread.argmax())
        raise RowError(row, _unreadable(name, cells[row].as_py(), dayfirst))
    padded = pc.utf8_slice_codeunits(pc.ascii_rpad(fraction.fill_null(""), digits, "0"), 0, digits)
    ticks = seconds.astype(np.int64) * 10**digits + np.asarray(padded.cast(pa.int64()))
    return pa.array(ticks, pa.timestamp(unit), mask=absent), offsets


def _unreadable(name: str, cell: str, dayfirst: bool | None) -> str:
    problem = f"column {name!r} holds dates, but {cell[:60]!r}"
    if dayfirst is None and needs_order(cell):
        return f"{problem} could have the day or the month first; pass dayfirst=True or False"
    advice = f"write it like 2024-01-31, or pass na={cell[:60]!r} if it means missing"
    return f"{problem} is not a date that can be read; {advice}"


def _each(parts: pa.Array, read: Callable[[str], float]) -> Floats:
    """The number that each part stands for, and 0 for a null. Parts repeat, so few are read."""
    coded = parts.dictionary_encode()
    numbers = np.array([*map(read, coded.dictionary.to_pylist()), 0], float)
    return numbers.take(np.asarray(coded.indices.fill_null(-1)))


def _count(text: str) -> int:
    return int(text or 0)


def _offset(text: str) -> float:
    """The seconds by which a zone is ahead of UTC, or NaN."""
    if not (match := re.fullmatch(_ZONE, text)):
        return np.nan
    return (3600 * _count(match[2]) + 60 * _count(match[3])) * (-1 if match[1] == "-" else 1)


@lru_cache(maxsize=1 << 14)
def _days(text: str, dayfirst: bool | None) -> float:
    """The days since 1970, or NaN."""
    if (match := _EITHER_ORDER.fullmatch(text)) and dayfirst is not None:
        day, month, year = match.group(1, 2, 3) if dayfirst else match.group(2, 1, 3)
    elif match := next(filter(None, (re.fullmatch(form, text) for form in _DAYS)), None):
        day, month, year = match.group("day", "month", "year")
    else:
        return np.nan
    try:
        found = date(int(year), _MONTHS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return np.nan
    return (found - date(1970, 1, 1)).days
