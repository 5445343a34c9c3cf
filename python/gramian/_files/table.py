"""Paths, folders, globs or a stream, as one table whose columns are matched by name."""

import io
import os
import stat
import sys
import weakref
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple, TypeAlias

from .ahead import read_ahead
from .chunk import Chunk, Column, Kind, Request
from .dates import find_order, needs_order
from .delimited import DelimitedFile
from .formats import File, open_file
from .joining import join_small
from .labels import LabelWatch
from .options import FileOptions
from .partitions import Partitions
from .paths import expand_all
from .typed import TypedFile

PathLike: TypeAlias = str | os.PathLike[str]
FileSource: TypeAlias = PathLike | Sequence[PathLike] | IO[bytes]

_AHEAD_BYTES = 1 << 22  # For less, a thread saves nothing. Text has threads of its own.


class _Stamp(NamedTuple):
    size: int
    modified: int
    changed: int  # Unlike `modified`, a program that copies over a file can't set this back.


class FileTable:
    """Reads the start of the first file at once, and the rest as chunks are asked for."""

    def __init__(self, source: FileSource, options: FileOptions | None = None) -> None:
        self._options = options or FileOptions()
        self.paths: list[str] = []
        patterns: Sequence[PathLike] = []
        stream, name = (sys.stdin.buffer, "standard input") if source == "-" else (source, "")
        if isinstance(stream, str | os.PathLike | Sequence):
            patterns = [stream] if isinstance(stream, str | os.PathLike) else stream
            self.paths = expand_all(patterns)
            if not self.paths:
                raise ValueError("the list of files is empty")
            if len(self.paths) == 1 and not os.path.isfile(self.paths[0]):  # a pipe, as from <(...)
                name = self.paths.pop()
                stream = open(name, "rb")  # noqa: SIM115
                weakref.finalize(self, stream.close)
        limited = self._options.nrows_of
        if limited is not None and not (
            self.paths and set(limited) >= set(map(os.path.realpath, self.paths))
        ):
            self._options = replace(self._options, nrows=None)
        self._sources: Sequence[Any] = self.paths or [stream]
        self._stamps = list(map(_stamp, self._sources))
        self._stream_name = name or "the stream"
        self._first = (
            open_file(self.paths[0], self._options, None)
            if self.paths
            else DelimitedFile(self._sources[0], self._stream_name, self._options)
        )
        self.size = sum(stamp.size for stamp in self._stamps) if self.paths else 0
        self._kinds: dict[str, Kind] = {}
        self._orders: dict[str, bool | None] = {}
        self._started = False
        self._partitions = Partitions(self.paths, patterns, self._first.names)
        self.columns: list[str] = self._first.names.all + self._partitions.names.all
        #: Without row numbers and the like.
        self.data_columns: list[str] = self._first.names.of_data + self._partitions.names.of_data
        #: Whether `chunks` can be called more than once.
        self.rereadable = bool(self.paths)

    def find(self, name: str) -> str | None:
        """The column of that name, or else one that differs only in case or word separators."""
        found = self._first.names.matches(name)
        return self.columns[found[0]] if found else self._partitions.find(name)

    def lacks(self, name: str) -> str:
        """The message for a name that `find` does not know."""
        return self._first.names.lacks(name)

    def kind(self, name: str) -> Kind:
        """Judged from the column's first values. `chunks` refuses a later one of another kind."""
        if key := self._partitions.find(name):
            return self._partitions.kind(key)
        if name not in self._kinds:
            kinds = (file.kind(file.names.position(name)) for file in self._files())
            self._kinds[name] = next(filter(None, kinds), "number")
        return self._kinds[name]

    def chunks(
        self,
        columns: Sequence[str],
        as_text: Collection[str] = (),
        copies: Sequence[str] = (),
        every_row: bool = False,
    ) -> Iterator[Chunk]:
        """The columns, then the copies, in chunks of bounded size, none empty, in file order.

        With `every_row`, a row of empty cells is a row of missing values, and is not skipped.
        """
        if self._started and not self.rereadable:
            raise ValueError(
                f"{self._first.name} can be read only once, and this needs a second pass; "
                "save the data to a file and give its path"
            )
        self._check_unchanged()
        wanted = [self._column(name, name in as_text) for name in columns]
        wanted += [Column(name, "text", verbatim=True) for name in copies]
        self._started = True
        return self._chunks(wanted, every_row)

    def _open(self, i: int) -> File:
        return open_file(self.paths[i], self._options, self._first) if i else self._first

    def _check_unchanged(self) -> None:
        for source, stamp in zip(self._sources, self._stamps, strict=True):
            if _stamp(source) != stamp:
                name = source if self.paths else self._stream_name
                raise ValueError(f"{name} changed while it was being read")

    def _files(self) -> Iterator[File]:
        return map(self._open, range(len(self._sources)))

    def _column(self, name: str, as_text: bool) -> Column:
        kind = self.kind(name)
        if self._partitions.find(name):
            return Column(name, kind, as_text)
        if kind != "time" or as_text or self._options.dayfirst is not None:
            return Column(name, kind, as_text, self._options.dayfirst)
        if name not in self._orders:
            self._orders[name] = self._find_order(name)
        return Column(name, kind, dayfirst=self._orders[name])

    def _find_order(self, name: str) -> bool | None:
        """Reads on while dates such as 01/02/2024 leave open whether the day comes first."""
        for file in self._files():
            for cells in filter(len, file.cells(file.names.position(name))):
                order = find_order(cells)
                if order is not None:
                    return order
                if not any(map(needs_order, cells[:100])):
                    break
        return None

    def _chunks(self, columns: list[Column], every_row: bool) -> Iterator[Chunk]:
        texts = (j for j, x in enumerate(columns) if x.kind == "text" and not x.verbatim)
        watches = {j: LabelWatch(columns[j]) for j in texts}
        try:
            with ExitStack() as stack:  # A traceback would keep the readers' threads.
                of_files = stack.enter_context(closing(self._chunks_of_files(columns, every_row)))
                chunks = join_small(of_files)
                if isinstance(self._first, TypedFile) and self.size > _AHEAD_BYTES:
                    chunks = stack.enter_context(closing(read_ahead(chunks)))
                for chunk in chunks:
                    for j, watch in watches.items():
                        watch.check(chunk.columns[j], chunk.place)
                    yield chunk
        except ValueError:
            self._check_unchanged()  # What seems ragged may have been rewritten.
            raise
        self._check_unchanged()

    def _chunks_of_files(
        self, columns: list[Column], every_row: bool
    ) -> Generator[Chunk, None, None]:
        keys = {j: key for j, x in enumerate(columns) if (key := self._partitions.find(x.name))}
        own = [x for j, x in enumerate(columns) if j not in keys]
        own = own or [Column(self.columns[0], "text", verbatim=True)]  # It counts the rows.
        above, names = 0, None
        for i, file in enumerate(self._files()):
            if file.names is not names:  # Files that are alike share theirs.
                (names := file.names).check_distinct([x.name for x in own if not x.verbatim])
                request = Request([(names.position(x.name), x) for x in own], every_row)
            with closing(file.chunks(request)) as chunks:
                for read, place, done in filter(lambda chunk: len(chunk.columns[0]), chunks):
                    whole = list(read)
                    for j, key in keys.items():
                        rows, as_text = len(read[0]), columns[j].as_text or columns[j].verbatim
                        whole.insert(j, self._partitions.column(key, i, rows, as_text))
                    yield Chunk(whole[: len(columns)], place, above + done)
            above += self._stamps[i].size


def _stamp(source: str | IO[bytes]) -> _Stamp:
    """Of a path, or of the file that a stream reads. A pipe and bytes in memory have none."""
    with suppress(AttributeError, io.UnsupportedOperation):
        status = os.stat(source if isinstance(source, str) else source.fileno())
        if stat.S_ISREG(status.st_mode):
            return _Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _Stamp(0, 0, 0)
