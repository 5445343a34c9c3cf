"""Parses one block of a text file into typed columns, with pyarrow.

A block whose every line is one full row goes to pyarrow as it is. From any other, the lines that
are no data are first taken out, row by row, which also finds the line of a row that is ragged.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .blocks import ENCODING_ADVICE, TextBlock
from .cells import blanked, by_distinct, convert, decimal_mark, without_stated
from .chunk import Column, Request, RowError
from .layout import Layout
from .rows import Text, open_quote
from .thinning import BlockRows, filled_lines, thin

_NO_MARK = "\x7f"  # With this for a decimal mark, only whole numbers are read.


@dataclass
class Parsed:
    block: TextBlock
    columns: list[pa.Array]  # of the rows before the first fault
    rows: BlockRows
    fault: RowError | None  # Its position is that of a row.


class BlockParser:
    """Holds nothing that changes, so a block's result depends neither on threads nor on order."""

    def __init__(self, layout: Layout, request: Request) -> None:
        self._layout, self._options = layout, layout.options
        self._wanted, self._every_row = request
        self._as_text = {index: pa.binary() for index, _ in self._wanted}
        others = {i for i, column in self._wanted if column.is_label or column.kind != "number"}
        numbers = self._as_text.keys() - others
        self._typed = self._as_text | dict.fromkeys(numbers, pa.float64())
        self._whole = layout.whole_columns(numbers)
        # Left without a type, a column is read as integers if it can be, which is quicker.
        self._inferred = self._typed | dict.fromkeys(self._whole)

    def parse(self, block: TextBlock) -> Parsed:
        text = block.text
        if self._layout.sep == " " and b'"' not in text and _is_padded(text):
            text = _single_spaced(text)
        with suppress(pa.ArrowInvalid):
            if parsed := self._parse_plain(block, text):
                return parsed
        rows = thin(bytes(text), block.is_last, self._layout, self._every_row)
        return self._converted(block, self._read(rows.text, skips_empty=False), rows)

    def _parse_plain(self, block: TextBlock, text: Text) -> Parsed | None:
        """None unless each line is one row of data, or is empty and means nothing."""
        if _needs_thinning(text, self._layout.sep):
            return None
        cells = self._read(text, skips_empty=True)
        (height,) = set(map(len, cells.values()))
        count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10)) + (text[-1:] != b"\n")
        rows = BlockRows(text, range(count), count)
        if count != height or b"\r\r" in text[:4096]:
            rows = filled_lines(text)
            # An empty line may come before a footer, or be a row of the only column.
            if len(rows.lines) != height or block.is_last or len(self._layout.header) == 1:
                return None
        parsed = self._converted(block, cells, rows)
        return None if parsed.fault or self._may_hold_empty_rows(parsed.columns) else parsed

    def _may_hold_empty_rows(self, columns: list[pa.Array]) -> bool:
        """Whether some row has no value in any of the columns that are read, and should go."""
        pairs = zip(columns, self._wanted, strict=True)
        values = [x for x, (_, column) in pairs if not column.verbatim]
        if self._every_row or not all(x.null_count for x in values):
            return False
        return not values or reduce(pc.and_, map(pc.is_null, values)).true_count > 0

    def _read(self, text: Text, skips_empty: bool) -> dict[int, pa.Array]:
        """The wanted columns: as numbers where pyarrow can read them all so, and else as bytes."""
        if not text:
            return {index: pa.array([], pa.binary()) for index in self._as_text}
        with suppress(pa.ArrowInvalid):
            types = self._typed if self._whole and _may_hold_hex(text) else self._inferred
            cells = self._read_as(types, text, skips_empty)
            others = [i for i in self._whole if cells[i].type != pa.int64()]
            if all(_are_exact_numbers(cells[i]) for i in others):
                return cells | {i: _as_integers(cells[i]) for i in others}
        return self._read_as(self._as_text, text, skips_empty)

    def _read_as(
        self, types: dict[int, pa.DataType | None], text: Text, skips_empty: bool
    ) -> dict[int, pa.Array]:
        layout = self._layout
        names = list(map(str, range(len(layout.header))))
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=layout.sep, newlines_in_values=True, ignore_empty_lines=skips_empty
            ),
            csv.ConvertOptions(
                column_types={names[i]: dtype for i, dtype in types.items() if dtype is not None},
                include_columns=[names[index] for index in types],
                null_values=self._options.missing,
                decimal_point=layout.mark or ("." if layout.sep in ", " else _NO_MARK),
            ),
        )
        columns = (x.chunk(0) if x.num_chunks == 1 else x.combine_chunks() for x in table.columns)
        return dict(zip(types, columns, strict=True))

    def _converted(self, block: TextBlock, cells: dict[int, pa.Array], rows: BlockRows) -> Parsed:
        fault = rows.fault
        while True:  # After a fault, a later column may have one in an earlier row.
            end = None if fault is None else fault.position
            try:
                columns = [self._values(cells[i][:end], column) for i, column in self._wanted]
            except RowError as error:
                fault = error
            else:
                return Parsed(block, columns, rows, fault)

    def _values(self, cells: pa.Array, column: Column) -> pa.Array:
        if cells.type != pa.binary():
            return without_stated(cells, self._options)
        text = _decoded(cells, column.name)
        if column.verbatim:
            return pc.utf8_trim_whitespace(text)
        from_text = partial(self._from_text, column)
        are_days = column.kind == "time" and not pc.match_substring(text[:10], ":").true_count
        return by_distinct(text, from_text) if column.is_label or are_days else from_text(text)

    def _from_text(self, column: Column, cells: pa.Array) -> pa.Array:
        cells, mark = pc.utf8_trim_whitespace(cells), self._layout.mark
        cells = blanked(cells, pc.is_in(cells, pa.array(self._options.missing)))
        if mark is None and column.kind == "number":
            marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
            mark = decimal_mark(marked[:1000].to_pylist(), self._layout.sep)
        is_certain = column.kind == "number" and self._layout.mark_is_certain
        return without_stated(convert(cells, column, mark, is_certain), self._options)


