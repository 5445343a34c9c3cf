"""A path, a glob, a list of them or a stream, as one table whose columns are matched by name."""

import glob
import os
import sys
import weakref
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeAlias

import polars as pl

from .cells import Column, Kind
from .chunk import Chunk
from .dates import find_order, needs_order
from .delimited import DelimitedFile
from .labels import LabelWatch
from .options import FileOptions
from .parquet import ParquetFile

PathLike: TypeAlias = str | os.PathLike[str]
FileSource: TypeAlias = PathLike | Sequence[PathLike] | IO[bytes]
File: TypeAlias = DelimitedFile | ParquetFile


class FileTable:
    """Reads the start of the first file at once, and the rest as frames are asked for."""

    def __init__(self, source: FileSource, options: FileOptions | None = None) -> None:
        self._options = options or FileOptions()
        self.paths: list[Path] = []
        self._first: File
        if source == "-":
            self._first = DelimitedFile(sys.stdin.buffer, "standard input", self._options)
        elif isinstance(source, str | os.PathLike | Sequence):
            patterns = [source] if isinstance(source, str | os.PathLike) else source
            paths = [path for pattern in patterns for path in _expand(pattern)]
            if not paths:
                raise ValueError("the list of files is empty")
            if len(paths) == 1 and not paths[0].is_file():  # a pipe, as from <(...) in a shell
                stream = paths[0].open("rb")
                weakref.finalize(self, stream.close)
                self._first = DelimitedFile(stream, str(paths[0]), self._options)
            else:
                self.paths = paths
                self._first = self._open(paths[0])
        else:
            self._first = DelimitedFile(source, "the stream", self._options)
        self._stamps = [_stamp(path) for path in self.paths]
        self._kinds: dict[str, Kind] = {}
        self._orders: dict[str, bool | None] = {}
        self._latest: tuple[int, Chunk] | None = None
        self._started = False
        self.columns: list[str] = self._first.names.all
        #: Whether `frames` can be called more than once.
        self.rereadable = bool(self.paths)
        #: The fraction of the bytes that the current pass has read; None for a stream.
        self.progress: float | None = 0.0 if self.paths else None

    def find(self, name: str) -> str | None:
        """The column of that name, or else one that differs only in case or word separators."""
        found = self._first.names.matches(name)
        return self.columns[found[0]] if found else None

    def lacks(self, name: str) -> str:
        """The message for a name that `find` does not know."""
        return self._first.names.lacks(name)

    def kind(self, name: str) -> Kind:
        """Judged from the column's first values. `frames` refuses a later one of another kind."""
        if name not in self._kinds:
            kinds = (file.kind(file.names.position(name)) for file in self._files())
            self._kinds[name] = next(filter(None, kinds), "number")
        return self._kinds[name]

    def frames(
        self, columns: Sequence[str], as_text: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """The columns in frames of bounded size, none empty, in the order of files and rows."""
        if self._started and not self.rereadable:
            raise ValueError(
                f"{self._first.name} can be read only once, and this needs a second pass; "
                "save the data to a file and give its path"
            )
        if not columns:
            raise ValueError("no column was asked for")
        wanted = [self._column(name, name in as_text) for name in dict.fromkeys(columns)]
        self._started = True
        return self._frames(wanted)

    def locate(self, row: int) -> str:
        """The file and line of a row, counted from 0 over all frames.

        It costs nothing for a row of the latest frame, and a pass up to the row otherwise.
        """
        if self._latest and 0 <= row - self._latest[0] < self._latest[1].frame.height:
            return self._latest[1].place(row - self._latest[0])
        start = 0
        for file in self._files() if self.rereadable else ():
            for chunk in file.chunks([(0, Column("first", "text", as_text=True))]):
                if row < start + chunk.frame.height:
                    return chunk.place(row - start)
                start += chunk.frame.height
        return f"{self._first.name}, data row {row + 1}"

    def _open(self, path: Path) -> File:
        with path.open("rb") as stream:
            is_parquet = stream.read(4) == b"PAR1"
        return (ParquetFile if is_parquet else DelimitedFile)(path, str(path), self._options)

    def _files(self) -> Iterator[File]:
        for i, path in enumerate(self.paths):
            if _stamp(path) != self._stamps[i]:
                raise ValueError(f"{path} changed while it was being read")
            yield self._open(path) if i else self._first
        if not self.paths:
            yield self._first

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
                order = find_order(cells)
                if order is not None:
                    return order
                if not any(map(needs_order, cells.head(100))):
                    break
        return None

    def _frames(self, columns: list[Column]) -> Iterator[pl.DataFrame]:
        watches = {column.name: LabelWatch(column) for column in columns if column.kind == "text"}
        sizes = [size for size, _ in self._stamps] or [0]
        row, done, total = 0, 0, sum(sizes)
        for file, size in zip(self._files(), sizes, strict=True):
            for chunk in file.chunks([(file.names.position(x.name), x) for x in columns]):
                for name, watch in watches.items():
                    watch.check(chunk.frame.get_column(name).alias(""), chunk.place)
                if total:
                    self.progress = (done + chunk.bytes_done) / total
                if chunk.frame.height:
                    self._latest = row, chunk
                    yield chunk.frame
                    row += chunk.frame.height
            done += size
        self.progress = 1.0 if total else None


def _expand(pattern: PathLike) -> list[Path]:
    """What exists is taken literally, so a folder named "run [2]" needs no escapes."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name its files, as in '{path / '*.csv'}'")
    if path.exists():
        return [path]
    root = next(parent for parent in path.parents if parent.is_dir())
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    if paths := [root / name for name in sorted(found) if (root / name).is_file()]:
        return paths
    raise FileNotFoundError(f"no file matches {os.fspath(pattern)!r}")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
