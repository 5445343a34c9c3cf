"""Parses one block of a text file into typed columns.

Polars pads a short row with nulls, ignores a long one when it skips columns, and reports no line
numbers. So its result is kept only for a block shown to have one full row on each line. Any other
block goes through the csv module, which is ten times slower and accounts for every line.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import polars as pl

from .blocks import RowError, count_byte, lines_of
from .cells import Column, convert, decimal_mark, kind_of, tidy, to_labels
from .layout import Layout, split_rows
from .options import FileOptions
from .totals import without_totals

Dtypes = Mapping[int, type[pl.DataType]]


class Parsed(NamedTuple):
    frame: pl.DataFrame
    lines: Sequence[int]  # of each row, counted from the block's start
    line_count: int
    totals_line: int | None = None


class BlockParser:
    """Holds nothing that changes, so a block's result depends neither on threads nor on order."""

    def __init__(
        self, layout: Layout, options: FileOptions, wanted: Sequence[tuple[int, Column]]
    ) -> None:
        self._layout, self._options, self._wanted = layout, options, wanted
        self._sep, self._width = layout.sep, len(layout.names)
        self._mark = options.decimal or decimal_mark(
            {cell for row in layout.sample[:50] for cell in row}, self._sep
        )
        # The last column shows whether a row is short.
        read = sorted({self._width - 1, *(index for index, _ in wanted)})
        self._text: Dtypes = dict.fromkeys(read, pl.String)
        self._typed = dict(self._text)
        labels = {i for i, column in wanted if column.as_text or column.kind != "number"}
        seen = set(options.stated_missing)
        for index in set(read) - labels:
            cells = {row[index] for row in layout.sample}
            seen |= cells.intersection(options.missing)
            self._typed[index] = self._dtype_of(cells.difference(options.missing))
        # Each marker slows Polars down, so the first try has only those known to occur.
        self._likely_missing = sorted(seen - {""})
        stated = pl.Series(options.stated_missing, dtype=pl.String).str.replace(",", ".")
        self._missing_numbers = stated.cast(pl.Float64, strict=False).drop_nulls().to_list()
        self._starts_with_text = kind_of([row[0] for row in layout.sample]) == "text"

    def _dtype_of(self, cells: set[str]) -> type[pl.DataType]:
        if all(re.fullmatch(r"[-+]?\d+", cell) for cell in cells):
            return pl.Int64
        plain = self._mark and all(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in cells)
        return pl.Float64 if plain and self._mark != self._sep else pl.String

    def parse(self, block: bytes, is_last: bool = False) -> Parsed:
        body = without_totals(block, self._layout) if is_last else block
        cells, lines, line_count = self._split_fast(body) or self._split_carefully(body)
        try:
            frame = pl.DataFrame([self._values(cells[i], column) for i, column in self._wanted])
        except RowError as error:
            raise RowError(lines[error.position], str(error)) from None
        return Parsed(frame, lines, line_count, None if body is block else line_count)

    def _values(self, values: pl.Series, column: Column) -> pl.Series:
        if values.dtype == pl.String and not (column.kind == "text" and self._is_tidy(values)):
            values, mark = tidy(values, self._options), self._mark
            if mark is None and column.kind == "number":
                marked = values.filter(values.str.contains("[.,]"))
                mark = decimal_mark(marked.head(1000), self._sep)
            values = convert(values, column, self._options, mark)
        if values.dtype.is_numeric():
            for number in self._missing_numbers:  # -999 also stands for -999.0
                values = values.set(values.cast(pl.Float64) == number, None)
        return values.alias(column.name)  # last, since Series methods take "*" for a pattern

    def _is_tidy(self, cells: pl.Series) -> bool:
        labels = cells.unique()
        return to_labels(tidy(labels, self._options), "text").equals(labels)

    def _split_fast(self, block: bytes) -> tuple[dict[int, pl.Series], range, int] | None:
        sep = self._sep.encode()
        quoted = b'"' in block
        if (
            (b"#" in block and (block.startswith(b"#") or b"\n#" in block))
            or (quoted and b" " in block and (sep + b' "' in block or b'\n "' in block))
            or (self._width == 1 and b"\r" in block)
            or (sep == b" " and re.search(rb"[ \n] | [\r\n]|\t|^ | $", block))
        ):
            return None
        tries = [(self._typed, self._likely_missing), (self._typed, self._options.missing)]
        if self._mark == "," and b"." in block:  # Polars would read 1.234 as it reads 1,234
            tries = []
        for dtypes, missing in [*tries, (self._text, [])]:
            with suppress(pl.exceptions.PolarsError, OSError):
                frame = pl.read_csv(
                    block,
                    has_header=False,
                    separator=self._sep,
                    schema={str(i): dtypes.get(i, pl.String) for i in range(self._width)},
                    columns=list(dtypes) if len(dtypes) < self._width else None,
                    null_values=missing or None,
                    decimal_comma=self._mark == "," != self._sep,
                    infer_schema_length=0,
                )
                if not self._is_regular(block, frame, quoted):
                    return None
                return dict(zip(dtypes, frame, strict=True)), range(frame.height), frame.height
        return None

    def _is_regular(self, block: bytes, frame: pl.DataFrame, quoted: bool) -> bool:
        """Whether each line is one row, of the right width and not empty."""
        sep, end = self._sep.encode(), b"" if block.endswith(b"\n") else b"\n"
        if quoted and count_byte(block, "\n") + len(end) != frame.height:
            return False
        blank = _blank(frame[:, -1])
        none_short = not blank.any()
        if not none_short and all(_blank(x).any() for x in frame.filter(blank)):
            empty_row = rf'(?m)^[\s"\x{sep.hex()}&&[^\n]]*\n'
            if pl.Series([block + end]).cast(pl.String).str.contains(empty_row)[0]:
                return False
        none_long = frame.width == self._width  # Polars would have raised
        if none_short and none_long:
            return True
        counts = none_short or (none_long and not quoted)  # then no two faults can cancel
        if counts and count_byte(block, self._sep) == (self._width - 1) * frame.height:
            return True
        marks = block.translate(None, bytes(set(range(256)) - set(sep + b'"\n'))) + end
        unquoted = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b""))
        return unquoted == (sep * (self._width - 1) + b"\n") * frame.height

    def _split_carefully(self, block: bytes) -> tuple[dict[int, pl.Series], list[int], int]:
        lines: list[int] = []
        pieces = [pl.DataFrame(schema=dict.fromkeys(map(str, self._text), pl.String))]
        rows = (row for row in split_rows(lines_of(block), self._sep) if self._is_data(*row))
        # As Python strings, a whole block's cells would take ten times its size.
        while batch := list(islice(rows, max(100, 100_000 // self._width))):
            lines += [line for line, _ in batch]
            columns = {str(i): [cells[i] for _, cells in batch] for i in self._text}
            pieces.append(pl.DataFrame(columns, pieces[0].schema))
        line_count = block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
        frame = pl.concat(pieces, rechunk=True)
        return dict(zip(self._text, frame, strict=True)), lines, line_count

    def _is_data(self, line: int, cells: list[str]) -> bool:
        if len(cells) == self._width:  # #N/A and the label #1 are cells
            return self._starts_with_text or not re.match(r"#([\s\d.+-]|$)", cells[0])
        if cells[0].startswith("#") and "\n" not in "".join(cells):
            return False
        raise RowError(
            line,
            f"expected {self._width} fields but found {len(cells)}, starting with "
            f"{cells[0][:40]!r}; the file is ragged or truncated, or needs sep= or header=",
        )


def _blank(cells: pl.Series) -> pl.Series:
    """The cells that may be empty. Spaces sort before "!", which is quick to test."""
    return (cells < "!").fill_null(True) if cells.dtype == pl.String else cells.is_null()
