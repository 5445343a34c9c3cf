"""Turns text into times. A cell is a day, which a clock and an offset from UTC may follow."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian._base.types import Floats

from .chunk import RowError

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    x: k for k, name in enumerate(_MONTH_NAMES.split(), 1) for x in (name, name[:3], name[:4])
}
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*"
_EITHER_ORDER = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4})")
_DAYS = (
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]+)[ -](?P<year>\d{4})",
    r"(?P<month>[A-Za-z]+) (?P<day>\d\d?),? (?P<year>\d{4})",
)
_ZONE = r" ?(?:Z|([+-])([01]\d)(?::?([0-5]\d))?)| UTC|"
_AFTER_MINUTE = re.compile(r"(?::([0-5]\d|60)(?:\.(\d{1,9})\d*)?)?(?:\s?([AaPp][Mm]))?(.*)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(\d+))?)?(.*))?")
# Wider than what parses: a date with a two-digit year is refused, not taken for a label.
DATE_LIKE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})((T|,? +)\d\d?:.*)?"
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
    """If all are spelled as the first, and pyarrow knows that spelling. That is far quicker."""
    first = cells.drop_null()[:1].to_pylist()
    if not first or not (match := _ISO.fullmatch(first[0])):
        return None
    unit, offsets = "ns" if len(match[1] or "") > 6 else "us", np.zeros(1)
    if unit == "ns" and not "1678" < pc.min(cells).as_py() <= pc.max(cells).as_py() < "2262":
        return None  # Older releases of pyarrow let nanoseconds wrap around.
    if length := len(match[2] or ""):
        offsets = _each(pc.utf8_slice_codeunits(cells.fill_null(first[0]), -length), _offset)
        cells = pc.utf8_slice_codeunits(cells, 0, -length)
    with suppress(pa.ArrowInvalid):
        if not np.isnan(offsets).any():
            return cells.cast(pa.timestamp(unit)), offsets
    return None


def _any_times(cells: pa.Array, name: str, dayfirst: bool | None) -> tuple[pa.Array, Floats]:
    """Each cell is cut into its day, hour, minute and the rest. Those repeat, so few are read."""
    full = cells.fill_null("1970-01-01 00:00")
    if (has_clock := pc.match_substring(full, ":")).false_count:
        full = pc.binary_join_element_wise(full, pc.if_else(has_clock, "", " 00:00"), "")
    parts = pc.split_pattern(full, ":", max_splits=1)
    start, rest = pc.list_element(parts, 0), pc.list_element(parts, 1)
    day = pc.ascii_rtrim(pc.utf8_slice_codeunits(start, 0, -2), "T, ")
    days = _each(day, partial(_days, dayfirst=dayfirst))
    hours = _each(pc.utf8_slice_codeunits(start, -2), _hour)
    minutes = _each(pc.utf8_slice_codeunits(rest, 0, 2), _minute)
    ends = _each(pc.utf8_slice_codeunits(rest, 2), _after_minute)
    seconds, nanoseconds, half, offsets = ends.reshape(-1, 4).T
    hours = np.where(np.isnan(half), hours, np.where(hours > 12, np.nan, hours % 12 + half))
    seconds += 86400 * days + 3600 * hours + 60 * minutes
    unit, per_second = ("ns", 10**9) if (nanoseconds.astype(int) % 1000).any() else ("us", 10**6)
    if (unread := ~(np.abs(seconds) + np.abs(offsets) + 1 < 2**63 / per_second)).any():
        row = int(unread.argmax())
        raise RowError(row, _unreadable(name, cells[row].as_py(), dayfirst))
    ticks = seconds.astype(int) * per_second + nanoseconds.astype(int) // (10**9 // per_second)
    return pa.array(ticks, pa.timestamp(unit), mask=np.asarray(cells.is_null())), offsets


def _unreadable(name: str, cell: str, dayfirst: bool | None) -> str:
    problem = f"column {name!r} holds dates, but {cell[:60]!r}"
    if dayfirst is None and needs_order(cell):
        advice = "pass dayfirst=True or dayfirst=False"
        return f"{problem} could have the day or the month first; {advice}"
    advice = f"write it like 2024-01-31, or pass na={cell[:60]!r} if it means missing"
    return f"{problem} is not a date that can be read; {advice}"


def _each(parts: pa.Array, read: Callable[[str], Any]) -> Floats:
    coded = parts.dictionary_encode()
    numbers = np.array(list(map(read, coded.dictionary.to_pylist())), float)
    return numbers.take(np.asarray(coded.indices), axis=0)


def _hour(text: str) -> float:
    return int(text.lstrip("T")) if re.fullmatch(r"[T 01]\d|2[0-3]", text) else np.nan


def _minute(text: str) -> float:
    return int(text) if re.fullmatch(r"[0-5]\d", text) else np.nan


@lru_cache(maxsize=1 << 14)
def _after_minute(text: str) -> tuple[float, int, float, float]:
    """The seconds or NaN; the nanoseconds; 0 for AM, 12 for PM or NaN; and the zone's offset."""
    if not (match := _AFTER_MINUTE.fullmatch(text)):
        return np.nan, 0, np.nan, 0
    second, fraction, half, zone = match.groups("")
    hours = {"am": 0, "pm": 12}.get(half.lower(), np.nan)
    return int(second or 0), int(fraction.ljust(9, "0")), hours, _offset(zone)


def _offset(text: str) -> float:
    """The seconds by which a zone is ahead of UTC, or NaN."""
    if not (match := re.fullmatch(_ZONE, text)):
        return np.nan
    return (3600 * int(match[2] or 0) + 60 * int(match[3] or 0)) * (-1 if match[1] == "-" else 1)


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
