"""A file whose columns have types of their own, as a sequence of chunks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from gramian._data.arrow import column_at, decimals_as_numbers

from .cells import convert, without_stated
from .chunk import Chunk, Column, Kind, Request, RowError
from .names import Names
from .options import FileOptions

_FRAME_BYTES = 32 << 20
_TEXT_BYTES = 128  # A guess at a label, with the copies made to tell labels apart.
_PLAIN = pa.float64(), pa.int64()


class TypedFile(ABC):
    FORMAT: str

    def __init__(self, path: str, options: FileOptions, first: "TypedFile | None") -> None:
        """What the `first` file of a table found about the same schema is not found again."""
        self.name, self._options, self._path = path, options, os.fsencode(path)
        self._size = os.path.getsize(path)
        self._schema: pa.Schema = self._read_schema()
        self._fields: list[str] = self._schema.names
        self._kinds: list[Kind | None]
        self.names: Names
        if first is not None and self._schema.equals(first._schema):
            self._kinds, self.names = first._kinds, first.names
        else:
            self._kinds = list(map(_kind, self._schema))
            self.names = Names(self._fields, path, ())

    @abstractmethod
    def _read_schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batches(self, names: list[str], rows: int) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Each of about so many rows at most, with the fraction of the file that ends there."""

    @contextmanager
    def _opened(self) -> Iterator[pa.OSFile]:
        try:
            with pa.OSFile(self._path) as source:
                yield source
        except pa.ArrowNotImplementedError as error:
            raise ValueError(f"{self.name}: pyarrow can't read this file ({error})") from None
        except (pa.ArrowInvalid, pa.ArrowIndexError, OSError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            problem = f"the {self.FORMAT} file is truncated or damaged ({cause})"
            raise ValueError(f"{self.name}: {problem}") from None

    def _place(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row + 1}"

    def cells(self, index: int) -> Iterator[list[str]]:
        """Nothing: the type tells all there is to learn about a column."""
        return iter(())

    def kind(self, index: int) -> Kind | None:
        """None if the column is empty."""
        return self._kinds[index]

    def chunks(self, request: Request) -> Generator[Chunk, None, None]:
        names = list(dict.fromkeys(self._fields[i] for i, _ in request.columns))
        row_bytes = sum(_TEXT_BYTES if self._kinds[i] == "text" else 8 for i, _ in request.columns)
        start, nrows = 0, self._options.nrows
        try:
            for batch, done in self._batches(names, max(_FRAME_BYTES // row_bytes, 1)):
                batch = batch if nrows is None else batch[: nrows - start]
                columns = [self._values(batch, *x) for x in request.columns]
                yield Chunk(columns, partial(self._place, start), int(self._size * done))
                if (start := start + len(batch)) == nrows:
                    return
        except RowError as error:
            raise ValueError(f"{self._place(start, error.position)}: {error}") from None

    def _values(self, batch: pa.RecordBatch, index: int, column: Column) -> pa.Array:
        name, kind = self._fields[index], self._kinds[index]
        values = batch.column(name)
        if kind == "other":
            values = column_at(batch, batch.schema.get_field_index(name))
        dtype = values.type
        if kind == column.kind == "number" and dtype in _PLAIN and not self._options.stated_missing:
            return values
        if pa.types.is_nested(dtype):
            raise RowError(0, f"column {column.name!r} has type {dtype}, which can't be fitted")
        if column.verbatim:
            return values
        if pa.types.is_decimal(dtype) and (self._options.stated_missing or not column.as_text):
            values = decimals_as_numbers(values)
        elif kind in ("text", None) and not (pa.types.is_dictionary(dtype) and column.is_label):
            values = values.cast(pa.string())
        values = without_stated(values, self._options)
        if kind == column.kind or column.as_text:
            return values
        if kind in ("text", None) and column.kind != "other":
            return convert(values, column, ".", self._options.decimal is not None)
        if column.kind == "text" and kind != "other":
            return values.cast(pa.string())
        raise RowError(0, f"column {column.name!r} has type {dtype}, unlike in an earlier file")


def _kind(field: pa.Field) -> Kind | None:
    dtype, types = field.type, pa.types
    if types.is_null(dtype):
        return None
    if b"ARROW:extension:name" in (field.metadata or ()):
        return "other"
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return "number"
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return "time"
    if types.is_dictionary(dtype) or dtype in (
        pa.string(),
        pa.large_string(),
        pa.string_view(),
    ):
        return "text"
    return "boolean" if types.is_boolean(dtype) else "other"
