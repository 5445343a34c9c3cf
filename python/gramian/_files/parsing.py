"""Parses one block of a text file into typed columns.

Polars pads a short row with nulls, ignores a long one when it skips columns, and reports no line
numbers. So its result is kept only for a block shown to have one full row on each line, if need be
once its empty lines and comments are gone. Any other block goes through the csv module, which is
many times slower and accounts for every line.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import polars as pl

from gramian._core.text import Survey

from .blocks import RowError, ended, lines_of
from .cells import by_distinct, convert, decimal_mark, kind_of, tidy, without_stated
from .chunk import Column, Request
from .layout import Layout, split_rows
from .options import FileOptions
from .totals import without_totals

Dtypes = Mapping[int, type[pl.DataType]]

# How a comment starts, as against #N/A. Where rows start with text, #1 is a label.
_COMMENT = r"#(?:[\s\d.+-]|$)"


class Parsed(NamedTuple):
    columns: list[pl.Series]
    lines: Sequence[int] | pl.Series  # of each row, counted from the block's start
    line_count: int
    had_totals: bool = False


class BlockParser:
    """Holds nothing that changes, so a block's result depends neither on threads nor on order."""

    def __init__(self, layout: Layout, options: FileOptions, request: Request) -> None:
        self._layout, self._options = layout, options
        self._wanted, self._every_row = request
        self._sep, self._width = layout.sep, len(layout.names)
        self._mark = options.decimal or decimal_mark(
            {cell for row in layout.sample[:50] for cell in row}, self._sep
        )
        read = sorted({index for index, _ in self._wanted})
        self._text: Dtypes = dict.fromkeys(read, pl.String)
        self._typed = dict(self._text)
        labels = {i for i, column in self._wanted if column.as_text or column.kind != "number"}
        seen = set(options.stated_missing)
        for index in set(read) - labels:
            cells = {row[index] for row in layout.sample}
            seen |= cells.intersection(options.missing)
            self._typed[index] = self._dtype_of(cells.difference(options.missing))
        self._all_typed = all(self._typed[index] != pl.String for index, _ in self._wanted)
        # Polars' markers would also blank the cells of a copy. And each slows it down, so the
        # first try has only those known to occur.
        copies = any(column.verbatim for _, column in self._wanted)
        self._markers = [[]] if copies else [sorted(seen - {""}), options.missing]
        self._starts_with_text = kind_of([row[0] for row in layout.sample]) == "text"
        sep = rf"\x{ord(self._sep):02x}"
        self._comment = rf"^(?:{_COMMENT}|#{sep})"
        self._no_rows = [] if self._starts_with_text else [self._comment]
        if not self._every_row or self._width > 1:
            self._no_rows.append("^ *$" if self._every_row else rf"^[\s{sep}]*$")

    def _dtype_of(self, cells: set[str]) -> type[pl.DataType]:
        characters = "".join(cells)
        if re.fullmatch(r"[-+\d]*", characters):
            return pl.Int64
        plain = self._mark and re.fullmatch(r"[-+\d.,eE]*", characters)
        return pl.Float64 if plain and self._mark != self._sep else pl.String

    def parse(self, block: bytes, is_last: bool = False) -> Parsed:
        body = without_totals(block, self._layout) if is_last else block
        split = self._split_fast(body) or self._split_thinned(body) or self._split_carefully(body)
        cells = dict(zip(self._text, split.columns, strict=True))
        try:
            columns = [self._values(cells[i].alias(""), column) for i, column in self._wanted]
        except RowError as error:
            raise RowError(split.lines[error.position], str(error)) from None
        return Parsed(columns, split.lines, split.line_count, body is not block)

    def _values(self, values: pl.Series, column: Column) -> pl.Series:
        if column.verbatim:
            return values.str.strip_chars().fill_null("")
        if column.is_label:
            values = by_distinct(values, lambda cells: self._converted(cells, column))
        elif values.dtype == pl.String:
            values = self._converted(values, column)
        return without_stated(values, self._options)

    def _converted(self, cells: pl.Series, column: Column) -> pl.Series:
        cells, mark = tidy(cells, self._options), self._mark
        if mark is None and column.kind == "number":
            mark = decimal_mark(cells.filter(cells.str.contains("[.,]")).head(1000), self._sep)
        return convert(cells, column, self._options, mark)

    def _split_fast(self, block: bytes) -> Parsed | None:
        sep, survey = self._sep.encode(), Survey(block, self._sep)
        if not self._is_regular(block, survey):
            return None
        # Polars would read 1.234 as it reads 1,234. Where only numbers are wanted, the points
        # can be made into something that no number holds.
        points = self._mark == "," and b"." in block
        hidden = points and self._all_typed and sep not in b"._"
        typed = block.replace(b".", b"_") if hidden else block
        tries = [(typed, self._typed, markers) for markers in self._markers if hidden or not points]
        for text, dtypes, markers in [*tries, (block, self._text, [])]:
            with suppress(pl.exceptions.PolarsError, OSError):
                frame = pl.read_csv(
                    text,
                    has_header=False,
                    separator=self._sep,
                    quote_char='"' if survey.quoted else None,  # Far quicker without.
                    schema={str(i): dtypes.get(i, pl.String) for i in range(self._width)},
                    columns=list(dtypes) if len(dtypes) < self._width else None,
                    null_values=markers or None,
                    decimal_comma=self._mark == "," != self._sep,
                    infer_schema_length=0,
                )
                if frame.height != survey.lines:
                    return None
                return Parsed(frame.get_columns(), range(frame.height), frame.height)
        return None

    def _is_regular(self, block: bytes, survey: Survey) -> bool:
        """Whether each line is one row of the right width, and neither empty nor a comment."""
        empty_row = rf'^[\s"\x{ord(self._sep):02x}&&[^\n]]*\n'
        return survey.fields == self._width and not (
            (survey.hashed and not self._starts_with_text and _finds(block, self._comment))
            or (survey.faint and not self._every_row and _finds(ended(block), empty_row))
            or (self._width == 1 and b"\r" in block)
            or (self._sep == " " and _is_padded(block))
        )

    def _split_thinned(self, block: bytes) -> Parsed | None:
        """The fast way again, with plain line ends and spaces, and no lines that aren't rows."""
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not block or (text := _as_string(block.removesuffix(b"\n"))) is None:
            return None
        lines = text.str.split("\n")[0]
        if self._sep == " " and b'"' not in block:
            lines = lines.str.strip_chars().str.replace_all(r"[ \t]{2,}|\t", " ")
        rows = (~lines.str.contains("|".join(["\n", *self._no_rows]))).arg_true()
        kept = lines.gather(rows).str.join("\n").cast(pl.Binary)[0] + b"\n"
        split = self._split_fast(kept) if len(rows) else None
        return split and Parsed(split.columns, rows, len(lines))

    def _split_carefully(self, block: bytes) -> Parsed:
        lines: list[int] = []
        pieces = [pl.DataFrame(schema=dict.fromkeys(map(str, self._text), pl.String))]
        rows = (row for row in split_rows(lines_of(block), self._sep) if self._is_data(*row))
        # As Python strings, a whole block's cells would take ten times its size.
        while batch := list(islice(rows, max(100, 100_000 // self._width))):
            lines += [line for line, _ in batch]
            columns = {str(i): [cells[i] for _, cells in batch] for i in self._text}
            pieces.append(pl.DataFrame(columns, pieces[0].schema))
        line_count = block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
        return Parsed(pl.concat(pieces, rechunk=True).get_columns(), lines, line_count)

    def _is_data(self, line: int, cells: list[str]) -> bool:
        if not any(cells):
            return self._every_row and len(cells) == self._width
        if len(cells) == self._width:
            return self._starts_with_text or not re.match(_COMMENT, cells[0])
        if cells[0].startswith("#") and "\n" not in "".join(cells):
            return False
        raise RowError(
            line,
            f"expected {self._width} fields but found {len(cells)}, starting with "
            f"{cells[0][:40]!r}; the file is ragged or truncated, or needs sep= or header=",
        )


def _as_string(block: bytes) -> pl.Series | None:
    """The block as one cell, which Polars searches far faster than `re` does, if it is UTF-8."""
    with suppress(pl.exceptions.PolarsError):
        return pl.Series([block]).cast(pl.String)
    return None


def _finds(block: bytes, pattern: str) -> bool:
    text = _as_string(block)
    return text is None or bool(text.str.contains(f"(?m){pattern}")[0])


def _is_padded(block: bytes) -> bool:
    return b" " in (block[:1], block[-1:]) or any(
        gap in block for gap in (b"\t", b"  ", b"\n ", b" \n", b" \r")
    )