def _needs_thinning(block: Text, sep: str) -> bool:
    """Whether pyarrow might take a comment, padding or an open quote for data."""
    if b"#" in block and (block.startswith(b"#") or b"\n#" in block or b"\r#" in block):
        return True
    if b'"' in block and open_quote(block, len(block), sep) is not None:
        return True
    if sep == " ":
        return b'"' in block and _is_padded(block)
    return b'"' in block and b" " in block and b' "' in block  # One byte is found far sooner.


def _is_padded(block: Text) -> bool:
    gaps = b"\t", b"  ", b"\n ", b" \n", b" \r"
    return b" " in (block[:1], block[-1:]) or any(gap in block for gap in gaps)


def _single_spaced(block: Text) -> bytes:
    """Aligned columns with one space between them, and none at the ends of a line."""
    codes = np.frombuffer(block.replace(b"\t", b" "), np.uint8)
    kept = codes != ord(" ")
    kept[1:] |= codes[:-1] > ord(" ")
    return bytes(codes[kept]).replace(b" \n", b"\n").replace(b" \r", b"\r").removesuffix(b" ")


def _may_hold_hex(block: Text) -> bool:
    """pyarrow would read 0x1F as an integer, though not as a float."""
    codes = np.frombuffer(block, np.uint8)
    letters = (x for x in b"xX" if x in block)
    return any((codes[np.flatnonzero(codes == x) - 1] == ord("0")).any() for x in letters)


def _are_exact_numbers(cells: pa.Array) -> bool:
    """Whether pyarrow found no values, or floats too small to be rounded integers."""
    if cells.type != pa.float64():
        return bool(cells.type == pa.null())
    return not (pc.max(pc.abs(cells)).as_py() or 0) >= 2**53


def _as_integers(numbers: pa.Array) -> pa.Array:
    """If they all are."""
    with suppress(pa.ArrowInvalid):
        return numbers.cast(pa.int64())
    return numbers


def _decoded(cells: pa.Array, name: str) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.string())
    is_text = [x.decode(errors="ignore").encode() == x for x in cells.to_pylist()]
    raise RowError(is_text.index(False), f"column {name!r} is not UTF-8 text; {ENCODING_ADVICE}")
