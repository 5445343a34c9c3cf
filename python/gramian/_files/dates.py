"""Turns text into times. The spelling of a cell picks the format, and Polars parses."""

import re

import polars as pl

from .blocks import RowError

_EITHER_ORDER = r"(\d\d?)[/-](\d\d?)[/-]\d{4}"
_DAYS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": "%Y{0}%m{0}%d",
    r"\d\d?\.\d\d?\.\d{4}": "%d.%m.%Y",
    r"\d\d?([/-])\d\d?\1\d{4}": "{first}{0}{second}{0}%Y",
    r"\d\d?([ -])[A-Za-z]{3,9}\1\d{4}": "%d{0}%B{0}%Y",
    r"[A-Za-z]{3,9} \d\d?(,?) \d{4}": "%B %d{0} %Y",
}
_CLOCK = (
    r"(?:(?P<gap>[T ])\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> [AaPp][Mm])?"
    r"(?P<zone> ?(?:Z|[+-]\d\d(?::?\d\d)?)| UTC)?)?"
)
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Wider than what parses: a date with a two-digit year is refused, not taken for a label.
DATE_LIKE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([T ]\d\d?:.*)?"
)


def _day_and_month(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    parts = cells.str.extract_groups(f"^{_EITHER_ORDER}").struct.unnest()
    return parts[:, 0].cast(pl.Int8, strict=False), parts[:, 1].cast(pl.Int8, strict=False)


def needs_order(cell: str) -> bool:
    return re.match(_EITHER_ORDER, cell) is not None


def find_order(cells: pl.Series) -> bool | None:
    """Whether the day comes first, if some cell shows it by a number past 12."""
    first, second = _day_and_month(cells)
    telling = (first > 12).filter((first > 12) != (second > 12))
    return bool(telling[0]) if len(telling) else None


def _format_of(cell: str, dayfirst: bool | None) -> str | None:
    first, second = ("%d", "%m") if dayfirst else ("%m", "%d")
    for day, template in _DAYS.items():
        if match := re.fullmatch(day + _CLOCK, cell):
            form = template.format(match[1], first=first, second=second)
            if match["gap"]:
                form += match["gap"] + ("%I:%M" if match["half"] else "%H:%M")
                form += ":%S%.f" * bool(match["seconds"]) + " %p" * bool(match["half"])
            if zone := match["zone"]:
                form += zone if zone == " UTC" else " " * zone.startswith(" ") + "%#z"
            return form
    return None


def to_times(cells: pl.Series, name: str, dayfirst: bool | None) -> pl.Series:
    """Times in UTC. A column may mix spellings: each round parses that of the first cell left."""
    dtype = pl.Datetime("ns" if cells.str.contains(r":\d\d\.\d{7}").any() else "us")
    # %Y would take the 24 of 1/2/24 for a year, and nanoseconds wrap around past their range.
    year = r"(1[7-9]|2[01])\d\d" if dtype.time_unit == "ns" else r"\d{4}"
    has_year = cells.str.contains(rf"^(.{{0,13}}[-/. ])?{year}([-/.T ]|$)")
    times = pl.repeat(None, len(cells), dtype=dtype, eager=True)
    left = cells
    while left.count():
        row = left.is_not_null().arg_max() or 0
        cell = left[row]
        problem = f"column {name!r} holds dates, but {cell!r}"
        if dayfirst is None and needs_order(cell):
            advice = "pass dayfirst=True or dayfirst=False"
            raise RowError(row, f"{problem} could have the day or the month first; {advice}")
        if form := _format_of(cell, dayfirst):
            texts = left.set(~has_year, None)
            parsed = texts.str.to_datetime(form, time_unit=dtype.time_unit, strict=False)
            times = times.fill_null(parsed.dt.replace_time_zone(None))
        if times[row] is None:
            advice = f"write it like 2024-01-31, or pass na={cell!r} if it means missing"
            raise RowError(row, f"{problem} is not a date that can be read; {advice}")
        left = left.set(times.is_not_null(), None)
    return times
