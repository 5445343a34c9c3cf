"""One CSV or TSV file, or stream, as a sequence of chunks."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from .blocks import HEAD_BYTES, BlockReader, RowError
from .cells import Column, Kind, kind_of
from .chunk import Chunk
from .layout import find_layout
from .names import Names
from .options import FileOptions
from .parsing import BlockParser, Parsed

_BLOCK_CELLS = 1 << 20
_BLOCK_BYTES = 8 << 20
# Polars spreads a block over every core. Further blocks fill the gaps between its stages.
_BLOCKS_IN_FLIGHT = 3


class DelimitedFile:
    def __init__(self, source: Path | IO[bytes], name: str, options: FileOptions) -> None:
        self.name, self._options = name, options
        self._path = source if isinstance(source, Path) else None
        with self._from_line(1):
            if isinstance(source, Path):
                with source.open("rb") as stream:
                    head = BlockReader(stream, options.codec).head()
            else:
                self._reader = BlockReader(source, options.codec)
                head = self._reader.head()
            self._layout = find_layout(head, options)
        self._head = head[self._layout.bytes_above :]
        self.names = Names(self._layout.names, name)

    @contextmanager
    def _from_line(self, line: int) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise ValueError(f"{self.name}, line {line + error.position}: {error}") from None

    def cells(self, index: int) -> Iterator[pl.Series]:
        """A column's text, to learn about it: the sample, then as much as can be read again."""
        sample = [row[index] for row in self._layout.sample]
        yield pl.Series([x for x in sample if x not in self._options.missing], dtype=pl.String)
        wanted = [(index, Column("cells", "text"))]
        for chunk in self.chunks(wanted, peek=True):
            yield chunk.frame[:, 0].drop_nulls()

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        cells = next(filter(len, self.cells(index)), None)
        return None if cells is None else kind_of(cells.head(1000).to_list())

    def chunks(self, wanted: Sequence[tuple[int, Column]], peek: bool = False) -> Iterator[Chunk]:
        parser = BlockParser(self._layout, self._options, wanted)
        line = self._layout.lines_above + 1
        for future, done in self._parse_ahead(parser, peek):
            with self._from_line(line):
                parsed = future.result()
            if parsed.totals_line is not None and not peek:
                place = f"{self.name}, line {line + parsed.totals_line}"
                warnings.warn(f"{place}: left out a last row of totals", stacklevel=2)
            yield Chunk(parsed.frame, f"{self.name}, line", line, parsed.lines, done)
            line += parsed.line_count

    def _parse_ahead(self, parser: BlockParser, peek: bool) -> Iterator[tuple[Future[Parsed], int]]:
        """Keeps a fixed number of blocks ahead of the consumer, however slow that is."""
        pending: deque[tuple[Future[Parsed], int]] = deque()
        pool = ThreadPoolExecutor(_BLOCKS_IN_FLIGHT)
        held, held_done = self._head, 0  # until it is known whether it is the last
        failure: Future[Parsed] = Future()
        try:
            try:
                for block, done in self._blocks(peek):
                    if held:
                        pending.append((pool.submit(parser.parse, held), held_done))
                    held, held_done = block, done
                    if len(pending) > _BLOCKS_IN_FLIGHT:
                        yield pending.popleft()
            except RowError as error:  # its line is known once the blocks before it are counted
                failure.set_exception(error)
            if held:
                pending.append((pool.submit(parser.parse, held, is_last=True), held_done))
            while pending:
                yield pending.popleft()
            if failure.done():
                yield failure, held_done
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _blocks(self, peek: bool) -> Iterator[tuple[bytes, int]]:
        """The blocks after the head, each with the number of the file's bytes read so far."""
        cells = sum(map(len, self._layout.sample))
        characters = sum(len(cell) + 1 for row in self._layout.sample for cell in row)
        size = min(max(_BLOCK_CELLS * characters // max(cells, 1), HEAD_BYTES), _BLOCK_BYTES)
        if self._path:
            with self._path.open("rb") as stream:
                reader = BlockReader(stream, self._options.codec)
                reader.head()
                while block := reader.read(size):
                    yield block, stream.tell()
        elif not peek:
            while block := self._reader.read(size):
                yield block, 0
