"""One CSV or TSV file, or stream, as a sequence of chunks."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import IO

import polars as pl

from gramian._errors import warn

from .blocks import HEAD_BYTES, BlockReader, RowError, ended, has_open_quote
from .cells import kind_of
from .chunk import Chunk, Column, Job, Joined, Kind, Request
from .layout import find_layout
from .names import Names
from .options import FileOptions
from .parsing import BlockParser, Parsed
from .totals import labelled_totals

_FIRST_BYTES = 1 << 16
_INFLATION = 8  # A guess, for gzip.
_MOST_JOINED = 1000  # Ctrl-C waits for them to be read.
_BLOCK_CELLS = 1 << 20
_BLOCK_BYTES = 4 << 20


class DelimitedFile:
    def __init__(self, source: str | IO[bytes], name: str, options: FileOptions) -> None:
        self.name, self._options = name, options
        self._path = source if isinstance(source, str) else None
        opened = open(source, "rb") if isinstance(source, str) else nullcontext(source)  # noqa: SIM115
        with opened as stream, self._from_line(1):
            self._reader = BlockReader(stream, options.codec)
            # What a stream holds must be judged from its head, but a file can be read again.
            step = _FIRST_BYTES if self._path else HEAD_BYTES
            blocks: list[bytes] = []
            self._layout = find_layout(self._reader.first_lines(step, blocks), options)
            head, left = b"".join(blocks), self._reader.left
            if self._path and left == math.inf:
                left = _INFLATION * os.path.getsize(self._path)
        self._above, self._head = head[: self._layout.bytes_above], head[self._layout.bytes_above :]
        self._is_whole, self.is_small = not left, len(head) + left <= _BLOCK_BYTES
        self.names = Names(self._layout.names, name)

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
        for job in self.jobs(Request([(index, Column("", "text"))]), peek=True):
            yield from (chunk.columns[0].drop_nulls() for chunk in job())

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        cells = next(filter(len, self.cells(index)), None)
        return None if cells is None else kind_of(list(cells[:1000]))

    def jobs(self, request: Request, peek: bool = False) -> Iterator[Job]:
        parser = BlockParser(self._layout, self._options, request)
        line = self._layout.lines_above + 1

        def placed(parsed: Parsed | RowError, done: int) -> Iterator[Chunk]:
            """A block's lines are known once the blocks before it are counted."""
            nonlocal line
            with self._from_line(line):
                if isinstance(parsed, RowError):
                    raise parsed
            yield Chunk(parsed.columns, partial(self._place, line, parsed.lines), done)
            line += parsed.line_count
            if parsed.had_totals and not peek:
                warn(f"{self.name}, line {line}: left out a last row of totals", UserWarning)

        def parse(block: bytes, is_last: bool, done: int) -> Iterator[Chunk]:
            try:
                return placed(parser.parse(block, is_last), done)
            except RowError as error:
                return placed(error, done)

        try:
            yield from (partial(parse, *block) for block in self._blocks(request, peek))
        except RowError as error:
            yield partial(placed, error, 0)

    def _place(self, line: int, lines: Sequence[int] | pl.Series, row: int) -> str:
        return f"{self.name}, line {line + lines[row]}"

    def _blocks(self, request: Request, peek: bool) -> Iterator[tuple[bytes, bool, int]]:
        """Each with whether it is the last, and the number of the file's bytes read so far."""
        if self._path and not self._is_whole:
            with open(self._path, "rb") as stream:
                reader, size = BlockReader(stream, self._options.codec), self._block_size(request)
                if not reader.skip(self._above):
                    raise ValueError(f"{self.name} changed while it was being read")
                while block := reader.read(size):
                    yield block, not reader.left, stream.tell()
            return
        if self._head:
            yield self._head, self._is_whole or peek, 0
        if not (self._is_whole or peek):
            size = self._block_size(request)
            while block := self._reader.read(size):
                yield block, not self._reader.left, 0

    def _block_size(self, request: Request) -> int:
        rows = self._layout.sample
        cells = sum(map(len, rows))
        characters = cells + sum(map(len, map("".join, rows)))
        # Small blocks stay in cache, but each has a cost for each column that is converted.
        most = _BLOCK_BYTES * min(1 + len(request.columns) // 8, 4)
        return min(max(_BLOCK_CELLS * characters // max(cells, 1), HEAD_BYTES), most)

    def joined(self, paths: Iterable[str], request: Request) -> Iterator[Joined]:
        """Of these files, which start with this one, as many as are small and start as it does."""
        if not (self.is_small and self._above and self._layout.sample):
            return
        parser = BlockParser(self._layout, self._options, request)

        def read(bodies: list[bytes]) -> Iterator[list[pl.Series]]:
            with suppress(RowError):
                return iter([parser.parse(b"".join(bodies)).columns])
            return iter([])

        bodies, size = [], 0
        for body in map(self._joinable, paths):
            if body is None:
                break
            bodies.append(body)
            if 2 * (size := size + len(body)) > _BLOCK_BYTES or len(bodies) == _MOST_JOINED:
                yield Joined(len(bodies), partial(read, bodies))
                bodies, size = [], 0
        if bodies:
            yield Joined(len(bodies), partial(read, bodies))

    def _joinable(self, path: str) -> bytes | None:
        """A small file's rows, if they have no open quote, no totals and no other decimal mark."""
        with suppress(RowError), open(path, "rb") as stream:
            reader = BlockReader(stream, self._options.codec)
            if not reader.skip(self._above) or _BLOCK_BYTES < reader.left < math.inf:
                return None
            body = reader.read(_BLOCK_BYTES)
            if not (
                reader.left
                or has_open_quote(body)
                or labelled_totals(body, self._layout.sep)
                or (b"," in body) > (b"," in self._head)
            ):
                return ended(body)
        return None
