"""One CSV or TSV file, or stream, as a sequence of chunks."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import IO

import pyarrow as pa

from gramian._errors import warn

from .blocks import BlockReader, whole_rows
from .cells import kind_of, to_numbers
from .chunk import Chunk, Column, Job, Kind, Request, RowError
from .layout import find_layout
from .names import Names
from .options import FileOptions
from .parsing import BlockParser, Parsed
from .rows import Text, cells_of, split_rows
from .thinning import TableEnd
from .totals import Sums, column_sums, is_total

_BLOCK_CELLS = 1 << 18
_BLOCK_BYTES = 2 << 20


class DelimitedFile:
    def __init__(self, source: str | IO[bytes], name: str, options: FileOptions) -> None:
        self.name, self.options = name, options
        self._path = source if isinstance(source, str) else None
        with open(source, "rb") if isinstance(source, str) else nullcontext(source) as stream:
            try:
                self._reader = BlockReader(stream, options.codec)
                head = self._reader.head()
                self.layout = layout = find_layout(head, options)
            except RowError as error:
                raise ValueError(f"{name}, line {1 + error.position}: {error}") from None
        self.is_small = self._reader.at_end
        self._head = head[layout.bytes_above :]
        self.names = Names(layout.header, name, layout.asides, layout.header_is_comment)

    def cells(self, index: int) -> Iterator[list[str]]:
        """A column's text, to learn about it: the sample, then as much as can be read again."""
        yield self.layout.first_values(index)
        column = Column(self.names.all[index], "text")
        for chunk in self._peek(Request([(index, column)])):
            yield chunk.columns[0].drop_null().to_pylist()

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        cells = next(filter(len, self.cells(index)), None)
        return None if cells is None else kind_of(cells[:1000])

    def sums(self, indices: list[int], rows: int) -> Sums:
        """Of the numbers in the first rows of some columns, if the file can be read again."""
        sums: Sums = {}
        if self._path or self.is_small:
            request = Request([(j, Column(self.names.all[j], "text")) for j in indices])
            for chunk in self._peek(request):
                numbers = (to_numbers(x[:rows], self.layout.mark, True) for x in chunk.columns)
                sums = column_sums(zip(indices, numbers, strict=True), sums)
                rows = max(rows - len(chunk.columns[0]), 0)
        return sums

    def _peek(self, request: Request) -> Iterator[Chunk]:
        return (chunk for job in self.jobs(request, peek=True) for chunk in job())

    def jobs(self, request: Request, peek: bool = False) -> Iterator[Job]:
        """A `peek` leaves a stream unread, keeps a row of totals and gives no warnings."""
        parser = BlockParser(self.layout, self.options, request)
        sequence = _BlockSequence(self, request, peek)

        def parse(block: Text, is_last: bool, done: int) -> Iterator[Chunk]:
            return sequence.add(parser.parse(block, is_last), is_last, done)

        try:
            for block in self._blocks(request, peek):
                if sequence.is_complete:
                    return
                yield partial(parse, *block)
        except RowError as error:
            yield partial(sequence.fail, error)

    def _blocks(self, request: Request, peek: bool) -> Iterator[tuple[Text, bool, int]]:
        """Each with whether it is the last, and the number of the file's bytes read so far."""
        cutting = self.layout.bytes_above, self._block_size(request), self.layout.sep
        if self.is_small:
            yield self._head, True, 0
        elif self._path:
            with open(self._path, "rb") as stream:
                for block, is_last in BlockReader(stream, self.options.codec).blocks(*cutting):
                    yield block, is_last, stream.tell()
        elif peek:
            yield self._head[: whole_rows(self._head, len(self._head), self.layout.sep)], True, 0
        else:
            yield from ((block, is_last, 0) for block, is_last in self._reader.blocks(*cutting))

    def _block_size(self, request: Request) -> int:
        cells = [cell for row in self.layout.sample[:20] for cell in row]
        cell_bytes = 1 + sum(map(len, cells)) // max(len(cells), 1)
        # Small blocks stay in cache, but each has a cost for each column that is converted.
        scale = min(1 + len(request.columns) // 8, 3)
        return scale * min(_BLOCK_CELLS * cell_bytes, _BLOCK_BYTES)


class _BlockSequence:
    """Takes parsed blocks in the file's order, and knows what came before each."""

    def __init__(self, file: DelimitedFile, request: Request, peek: bool) -> None:
        self._file, self._wanted, self._peek = file, request.columns, peek
        self._line, self._rows = file.layout.lines_above + 1, 0
        self._sums: Sums = {}
        self._warned = peek

    @property
    def is_complete(self) -> bool:
        return self._rows == self._file.options.nrows

    def add(self, parsed: Parsed, is_last: bool, done: int) -> Iterator[Chunk]:
        if self.is_complete:
            return
        columns, rows, fault = parsed.columns, parsed.rows, parsed.fault
        place = partial(_place, self._file.name, self._line, rows.lines)
        nrows, last = self._file.options.nrows, len(rows.lines) - 1
        if nrows is not None and self._rows + len(columns[0]) >= nrows:
            columns, fault = [x[: nrows - self._rows] for x in columns], None
        elif is_last and not rows.fault and len(columns[0]) >= last >= 0 and self._is_total(parsed):
            columns, fault = [x[:last] for x in columns], None
            warn(f"{place(last)}: left out a last row of totals", UserWarning)
        if isinstance(fault, TableEnd) and (above := self._rows + fault.position):
            raise ValueError(
                f"{place(fault.position)}: {fault}; nrows={above} reads the rows above"
            )
        if fault:
            raise ValueError(f"{place(fault.position)}: {fault}")
        if rows.commented_line is not None and not self._warned:
            where = f"{self._file.name}, line {self._line + rows.commented_line}"
            warn(f"{where}: rows that start with '# ' are left out as comments", UserWarning)
            self._warned = True
        self._line += rows.line_count
        self._rows += len(columns[0])
        if not is_last:
            self._sums = self._sums_with(columns)
        yield Chunk(columns, place, done)

    def fail(self, error: RowError) -> Iterator[Chunk]:
        """For a fault in the bytes that follow the blocks so far."""
        if not self.is_complete:
            raise ValueError(f"{self._file.name}, line {self._line + error.position}: {error}")
        yield from ()

    def _sums_with(self, columns: list[pa.Array]) -> Sums:
        pairs = zip(self._wanted, columns, strict=True)
        numbers = {
            i: x for (i, column), x in pairs if column.kind == "number" and not column.as_text
        }
        return column_sums(numbers.items(), self._sums)

    def _is_total(self, parsed: Parsed) -> bool:
        if self._peek:
            return False
        layout, text, last = self._file.layout, parsed.rows.text, len(parsed.rows.lines) - 1
        row = split_rows(bytes(text[whole_rows(text, len(text) - 1, layout.sep) :]), layout.sep)[-1]
        sums, above = self._sums_with([x[:last] for x in parsed.columns]), self._rows + last
        more_sums = partial(self._file.sums, rows=above)
        return is_total(cells_of(row, layout.sep), above, sums, more_sums, layout)


def _place(name: str, first_line: int, lines: Sequence[int], row: int) -> str:
    return f"{name}, line {first_line + lines[row]}"
