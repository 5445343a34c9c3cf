"""A category's levels. A value has one key, whatever type or container held it."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gramian._data.times import TIME_UNITS, attoseconds

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DATE_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:[\d:.]+)(?:Z|([-+]\d\d):(\d\d))?")


class Level(NamedTuple):
    key: str  # The same for 7, 7.0 and a file's "7".
    name: str
    value: float | None  # To sort by.


def level_of(value: Any, spelled: str | None = None) -> Level:
    """`spelled` is the kind of value that text stands for, if it is not just text."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return _text_level(str(value), spelled)
    if isinstance(value, bool | np.bool_):
        return Level(str(value).lower(), str(value), float(value))
    if isinstance(value, datetime.date | np.datetime64):
        text = _instant(value)
        return Level(text, text, None)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _duration_level(value)
    if isinstance(value, int | float | np.number | Decimal):
        return _number_level(value, spelled == "computed")
    return Level(str(value), str(value), None)


def _text_level(text: str, spelled: str | None) -> Level:
    if spelled == "boolean" and text in ("true", "false"):
        return level_of(text == "true")
    if spelled == "number":
        with suppress(ValueError):
            if np.isfinite(number := float(text)):
                return Level(text, text, number)
    return Level(text, text, None)


def _number_level(value: Any, computed: bool) -> Level:
    """A whole float keeps its point in the name, as in statsmodels, unless code computed it."""
    size, is_decimal = float(value), isinstance(value, Decimal)
    key = name = str(value)
    if np.isfinite(size) and value == int(value):
        key = str(int(value))
        name = key if computed or is_decimal else name
    elif is_decimal and Decimal(str(size)) == value:
        key = name = str(size)
    return Level(key, name, min(max(size, -1e308), 1e308))


def _instant(value: Any) -> str:
    """In UTC, as Python writes it, and without the time of day at midnight."""
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    day, _, clock = str(value).replace("T", " ").partition(" ")
    clock, _, fraction = clock.partition(".")
    clock += "00:00:00"[len(clock) :]  # NumPy stops at the value's own unit.
    if fraction := fraction.rstrip("0"):
        return f"{day} {clock}.{fraction.ljust(6 if len(fraction) <= 6 else 9, '0')}"
    return day if clock == "00:00:00" else f"{day} {clock}"


def _duration_level(value: Any) -> Level:
    if hasattr(value, "to_timedelta64"):  # pandas' own, which may hold nanoseconds.
        value = value.to_timedelta64()
    length = attoseconds(np.timedelta64(value))
    microseconds, rest = divmod(length, TIME_UNITS["microsecond"])
    beyond = f" + {rest / TIME_UNITS['nanosecond']:g} ns" if rest else ""
    name = str(datetime.timedelta(microseconds=microseconds))
    return Level(f"{microseconds / 10**6} s{beyond}", name + beyond, length / TIME_UNITS["second"])


def as_known(levels: Sequence[Level], known: Iterable[Level]) -> list[Level]:
    """Each level; or else, if its key is unknown, the one known level that means the same.

    So a file's 01 finds a frame's 1, and yet stays apart from 1 where both are known.
    """
    by_key = {level.key: level for level in known}
    if all(level.key in by_key for level in levels):
        return list(levels)
    meanings = {level: _meaning(level) for level in by_key.values()}
    counts = Counter(meanings.values())
    only = {meaning: level for level, meaning in meanings.items() if counts[meaning] == 1}
    return [x if x.key in by_key else only.get(_meaning(x), x) for x in levels]


def _meaning(level: Level) -> Hashable:
    """What is left of a level when it is written to a file and read again."""
    text = unicodedata.normalize("NFC", level.key.strip())
    if text.lower() in ("true", "false"):
        return text.lower()
    if level.value is not None and _NUMBER.fullmatch(text):
        return level.value if abs(level.value) < 2**53 else Decimal(text)
    if re.fullmatch(r"\d\d:\d\d:\d\d\.\d+", text):
        return text.rstrip("0").removesuffix(".")
    if match := _DATE_AND_TIME.fullmatch(text):
        clock, hours, minutes = match.groups("0")
        offset = 60 * int(hours) + int(minutes) * (-1 if hours[0] == "-" else 1)
        with suppress(ValueError):
            return _instant(np.datetime64(clock) - np.timedelta64(offset, "m"))
    return text
