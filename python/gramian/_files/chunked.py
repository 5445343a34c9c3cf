"""Tables that another library, or the caller, hands over in chunks."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from gramian._base.caching import cached_property
from gramian._data.frames import table_parts
from gramian._data.libraries import is_instance
from gramian._data.memory_table import MemoryTable
from gramian._data.table import NOT_A_TABLE, Frame, Wanted, read_once
from gramian._files.ahead import map_ahead
from gramian._files.streamed import StreamedTable

_CHUNK_ROWS = 1 << 18


class Chunked(StreamedTable):
    """Nothing is read until `columns` is asked for."""

    def __init__(self, data: Any, progress: bool) -> None:
        self._data, self.progress = data, progress
        self._started = False
        self._rows: int | None = None  # Of the first whole pass.
        self._squares: dict[str, float] = {}  # A column's sum, in the first pass that took it.

    @abstractmethod
    def _names(self) -> Sequence[str]: ...

    @abstractmethod
    def _chunks(self, names: list[str]) -> Iterable[Any]:
        """Tables in memory, with at least these columns."""

    @cached_property
    def columns(self) -> Sequence[str]:
        return self._names()

    @property
    def refuses_unread(self) -> bool:  # type: ignore[override]
        return not self.rereadable

    def gather_chosen(
        self, wanted: Wanted, choose: Callable[[Frame], Frame], purpose: str, most_rows: int | None
    ) -> Frame:
        if most_rows is not None and not self.rereadable:  # It would fail with its rows spent.
            raise read_once(purpose)
        return super().gather_chosen(wanted, choose, purpose, most_rows)

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        names = list(dict.fromkeys(map(self.require, wanted.columns))) or [*self.columns[:1]]
        for name in names:
            if (times := self.columns.count(name)) > 1:
                raise ValueError(f"the data has {times} columns named {name!r}")
        if self._started and not self.rereadable:
            raise read_once("this")
        self._started, start, squares = True, 0, 0.0
        numbers = (name for name in wanted.columns if name not in wanted.labels)
        witness = next(numbers, None) if self.rereadable else None
        for chunk in self._chunks(names):
            try:
                frames = _in_memory(chunk).cut(wanted)
            except ValueError as error:
                raise ValueError(f"in the chunk from row {start}, {error}") from None
            for frame in filter(lambda frame: frame.rows, frames):
                squares += _sum_of_squares(frame.columns[witness]) if witness else 0
                keys = {name: _lasting(frame.columns[name]) for name in wanted.keys}
                columns = {**frame.columns, **keys}
                yield replace(frame, columns=columns, place=partial(_place, start)), None
                start += frame.rows
        if self._rows not in (None, start):
            raise ValueError(f"the data gave {self._rows:,} rows, and {start:,} when read again")
        self._rows = start
        if witness and not math.isclose(self._squares.setdefault(witness, squares), squares):
            raise ValueError(f"the data gave other values of {witness!r} when read again")
        if start == 0:
            yield Frame(dict.fromkeys(wanted.columns, pa.array([], pa.float64())), 0, str), None


class ArrowStream(Chunked):
    """Anything with `__arrow_c_stream__`. Only what knows its length is taken to start anew."""

    def __init__(self, data: Any, progress: bool) -> None:
        super().__init__(data, progress)
        self.rereadable = isinstance(data, Sized) and not isinstance(data, Iterator)
        self._unread: pa.RecordBatchReader | None = None

    def _names(self) -> Sequence[str]:
        try:
            self._unread = pa.RecordBatchReader.from_stream(self._data)
        except pa.ArrowInvalid:  # A stream of one column.
            raise TypeError(NOT_A_TABLE.format(type(self._data).__name__)) from None
        return list(self._unread.schema.names)

    def _chunks(self, names: list[str]) -> Iterable[Any]:
        reader, self._unread = self._unread, None
        batches = pa.RecordBatchReader.from_stream(self._data) if reader is None else reader
        return _as_tables(batch.select(names) for batch in batches)


class DuckDBRelation(Chunked):
    def _names(self) -> Sequence[str]:
        return list(self._data.columns)

    def _chunks(self, names: list[str]) -> Iterable[Any]:
        quoted = ('"{}"'.format(name.replace('"', '""')) for name in names)
        return pa.RecordBatchReader.from_stream(self._data.project(", ".join(quoted)))  # type: ignore[no-any-return]


class ArrowDataset(Chunked):
    def _names(self) -> Sequence[str]:
        return list(self._data.schema.names)

    def _chunks(self, names: list[str]) -> Iterable[Any]:
        """Arrow's own threaded scan piles up a gigabyte or two before a slower reader."""
        data = self._data
        if (files := _parquet_files(data)) is None:
            batches = data.to_batches(
                columns=names, use_threads=False, batch_readahead=2, fragment_readahead=1
            )
            return _as_tables(batches)
        groups = (group for file in files for group in file.split_by_row_group())
        tables = map_ahead(lambda group: group.to_table(data.schema, names), groups)
        return _as_tables(batch for table in tables for batch in table.to_batches())


