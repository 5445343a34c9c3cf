"""One CSV or TSV file, or stream, as a sequence of chunks."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice
from typing import IO

import pyarrow as pa

from gramian._base.errors import warn

from .ahead import map_ahead
from .blocks import BlockReader, TextBlock, whole_rows
from .cells import kind_of, to_numbers
from .chunk import Chunk, Column, Kind, Request, RowError
from .layout import Layout, find_layout
from .names import Names
from .options import FileOptions
from .parsing import BlockParser, Parsed
from .rows import cells_of, line_count, split_rows
from .thinning import TableEnd
from .totals import Sums, Verdict, column_sums, is_labelled_as_summary, judge_row

_BLOCK_CELLS = 1 << 18
_BLOCK_BYTES = 2 << 20
_MOST_SUMMARY_ROWS = 8
_DOUBTFUL = "kept a last row that is labelled as a total, since only some of its numbers are sums"


class DelimitedFile:
    def __init__(
        self,
        source: str | bytes | IO[bytes],
        name: str,
        options: FileOptions,
        earlier: Layout | None = None,
    ) -> None:
        """`source` is a path, all the text, or a stream."""
        self.name, self._options, self._source = name, options, source
        self._rereadable = isinstance(source, str | bytes)
        with self._opened() as stream:
            try:
                self._reader = BlockReader(stream, options.codec)
                head = self._reader.head()
                self.layout = layout = find_layout(head, options, earlier)
            except RowError as error:
                raise ValueError(f"{name}, line {1 + error.position}: {error}") from None
        self._head_is_all = self._reader.at_end
        self.names = Names(layout.header, name, layout.asides, layout.header_is_comment)

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        if isinstance(source := self._source, str):
            return open(source, "rb")
        return io.BytesIO(source) if isinstance(source, bytes) else nullcontext(source)

    def cells(self, index: int) -> Iterator[list[str]]:
        """A column's text, to learn about it: the sample, then as much as can be read again."""
        yield self.layout.first_values(index)
        yield from (texts.drop_null().to_pylist() for (texts,) in self._texts([index]))

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        cells = next(filter(len, self.cells(index)), None)
        return None if cells is None else kind_of(cells[:1000])

    def chunks(self, request: Request, peek: bool = False) -> Generator[Chunk, None, None]:
        """A `peek` leaves a stream unread, keeps a row of totals and gives no warnings."""
        line, count = line_count(self.layout.top) + 1, 0  # Where the next block starts.
        nrows, warned = self._options.nrows, peek
        sums: Sums = {}
        try:
            for parsed in self._parsed(request, peek):
                columns, rows, fault = parsed.columns, parsed.rows, parsed.fault
                place = partial(_place, self.name, line, rows.lines)
                if nrows is not None and count + len(columns[0]) >= nrows:
                    columns, fault = [x[: nrows - count] for x in columns], None
                elif parsed.block.is_last and not peek:
                    last, verdict = self._find_totals(parsed, request, count, sums)
                    if verdict == "totals":
                        columns, fault = [x[:last] for x in columns], None
                        which = "a last row" if last == len(rows.lines) - 1 else "the last rows"
                        warn(f"{place(last)}: left out {which} of totals", UserWarning)
                    elif verdict == "doubtful":
                        advice = f"nrows={count + last} leaves it out"
                        warn(f"{place(last)}: {_DOUBTFUL}; {advice}", UserWarning)
                if fault:
                    raise ValueError(f"{place(fault.position)}: {fault}{_advice(fault, count)}")
                if rows.commented_line is not None and not warned:
                    where, warned = f"{self.name}, line {line + rows.commented_line}", True
                    warn(f"{where}: rows that start with '# ' are taken for comments", UserWarning)
                yield Chunk(columns, place, parsed.block.bytes_done)
                line, count = line + rows.line_count, count + len(columns[0])
                if count == nrows or parsed.block.is_last:
                    return
                sums = column_sums(_numbers(request, columns), sums)
        except RowError as error:  # In the bytes that follow the blocks so far.
            raise ValueError(f"{self.name}, line {line + error.position}: {error}") from None

    def _parsed(self, request: Request, peek: bool) -> Iterator[Parsed]:
        layout, head = self.layout, self.layout.body
        parse = BlockParser(layout, request).parse
        if self._head_is_all:
            yield parse(TextBlock(head, True, 0))
        elif self._rereadable:
            with self._opened() as stream:
                reader = BlockReader(stream, self._options.codec)
                yield from map_ahead(parse, self._blocks(reader, request))
        elif peek:
            yield parse(TextBlock(head[: whole_rows(head, len(head), layout.sep)], True, 0))
        else:
            yield from map_ahead(parse, self._blocks(self._reader, request))

    def _blocks(self, reader: BlockReader, request: Request) -> Iterator[TextBlock]:
        cells = [cell for row in islice(self.layout.first_rows(), 20) for cell in row]
        cell_bytes = 1 + sum(map(len, cells)) // max(len(cells), 1)
        # Small blocks stay in cache, but each has a cost for each column that is converted.
        scale = min(1 + len(request.columns) // 8, 3)
        size = scale * min(_BLOCK_CELLS * cell_bytes, _BLOCK_BYTES)
        return reader.blocks(len(self.layout.top), size, self.layout.sep)

    def _texts(self, indices: list[int]) -> Iterator[list[pa.Array]]:
        request = Request([(j, Column(self.names.all[j], "text")) for j in indices])
        return (chunk.columns for chunk in self.chunks(request, peek=True))

    def _find_totals(
        self, parsed: Parsed, request: Request, above: int, sums: Sums
    ) -> tuple[int, Verdict]:
        """The first of the last block's rows that sum up the table, if any does.

        `above` and `sums` count and sum the rows of the earlier blocks.
        """
        for row, cells in reversed(list(self._last_rows(parsed))):
            if row > len(parsed.columns[0]):  # There is a fault above it.
                break
            so_far = column_sums(_numbers(request, [x[:row] for x in parsed.columns]), sums)
            more_sums = partial(self._sums, rows=above + row)
            if (verdict := judge_row(cells, above + row, so_far, more_sums, self.layout)) != "data":
                return row, verdict
        return 0, "data"

    def _last_rows(self, parsed: Parsed) -> Iterator[tuple[int, list[str]]]:
        """The last row, and those above it while all are labelled as summaries, such as `Mean`."""
        sep, text, count = self.layout.sep, parsed.rows.text, len(parsed.rows.lines)
        end = len(text)
        for row in () if parsed.rows.fault else range(count)[::-1][:_MOST_SUMMARY_ROWS]:
            while end > 1 and text[end - 1] in b"\r\n":
                end -= 1
            start = whole_rows(text, end, sep)
            cells = cells_of(split_rows(bytes(text[start:end]), sep)[-1], sep)
            is_summary = is_labelled_as_summary(cells)
            if is_summary or row == count - 1:
                yield row, cells
            if not is_summary:
                return
            end = start

    def _sums(self, indices: list[int], rows: int) -> Sums:
        """Of the numbers in the first rows of some columns, if the file can be read again."""
        sums: Sums = {}
        for texts in self._texts(indices) if self._rereadable or self._head_is_all else ():
            numbers = (to_numbers(x[:rows], self.layout.mark, True) for x in texts)
            sums = column_sums(zip(indices, numbers, strict=True), sums)
            rows = max(rows - len(texts[0]), 0)
        return sums


def _numbers(request: Request, columns: list[pa.Array]) -> Iterator[tuple[int, pa.Array]]:
    """The columns that hold numbers, with their positions in the file."""
    pairs = zip(request.columns, columns, strict=True)
    return ((i, x) for (i, column), x in pairs if column.kind == "number" and not column.as_text)


def _advice(fault: RowError, earlier_rows: int) -> str:
    above = earlier_rows + fault.position
    return f"; nrows={above} reads the rows above" if isinstance(fault, TableEnd) and above else ""


def _place(name: str, first_line: int, lines: Sequence[int], row: int) -> str:
    return f"{name}, line {first_line + lines[row]}"
