"""One Parquet file as a sequence of chunks.

It is read in slices, on demand: Polars' own batch iterator runs a gigabyte ahead of its consumer.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from .blocks import RowError
from .cells import Column, Kind, convert, to_labels
from .chunk import Chunk
from .names import Names
from .options import FileOptions

_FRAME_BYTES = 48 << 20
_SMALL_FILE_BYTES = 192 << 20


class ParquetFile:
    def __init__(self, path: Path, name: str, options: FileOptions) -> None:
        self.name, self._options, self._size = name, options, path.stat().st_size
        with self._reading():
            self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            schema = self._scan.collect_schema()
            self._height: int = self._scan.select(pl.len()).collect().item()
        self.names, self._dtypes = Names(schema.names(), name), schema.dtypes()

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

    def chunks(self, wanted: Sequence[tuple[int, Column]]) -> Iterator[Chunk]:
        # A query maps the whole row group of each of its columns, and the file may be one group.
        together = len(wanted)
        if self._size > _SMALL_FILE_BYTES:
            together = max(1, _FRAME_BYTES * len(self._dtypes) // self._size)
        selected = [pl.nth(index).alias(str(i)) for i, (index, _) in enumerate(wanted)]
        queries = [
            self._scan.select(selected[i : i + together]) for i in range(0, len(wanted), together)
        ]
        has_text = any(self.kind(index) == "text" for index, _ in wanted)
        start, row_bytes = 0, 8 * len(wanted) + 8192 * has_text  # text is measured as it comes
        while start < self._height:
            left = self._height - start
            slices = math.ceil(left * max(row_bytes, 32) / _FRAME_BYTES)
            height = math.ceil(left / slices)
            with self._reading(start):
                read = (x for query in queries for x in query.slice(start, height).collect())
                pairs = zip(read, wanted, strict=True)
                frame = pl.DataFrame({c.name: self._values(x, i, c) for x, (i, c) in pairs})
            done = self._size * (start + height) // self._height
            yield Chunk(frame, f"{self.name}, row", start + 1, range(height), done)
            start += height
            # Text is held as pages too, and copied by whoever tells its labels apart.
            text = [x for x in frame if x.dtype == pl.String]
            row_bytes = 8 * len(wanted) + sum(
                32 + 4 * int(x.estimated_size()) // height for x in text
            )

    def _values(self, values: pl.Series, index: int, column: Column) -> pl.Series:
        dtype, kind = values.dtype, self.kind(index)
        if dtype.is_nested() or dtype == pl.Binary:
            raise RowError(0, f"column {column.name!r} has type {dtype}, which can't be fitted")
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if column.as_text or column.kind == "text":
            form = "%F %T%.f" if dtype == pl.Datetime else "iso"
            text = values.dt.to_string(form) if dtype.is_temporal() else values.cast(pl.String)
            if dtype.is_float():
                text = text.set(values.is_nan(), None)
            return text if kind == "text" else to_labels(text, kind or "text")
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
