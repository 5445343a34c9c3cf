"""One Parquet file as a sequence of chunks.

It is read in slices, on demand: Polars' own batch iterator runs a gigabyte ahead of its consumer.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial

import polars as pl

from .blocks import RowError
from .cells import by_distinct, convert, to_labels, without_stated
from .chunk import Chunk, Column, Job, Joined, Kind, Request
from .names import Names
from .options import FileOptions

_FRAME_BYTES = 48 << 20
_SMALL_FILE_BYTES = 192 << 20
_JOINED_BYTES = 16 << 20


class ParquetFile:
    def __init__(self, path: str, name: str, options: FileOptions) -> None:
        self.name, self._options, self._path = name, options, path
        self._size = os.path.getsize(path)
        with self._reading():
            self._scan = _scan([path])
            schema = self._scan.collect_schema()
        self.names, self._dtypes = Names(schema.names(), name), schema.dtypes()

    @cached_property
    def _height(self) -> int:
        with self._reading():
            return int(self._scan.select(pl.len()).collect().item())

    @contextmanager
    def _reading(self, row: int = 0) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise ValueError(f"{self.name}, row {row + error.position + 1}: {error}") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            place = f"{self.name}, after row {row}" if row else self.name
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"{place}: the Parquet file is truncated or damaged ({cause})"
            ) from None

    def cells(self, index: int) -> Iterator[pl.Series]:
        """Nothing: the dtype tells all there is to learn about a column."""
        return iter(())

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        dtype = self._dtypes[index]
        if dtype == pl.Null:
            return None
        if dtype.is_numeric():
            return "number"
        if dtype in (pl.Date, pl.Datetime, pl.Duration):
            return "time"
        return "boolean" if dtype == pl.Boolean else "text"

    def jobs(self, request: Request) -> Iterator[Job]:
        """One, which reads nothing until its chunks are taken."""
        yield partial(self._chunks, request)

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        # A query maps the whole row group of each of its columns, and the file may be one group.
        together = count = len(request.columns)
        if self._size > _SMALL_FILE_BYTES:
            together = max(1, _FRAME_BYTES * len(self._dtypes) // self._size)
        selected = _selected(request)
        queries = [self._scan.select(selected[i : i + together]) for i in range(0, count, together)]
        has_text = any(self.kind(index) == "text" for index, _ in request.columns)
        start, row_bytes = 0, 8 * count + 8192 * has_text  # text is measured as it comes
        while True:
            most = _frame_rows(row_bytes)
            with self._reading(start):
                read = [x for query in queries for x in query.slice(start, most).collect()]
                columns = self._converted(read, request)
            height, place = len(read[0]), partial(self._place, start)
            if height < most or start + height == self._height:  # Counting rows takes a query.
                yield Chunk(columns, place, self._size)
                return
            start += height
            yield Chunk(columns, place, self._size * start // self._height)
            # Text is held as pages too, and copied by whoever tells its labels apart.
            text = [x for x in columns if x.dtype == pl.String]
            row_bytes = 8 * count + sum(32 + 4 * int(x.estimated_size()) // height for x in text)

    def _place(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row + 1}"

    def joined(self, paths: Iterable[str], request: Request) -> Iterator[Joined]:
        """Of these files, which start with this one, as many as are small."""
        most, small = _frame_rows(16 * len(request.columns)), []
        # Taking this file's rows for each of its bytes as typical, half a frame's worth.
        room = min(_JOINED_BYTES, self._size * most // max(2 * self._height, 1))
        for path in paths:
            if (room := room - os.path.getsize(path)) < 0:
                break
            small.append(path)

        def read() -> Iterator[list[pl.Series]]:
            with suppress(ValueError), self._reading():
                frame = _scan(small).select(_selected(request)).head(most).collect()
                if frame.height < most:
                    yield self._converted(frame.rechunk().get_columns(), request)

        if len(small) > 1:
            yield Joined(len(small), read)

    def _converted(self, read: list[pl.Series], request: Request) -> list[pl.Series]:
        pairs = zip(read, request.columns, strict=True)
        return [self._values(values.alias(""), *wanted) for values, wanted in pairs]

    def _values(self, values: pl.Series, index: int, column: Column) -> pl.Series:
        dtype, kind = values.dtype, self.kind(index)
        if dtype.is_nested() or dtype == pl.Binary:
            raise RowError(0, f"column {column.name!r} has type {dtype}, which can't be fitted")
        if column.verbatim:
            return values
        values = without_stated(values.cast(pl.String) if kind == "text" else values, self._options)
        if column.is_label:
            if dtype.is_temporal():
                return values.dt.to_string("%F %T%.f" if dtype == pl.Datetime else "iso")
            text = (values.fill_nan(None) if dtype.is_float() else values).cast(pl.String)
            is_fraction = kind == "number" and not dtype.is_integer()
            return by_distinct(text, partial(to_labels, kind="number")) if is_fraction else text
        if kind in ("text", None):
            return convert(values.cast(pl.String), column, self._options)
        if kind != column.kind:
            message = f"column {column.name!r} holds {kind}s, but {column.kind}s in an earlier file"
            raise RowError(0, message)
        if isinstance(dtype, pl.Decimal):
            whole = (
                dtype.scale == 0 and values.cast(pl.Int64, strict=False).count() == values.count()
            )
            return values.cast(pl.Int64 if whole else pl.Float64)
        return values


def _scan(paths: list[str]) -> pl.LazyFrame:
    absolute = [path if os.path.isabs(path) else os.path.join(os.getcwd(), path) for path in paths]
    return pl.scan_parquet(absolute, glob=False, hive_partitioning=False)


def _selected(request: Request) -> list[pl.Expr]:
    return [pl.nth(index).alias(str(i)) for i, (index, _) in enumerate(request.columns)]


def _frame_rows(row_bytes: int) -> int:
    return max(_FRAME_BYTES // max(row_bytes, 32), 1)
