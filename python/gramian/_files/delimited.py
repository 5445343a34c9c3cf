"""One CSV or TSV file, or stream, as a sequence of chunks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from gramian._errors import warn

from .blocks import HEAD_BYTES, BlockReader, RowError
from .cells import kind_of
from .chunk import Chunk, Column, Kind, Request
from .layout import find_layout
from .names import Names
from .options import FileOptions
from .parsing import BlockParser, Parsed
from .totals import labelled_totals

_BLOCK_CELLS = 1 << 20
_BLOCK_BYTES = 4 << 20
# Polars spreads a block over every core. Further blocks fill the gaps between its stages.
_BLOCKS_IN_FLIGHT = 4


class DelimitedFile:
    def __init__(self, source: Path | IO[bytes], name: str, options: FileOptions) -> None:
        self.name, self._options = name, options
        self._path = source if isinstance(source, Path) else None
        with self._from_line(1):
            if isinstance(source, Path):
                head, self._is_whole = self._head_of(source)
            else:
                self._reader = BlockReader(source, options.codec)
                head, self._is_whole = self._reader.head(), self._reader.ended
            self._layout = find_layout(head, options)
        self._above, self._head = head[: self._layout.bytes_above], head[self._layout.bytes_above :]
        self.names = Names(self._layout.names, name)

    def _head_of(self, path: Path) -> tuple[bytes, bool]:
        """A file's first block, and whether that is all of it."""
        with path.open("rb") as stream:
            reader = BlockReader(stream, self._options.codec)
            return reader.head(), reader.ended

    @contextmanager
    def _from_line(self, line: int) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise ValueError(f"{self.name}, line {line + error.position}: {error}") from None

    def cells(self, index: int) -> Iterator[list[str] | pl.Series]:
        """A column's text, to learn about it: the sample, then as much as can be read again."""
        missing = set(self._options.missing)
        yield [row[index] for row in self._layout.sample if row[index] not in missing]
        for chunk in self.chunks(Request([(index, Column("", "text"))]), peek=True):
            yield chunk.columns[0].drop_nulls()

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        cells = next(filter(len, self.cells(index)), None)
        return None if cells is None else kind_of(list(cells[:1000]))

    def chunks(self, request: Request, peek: bool = False) -> Iterator[Chunk]:
        parser = BlockParser(self._layout, self._options, request)
        line = self._layout.lines_above + 1
        for result, done in self._parse_ahead(parser, self._blocks(request, peek)):
            with self._from_line(line):
                parsed = result()
            yield Chunk(parsed.columns, partial(self._place, line, parsed.lines), done)
            line += parsed.line_count
            if parsed.had_totals and not peek:
                warn(f"{self.name}, line {line}: left out a last row of totals", UserWarning)

    def _place(self, line: int, lines: Sequence[int] | pl.Series, row: int) -> str:
        return f"{self.name}, line {line + lines[row]}"

    def read_with(
        self, others: Iterable[Path], request: Request
    ) -> tuple[int, list[pl.Series] | None]:
        """How many of the next files are small and start as this one does; and the rows of it and
        of them, if they can be read as one block without a fault."""
        bodies, size = [self._head], len(self._head)
        if not (self._is_whole and self._above and self._layout.sample and self._joins(self._head)):
            return 0, None
        with suppress(RowError):
            for path in others:
                head, is_whole = self._head_of(path)
                body = head[len(self._above) :]
                if not (is_whole and head.startswith(self._above) and self._joins(body)):
                    break
                bodies.append(body)
                if (size := size + len(body)) > _BLOCK_BYTES:
                    break
        if len(bodies) > 1:
            block = b"".join(x if x[-1:] in b"\n" else x + b"\n" for x in bodies)
            with suppress(RowError):
                parsed = BlockParser(self._layout, self._options, request).parse(block)
                return len(bodies) - 1, parsed.columns
        return len(bodies) - 1, None

    def _joins(self, body: bytes) -> bool:
        """Whether these rows have no open quote, no totals and no other decimal mark."""
        return (
            (b'"' not in body or body.count(b'"') % 2 == 0)
            and not labelled_totals(body, self._layout.sep)
            and (b"," in body) <= (b"," in self._head)
        )

    def _parse_ahead(
        self, parser: BlockParser, blocks: Iterator[tuple[bytes, int]]
    ) -> Iterator[tuple[Callable[[], Parsed], int]]:
        """Keeps a fixed number of blocks ahead of the consumer, however slow that is."""
        pending: deque[tuple[Callable[[], Parsed], int]] = deque()
        pool = ThreadPoolExecutor(_BLOCKS_IN_FLIGHT)
        held, held_done = self._head, 0  # until it is known whether it is the last
        failure: Future[Parsed] = Future()
        try:
            try:
                for block, done in blocks:
                    if held:
                        pending.append((pool.submit(parser.parse, held).result, held_done))
                    held, held_done = block, done
                    if len(pending) > _BLOCKS_IN_FLIGHT:
                        yield pending.popleft()
            except RowError as error:  # its line is known once the blocks before it are counted
                failure.set_exception(error)
            if held:
                last = partial(parser.parse, held, is_last=True)
                pending.append((pool.submit(last).result if pending else last, held_done))
            yield from pending
            if failure.done():
                yield failure.result, held_done
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _blocks(self, request: Request, peek: bool) -> Iterator[tuple[bytes, int]]:
        """The blocks after the head, each with the number of the file's bytes read so far."""
        if self._is_whole:
            return
        cells = sum(map(len, self._layout.sample))
        characters = sum(len(cell) + 1 for row in self._layout.sample for cell in row)
        # Small blocks stay in cache, but each has a cost for each column that is converted.
        most = _BLOCK_BYTES * min(1 + len(request.columns) // 8, 4)
        size = min(max(_BLOCK_CELLS * characters // max(cells, 1), HEAD_BYTES), most)
        if self._path:
            with self._path.open("rb") as stream:
                reader = BlockReader(stream, self._options.codec)
                reader.head()
                while block := reader.read(size):
                    yield block, stream.tell()
        elif not peek:
            while block := self._reader.read(size):
                yield block, 0
