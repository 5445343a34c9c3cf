"""Files as a table."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gramian._data.memory_table import LocalTable
from gramian._data.table import Frame, Wanted
from gramian._files import FileOptions, FileSource, FileTable
from gramian._files.joining import joined_place


class Files(LocalTable):
    def __init__(self, source: FileSource, options: dict[str, Any], progress: bool) -> None:
        self._table = FileTable(source, FileOptions(**options))
        self.columns, self.rereadable = self._table.data_columns, self._table.rereadable
        self.paths, self.progress = self._table.paths, progress

    def find(self, name: str) -> str | None:
        return self._table.find(name)

    def lacks(self, name: str) -> str:
        return self._table.lacks(name)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        parts, rows = [], 0
        for frame in self.frames(wanted):
            parts.append(frame)
            rows += frame.rows
            if most_rows is not None and rows > most_rows:
                raise ValueError(
                    f"{purpose} needs all the rows at once, and a file is read into memory for "
                    f"that only up to {most_rows:,} rows. Load the data, or compute it beforehand"
                )
        place = joined_place([part.place for part in parts], (part.rows for part in parts))
        spelled = {name: kind for part in parts for name, kind in part.spelled.items()}
        columns, clocks = {}, {}
        for name in wanted.columns:
            pieces = [part.columns[name] for part in parts]
            columns[name] = _joined(pieces)
            zones = {getattr(piece.type, "tz", None) for piece in pieces}
            if len(zones) > 1 or any(name in part.clocks for part in parts):
                clocks[name] = _joined([_clock(part, name) for part in parts])
            if name in wanted.keys and spelled.get(name) == "number":
                columns[name] = _spelled_numbers(columns[name])
        return Frame(columns, rows, place, None, spelled, clocks=clocks)

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        table, count = self._table, len(wanted.columns)
        kinds = {name: table.kind(name) for name in wanted.labels}
        as_text = [name for name, kind in kinds.items() if kind != "time"]  # Dates sort as dates.
        # A model without columns still has a value for each row.
        copies = wanted.copies or ([] if count else table.columns[:1])
        frame = None
        for read, place, done in table.chunks(wanted.columns, as_text, copies, wanted.every_row):
            columns, clocks, spelled = dict(zip(wanted.columns, read, strict=False)), {}, {}
            for name, values in columns.items():
                if pa.types.is_struct(values.type):
                    columns[name], clocks[name] = values.flatten()
                elif kinds.get(name) in ("number", "boolean") and values.type == pa.string():
                    spelled[name] = kinds[name]
            frame = Frame(columns, len(read[0]), place, None, spelled, read[count:], clocks=clocks)
            yield frame, done / table.size if table.size else None
        if frame is None:
            empty = pa.array([], pa.float64())
            columns = dict.fromkeys(wanted.columns, empty)
            yield Frame(columns, 0, str, copies=[empty] * len(copies)), 1.0


def _clock(frame: Frame, name: str) -> pa.Array:
    times = frame.clocks.get(name, frame.columns[name])
    return pc.local_timestamp(times) if getattr(times.type, "tz", None) else times


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    """One column, of a type that holds every part. Times of several zones are put in UTC."""
    types = {part.type for part in parts}
    if len(types) == 1:
        return pa.chunked_array(parts)
    if all(map(pa.types.is_temporal, types)):
        unit = "ns" if any(getattr(dtype, "unit", None) == "ns" for dtype in types) else "us"
        choices = [pa.timestamp(unit), pa.timestamp("us"), pa.duration(unit)]
    else:
        choices = [pa.int64(), pa.uint64()] if all(map(pa.types.is_integer, types)) else []
    for dtype in choices:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return pa.chunked_array([part.cast(dtype) for part in parts])
    are_numbers = all(pa.types.is_integer(x) or pa.types.is_floating(x) for x in types)
    dtype = pa.float64() if are_numbers else pa.string()
    return pa.chunked_array([part.cast(dtype, safe=False) for part in parts])


def _spelled_numbers(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keys as numbers, if those are spelled just as the labels are."""
    distinct = labels.unique()
    for dtype in pa.int64(), pa.uint64(), pa.decimal128(38), pa.float64():
        with suppress(pa.ArrowInvalid):
            if distinct.cast(dtype).cast(pa.string()).equals(distinct):
                return labels.cast(dtype)
    return labels
