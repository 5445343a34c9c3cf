"""A path, a glob, a list of them or a stream, as one table whose columns are matched by name."""

import glob
import os
import sys
import weakref
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, TypeAlias

import polars as pl

from .ahead import run_ahead
from .chunk import Chunk, Column, Job, Joined, Kind, Request
from .dates import find_order, needs_order
from .delimited import DelimitedFile
from .labels import LabelWatch
from .options import FileOptions
from .parquet import ParquetFile

PathLike: TypeAlias = str | os.PathLike[str]
FileSource: TypeAlias = PathLike | Sequence[PathLike] | IO[bytes]
File: TypeAlias = DelimitedFile | ParquetFile


class FileTable:
    """Reads the start of the first file at once, and the rest as chunks are asked for."""

    def __init__(self, source: FileSource, options: FileOptions | None = None) -> None:
        self._options = options or FileOptions()
        self.paths: list[str] = []
        self._first: File
        if source == "-":
            self._first = DelimitedFile(sys.stdin.buffer, "standard input", self._options)
        elif isinstance(source, str | os.PathLike | Sequence):
            patterns = [source] if isinstance(source, str | os.PathLike) else source
            paths = [path for pattern in patterns for path in _expand(pattern)]
            if not paths:
                raise ValueError("the list of files is empty")
            if len(paths) == 1 and not os.path.isfile(paths[0]):  # a pipe, as from <(...)
                stream = open(paths[0], "rb")  # noqa: SIM115
                weakref.finalize(self, stream.close)
                self._first = DelimitedFile(stream, paths[0], self._options)
            else:
                self.paths = paths
                self._first = self._open(paths[0])
        else:
            self._first = DelimitedFile(source, "the stream", self._options)
        self._stamps = [_stamp(path) for path in self.paths] or [(0, 0)]
        self.size = sum(size for size, _ in self._stamps)  # 0 for a stream
        self._kinds: dict[str, Kind] = {}
        self._orders: dict[str, bool | None] = {}
        self._started = False
        self.columns: list[str] = self._first.names.all
        #: Whether `chunks` can be called more than once.
        self.rereadable = bool(self.paths)

    def find(self, name: str) -> str | None:
        """The column of that name, or else one that differs only in case or word separators."""
        found = self._first.names.matches(name)
        return self.columns[found[0]] if found else None

    def lacks(self, name: str) -> str:
        """The message for a name that `find` does not know."""
        return self._first.names.lacks(name)

    def kind(self, name: str) -> Kind:
        """Judged from the column's first values. `chunks` refuses a later one of another kind."""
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
        wanted = [self._column(name, name in as_text) for name in columns]
        wanted += [Column(name, "text", verbatim=True) for name in copies]
        self._started = True
        return self._watched(wanted, self._chunks(wanted, every_row))

    def _open(self, path: str) -> File:
        with open(path, "rb") as stream:
            is_parquet = stream.read(4) == b"PAR1"
        return (ParquetFile if is_parquet else DelimitedFile)(path, path, self._options)

    def _path(self, i: int) -> str:
        if _stamp(self.paths[i]) != self._stamps[i]:
            raise ValueError(f"{self.paths[i]} changed while it was being read")
        return self.paths[i]

    def _file(self, i: int) -> File:
        path = self._path(i) if self.paths else None
        return self._open(path) if path and i else self._first

    def _files(self) -> Iterator[File]:
        return map(self._file, range(len(self._stamps)))

    def _column(self, name: str, as_text: bool) -> Column:
        kind = self.kind(name)
        if kind != "time" or as_text or self._options.dayfirst is not None:
            return Column(name, kind, as_text, self._options.dayfirst)
        if name not in self._orders:
            self._orders[name] = self._find_order(name)
        return Column(name, kind, dayfirst=self._orders[name])

    def _find_order(self, name: str) -> bool | None:
        """Reads on while dates such as 01/02/2024 leave open whether the day comes first."""
        for file in self._files():
            for cells in filter(len, file.cells(file.names.position(name))):
                order = find_order(pl.Series(cells))
                if order is not None:
                    return order
                if not any(map(needs_order, cells[:100])):
                    break
        return None

    def _chunks(self, columns: list[Column], every_row: bool) -> Generator[Chunk, None, None]:
        first, jobs = self._first, self._jobs(columns, every_row)
        if isinstance(first, ParquetFile) or (first.is_small and len(self._stamps) == 1):
            results: Generator[Iterator[Chunk], None, None] = (job() for job in jobs)
        else:
            results = run_ahead(jobs, may_wait=not self.paths)
        with closing(results):
            for chunks in results:
                yield from chunks

    def _jobs(self, columns: list[Column], every_row: bool) -> Generator[Job, None, None]:
        """Small files that are alike are read as one. If that fails, each tells its own faults."""
        starts = [0, *accumulate(size for size, _ in self._stamps)]

        def counted(job: Job, i: int) -> Iterator[Chunk]:
            return (x._replace(bytes_done=starts[i] + x.bytes_done) for x in job())

        def singly(files: range) -> Iterator[Chunk]:
            for i in files:
                file = self._file(i)
                for job in file.jobs(_request(file, columns, every_row)):
                    yield from counted(job, i)

        def as_one(joined: Joined, files: range) -> Iterator[Chunk]:
            chunks = partial(singly, files)
            place = partial(_place_among, chunks)
            whole = (Chunk(read, place, starts[files.stop]) for read in joined.read())
            return _or_else(whole, chunks())

        i, count = 0, len(self._stamps)
        while i < count:
            first, file = i, self._file(i)
            request, paths = _request(file, columns, every_row), map(self._path, range(i, count))
            for joined in file.joined(paths, request) if i + 1 < count else ():
                yield partial(as_one, joined, range(i, i + joined.files))
                i += joined.files
            if i == first:
                for job in file.jobs(request):
                    yield partial(counted, job, i)
                i += 1

    def _watched(
        self, columns: list[Column], chunks: Generator[Chunk, None, None]
    ) -> Iterator[Chunk]:
        texts = (j for j, x in enumerate(columns) if x.kind == "text" and not x.verbatim)
        watches = {j: LabelWatch(columns[j]) for j in texts}
        with closing(chunks):  # A traceback would keep its threads and its file.
            for chunk in chunks:
                for j, watch in watches.items():
                    watch.check(chunk.columns[j], chunk.place)
                if len(chunk.columns[0]):
                    yield chunk


def _request(file: File, columns: list[Column], every_row: bool) -> Request:
    return Request([(file.names.position(column.name), column) for column in columns], every_row)


def _or_else(first: Iterator[Chunk], others: Iterator[Chunk]) -> Iterator[Chunk]:
    chunk = next(first, None)
    yield from [chunk] if chunk else others


def _place_among(chunks: Callable[[], Iterator[Chunk]], row: int) -> str:
    for chunk in chunks():
        if row < len(chunk.columns[0]):
            break
        row -= len(chunk.columns[0])
    return chunk.place(row)


def _expand(pattern: PathLike) -> list[str]:
    """What exists is taken literally, so a folder named "run [2]" needs no escapes."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name its files, as in '{path / '*.csv'}'")
    if path.exists():
        return [str(path)]
    root = next(parent for parent in path.parents if parent.is_dir())
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    folder = os.path.join(root, "") if root.parts else ""  # A Path for each would be slow.
    if paths := [folder + name for name in sorted(found) if os.path.isfile(folder + name)]:
        return paths
    raise FileNotFoundError(f"no file matches {os.fspath(pattern)!r}")


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
