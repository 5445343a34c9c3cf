"""Tells the rows of data in a block from empty lines, comments, a footer and a second table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cells import is_value
from .chunk import RowError
from .layout import Layout, names_years
from .rows import Text, cells_of, fields_of, has_number, line_count, split_rows, swallows_rows

_OPEN_QUOTE = "a quote is left open, so the file is truncated or damaged"


class TableEnd(RowError):
    """A row that does not belong to the table, which `nrows` could end there."""


@dataclass
class BlockRows:
    """A block's rows of data, as pyarrow can read them. Lines count from the block's start."""

    text: Text
    lines: Sequence[int]  # of each row, and of the fault after them
    line_count: int
    fault: RowError | None = None
    commented_line: int | None = None  # of a comment that would make a row of numbers


def filled_lines(block: Text) -> BlockRows:
    """The lines that aren't empty, for a block that needs no more thinning than pyarrow's own."""
    codes = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((codes == 10) | (codes == 13))
    before = np.where(ends > 0, codes[ends - 1], 10)
    before = before[(before != 13) | (codes[ends] != 10)]  # CRLF is one end.
    return BlockRows(block, np.flatnonzero((before != 10) & (before != 13)).data, len(before))


def thin(block: bytes, is_last: bool, layout: Layout, every_row: bool) -> BlockRows:
    """The rows of data before a footer or the first fault, without padding before their quotes."""
    sep, width = layout.sep, len(layout.header)
    gap, padding = sep.encode(), b' \t\r\n"' + sep.encode()
    starts_with_values = layout.holds_values(0)
    ids_have_marks = any(x.startswith("#") and x != "#N/A" for x in layout.first_values(0))
    rows = split_rows(block, sep)
    kept: list[bytes] = []
    lines: list[int] = []
    next_line, after_gap, commented_line = 0, False, None

    def result(fault: RowError | None = None) -> BlockRows:
        numbered = np.array([*lines, line] if fault else lines, np.int32).data
        return BlockRows(b"\n".join([*kept, b""]), numbered, next_line, fault, commented_line)

    for i, row in enumerate(rows):
        line, spanned = next_line, line_count(row) if b'"' in row else 1
        next_line += spanned
        fields = fields_of(row, sep)
        is_full, is_empty = len(fields) == width, not row.strip(padding)
        if (spanned > 1 or i == len(rows) - 1) and any(map(swallows_rows, fields)):
            return result(RowError(len(kept), _OPEN_QUOTE))
        after_gap |= is_empty
        if is_empty and not (every_row and is_full):
            continue
        if row.startswith(b"#") and spanned == 1:
            if is_full:
                is_comment = starts_with_values and _is_comment_mark(fields)
            else:  # Among rows such as `#1001,4,12`, one that is ragged is no comment.
                is_comment = not (
                    ids_have_marks and re.match(rb"#\S", row) and has_number(row, sep)
                )
            if is_comment and is_full and sep != " " and has_number(row, sep):
                commented_line = commented_line or line
            if is_comment:
                continue
        if after_gap and is_full and has_number(row, sep) and not _is_header(layout, row):
            after_gap = False
        if after_gap and not is_empty and (_is_prose(layout, row) or _is_header(layout, row)):
            if is_last and all(not x.strip(padding) or _is_prose(layout, x) for x in rows[i:]):
                return result()
            start = row.strip(padding).decode(errors="replace")[:40]
            return result(TableEnd(len(kept), f"a second table, or a note, starts with {start!r}"))
        if not is_full:
            return result(TableEnd(len(kept), _ragged(width, cells_of(row, sep))))
        lines.append(line)
        kept.append(gap.join(fields))
    return result()


def _is_comment_mark(fields: list[bytes]) -> bool:
    """For a full row that starts with #. In `#1001` and `#N/A`, that is part of a cell."""
    return re.match(rb"#(\s|$)" if len(fields) > 1 else rb"#(?![A-Z])", fields[0]) is not None


def _is_header(layout: Layout, row: bytes) -> bool:
    """Whether a row has the header's first name, with years after it: `country,2020,2021`."""
    cells = cells_of(row, layout.sep)
    return cells[0] == layout.header[0] and not layout.holds_values(0) and names_years(cells)


def _is_prose(layout: Layout, row: bytes) -> bool:
    """Whether a row is words, which could not be a row of the table."""
    cells, width = cells_of(row, layout.sep), len(layout.header)
    values = sum(map(is_value, cells))
    words = (j for j, x in enumerate(cells) if x not in layout.options.missing and not is_value(x))
    if len(cells) != width and (not values or row.startswith(b"#")):
        return True
    if len(cells) != width:  # As in "Source: Smith, 2020".
        is_label = not layout.holds_values(0) and " " not in cells[0]
        return values == 1 and not is_value(cells[0]) and not is_label
    return width > 1 and not values and any(map(layout.holds_values, words))


def _ragged(width: int, cells: list[str]) -> str:
    return (
        f"expected {width} fields but found {len(cells)}, starting with {cells[0][:40]!r}; "
        "the file is ragged or truncated, or needs sep= or header="
    )