def _parquet_files(dataset: Any) -> Iterable[Any] | None:
    if is_instance(getattr(dataset, "format", None), "pyarrow.dataset", "ParquetFileFormat"):
        with suppress(ValueError):  # A filtered dataset does not list them.
            return dataset.get_fragments()  # type: ignore[no-any-return]
    return None


class LazyFrame(Chunked):
    def _names(self) -> Sequence[str]:
        return list(self._data.collect_schema().names())

    def _chunks(self, names: list[str]) -> Iterable[Any]:
        from polars import nth  # `select` would take a name such as "*" for a pattern.

        chosen = self._data.select(nth(list(map(self.columns.index, names))))
        return chosen.collect_batches(chunk_size=_CHUNK_ROWS)  # type: ignore[no-any-return]


class TableIterable(Chunked):
    def __init__(self, data: Iterable[Any], progress: bool) -> None:
        super().__init__(data, progress)
        self.rereadable = not isinstance(data, Iterator)
        self._unread: Iterator[Any] | None = None

    def _names(self) -> Sequence[str]:
        chunks = iter(self._data)
        if not (first := list(islice(chunks, 1))):
            raise ValueError("the data has no tables: it is empty, or has been read already")
        if table_parts(first[0]) is None:
            kinds = f"{type(self._data).__name__} of {type(first[0]).__name__}"
            raise TypeError(NOT_A_TABLE.format(kinds))
        self._unread = chain(first, chunks)
        return _in_memory(first[0]).columns

    def _chunks(self, names: list[str]) -> Iterable[Any]:
        chunks, self._unread = self._unread, None
        return self._data if chunks is None else chunks


def open_chunked(data: Any, progress: bool) -> Chunked:
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        return DuckDBRelation(data, progress)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return ArrowDataset(data, progress)
    if is_instance(data, "polars", "LazyFrame"):
        return LazyFrame(data, progress)
    if is_instance(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return ArrowStream(data, progress)
    if isinstance(data, Iterable) and not hasattr(data, "shape"):
        return TableIterable(data, progress)
    raise TypeError(NOT_A_TABLE.format(type(data).__name__))


def _in_memory(chunk: Any) -> MemoryTable:
    if (parts := table_parts(chunk)) is None:
        raise TypeError(f"a chunk of the data is a {type(chunk).__name__}, not a table")
    return MemoryTable(chunk, *parts, False)


def _sum_of_squares(column: Any) -> float:
    """It shows a query that draws another sample, in any order of rows. 0 unless of doubles."""
    dtype = str(column.type if hasattr(column, "type") else column.dtype)
    if dtype.lower() not in ("double", "float64"):
        return 0.0
    values = np.asarray(column, np.float64)
    total = float(np.einsum("i,i", values, values))
    return _sum_of_squares(values[~np.isnan(values)]) if math.isnan(total) else total


def _lasting(keys: Any) -> Any:
    """Keys may be looked up after the next chunk, for which a generator may refill its arrays."""
    return keys.copy() if isinstance(getattr(keys, "dtype", None), np.dtype) else keys


def _place(start: int, row: int) -> str:
    return f"row {start + row}"


def _as_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Small batches go together, without a copy, since each frame has a cost."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        if rows >= _CHUNK_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
