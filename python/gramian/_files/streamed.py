"""Tables that are read a frame at a time, and joined only for the fits that need all the rows."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from gramian._data.libraries import is_instance
from gramian._data.memory_table import LocalTable
from gramian._data.table import Frame, Wanted
from gramian._files.joining import joined_place


class StreamedTable(LocalTable):
    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        return self.gather_chosen(wanted, lambda frame: frame, purpose, most_rows)

    def gather_chosen(
        self, wanted: Wanted, choose: Callable[[Frame], Frame], purpose: str, most_rows: int | None
    ) -> Frame:
        parts, rows = [], 0
        with closing(self.frames(wanted)) as frames:  # type: ignore[type-var]
            for frame in map(choose, frames):
                frame.columns = {name: as_arrow(x) for name, x in frame.columns.items()}
                parts.append(frame)
                rows += frame.rows
                if most_rows is not None and rows > most_rows:
                    raise ValueError(
                        f"{purpose} needs all the rows at once, and a file or a stream is read "
                        f"into memory for that only up to {most_rows:,} rows. Load the data, or "
                        "compute it beforehand"
                    )
        return _joined_frames([part for part in parts if part.rows] or parts[:1], wanted)


def as_arrow(column: Any) -> pa.ChunkedArray:
    """NumPy's values are copied: a generator may fill the same array again."""
    if is_instance(getattr(column, "dtype", None), "pandas", "CategoricalDtype"):
        column = column.cat.as_ordered()  # Only then does Arrow keep the order of the levels.
    if is_instance(getattr(column, "array", None), "pandas.arrays", "ArrowExtensionArray"):
        column = column.array.__arrow_array__()
    elif isinstance(column, np.ndarray) or is_instance(column, "pandas", "Series"):
        column = pa.array(column.copy(), from_pandas=True)
    elif is_instance(column, "polars", "Series"):
        column = column.to_arrow()
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _joined_frames(parts: list[Frame], wanted: Wanted) -> Frame:
    place = joined_place([part.place for part in parts], (part.rows for part in parts))
    spelled = {name: kind for part in parts for name, kind in part.spelled.items()}
    columns, clocks = {}, {}
    for name in parts[0].columns:
        pieces = [part.columns[name] for part in parts]
        columns[name] = join_column(pieces)
        zones = {getattr(piece.type, "tz", None) for piece in pieces}
        if len(zones) > 1 or any(name in part.clocks for part in parts):
            clocks[name] = join_column([as_arrow(_clock(part, name)) for part in parts])
        if name in wanted.keys and spelled.get(name) == "number":
            columns[name] = spelled_numbers(columns[name])
    indexes = [part.index for part in parts]
    index = None if any(x is None for x in indexes) else indexes[0].append(indexes[1:])
    return Frame(columns, sum(part.rows for part in parts), place, index, spelled, clocks=clocks)


def _clock(frame: Frame, name: str) -> Any:
    """By pandas, since Arrow may have no database of time zones on Windows."""
    times = frame.clocks.get(name, frame.columns[name])
    return times.to_pandas().dt.tz_localize(None) if getattr(times.type, "tz", None) else times


def join_column(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One column, of a type that holds every piece. Times of several zones are put in UTC."""
    types = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pieces[0].type}

    def as_type(dtype: pa.DataType, safe: bool = True) -> pa.ChunkedArray:
        parts = (part for piece in pieces for part in piece.chunks)
        return pa.chunked_array(
            [
                pa.nulls(len(x), dtype) if x.null_count == len(x) else x.cast(dtype, safe=safe)
                for x in parts
            ],
            dtype,
        )

    if len(types) == 1:
        return as_type(*types)
    if all(map(pa.types.is_temporal, types)):
        unit = "ns" if any(getattr(dtype, "unit", None) == "ns" for dtype in types) else "us"
        choices = [pa.timestamp(unit), pa.timestamp("us"), pa.duration(unit)]
    else:
        choices = [pa.int64(), pa.uint64()] if all(map(pa.types.is_integer, types)) else []
    for dtype in choices:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return as_type(dtype)
    are_numbers = all(pa.types.is_integer(x) or pa.types.is_floating(x) for x in types)
    return as_type(pa.float64() if are_numbers else pa.string(), safe=False)


def spelled_numbers(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keys as numbers, if those are spelled just as the labels are."""
    distinct = labels.unique()
    for dtype in pa.int64(), pa.uint64(), pa.decimal128(38), pa.float64():
        with suppress(pa.ArrowInvalid):
            if distinct.cast(dtype).cast(pa.string()).equals(distinct):
                return labels.cast(dtype)
    return labels
