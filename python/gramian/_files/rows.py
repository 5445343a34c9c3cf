"""Where the rows of delimited text start and end, by the rules that pyarrow's parser follows.

A quote opens a cell only at its start, and is doubled inside it. Elsewhere it is an inch mark.
We differ from pyarrow in allowing spaces before a quoted cell, and take them out for it.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

Text: TypeAlias = bytes | bytearray

_QUOTED = rb'"(?:[^"]++|"")*+"'
_WELL_QUOTED = re.compile(_QUOTED + rb"\s*")


class _Patterns(NamedTuple):
    row: re.Pattern[bytes]
    field: re.Pattern[bytes]
    number: re.Pattern[bytes]


def _separators(sep: str) -> bytes:
    return b" \t" if sep == " " else sep.encode()


@cache
def _patterns(sep: str) -> _Patterns:
    gap = re.escape(_separators(sep))
    field = rb" *+((?:%b?)?[^%b\r\n]*+)" % (_QUOTED, gap)  # The closing quote may be lacking.
    return _Patterns(
        row=re.compile(rb"(?!\Z)%b(?:[%b]%b)*+(?:\r\n?|\n|\Z)" % (field, gap, field)),
        field=re.compile(rb"[%b]%b%b" % (gap, b"++" * (sep == " "), field)),
        number=re.compile(rb'(?:^|[%b])[ "]*[-+]?\.?\d' % gap),
    )


def open_quote(text: Text, end: int, sep: str) -> int | None:
    """Where the quoted cell starts that is still open at `end`, if one is.

    An even run of quotes changes nothing. An odd run opens or closes a cell where a cell could
    start, and after one anywhere else no cell is open. So the search can go backward from `end`.
    """
    starts, toggles = b"\r\n" + _separators(sep), []
    while (last := text.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and text[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            before = end
            while before and sep != " " and text[before - 1] == ord(" "):
                before -= 1
            if before and text[before - 1] not in starts:
                break
            toggles.append(end)
    return toggles[0] if len(toggles) % 2 else None


def split_rows(text: bytes, sep: str) -> list[bytes]:
    """The rows with their line ends, whether LF, CRLF or CR."""
    if b'"' not in text:
        return text.splitlines(keepends=True)
    return list(each_row(text, sep))


def each_row(text: bytes, sep: str) -> Iterator[bytes]:
    """As `split_rows`, for a caller who may stop after a few."""
    return (match[0] for match in _patterns(sep).row.finditer(text))


def line_count(row: bytes) -> int:
    return len(row.splitlines())


def fields_of(row: bytes, sep: str) -> list[bytes]:
    """A row's fields with their quotes. An empty line has one."""
    if b'"' in row:
        return _patterns(sep).field.findall(sep.encode() + (row.strip() if sep == " " else row))
    return (row.split() or [b""]) if sep == " " else row.rstrip(b"\r\n").split(sep.encode())


def swallows_rows(field: bytes) -> bool:
    """Whether a quote is never closed, or only by what seems to open a cell in a later line."""
    return field.startswith(b'"') and not _WELL_QUOTED.fullmatch(field)


def cells_of(row: bytes, sep: str) -> list[str]:
    """A row's text without quotes and padding, to judge what kind of row it is."""
    if b'"' not in row and sep != " ":
        return list(map(str.strip, row.decode(errors="surrogateescape").split(sep)))
    cells = [field.decode(errors="surrogateescape").strip() for field in fields_of(row, sep)]
    return [
        x[1:].removesuffix('"').replace('""', '"').strip() if x[:1] == '"' else x for x in cells
    ]


def has_number(row: bytes, sep: str) -> bool:
    """Whether some cell starts as a number does."""
    return _patterns(sep).number.search(row) is not None
