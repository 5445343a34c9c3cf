"""Arrow's encodings and extension types, turned into the plain columns that they stand for."""

import json
import sys
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._data.libraries import is_instance
from gramian._data.orders import common_order

_WITH_OFFSETS = {"string_view": "large_string", "binary_view": "large_binary"}


def column_at(table: Any, position: int) -> Any:
    """A table's column. Arrow leaves an extension type that it lacks in the field's metadata."""
    column, metadata = table.column(position), table.field(position).metadata or {}
    if b"ARROW:extension:name" not in metadata or _is_extension(column.type):
        return column
    pa, name = sys.modules["pyarrow"], metadata[b"ARROW:extension:name"].decode()
    if name != "pandas.period":
        return pa.opaque(column.type, name, "unknown").wrap_array(column)
    frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    periods = require("pandas", "tables").PeriodIndex([], freq=frequency)
    return pa.array(periods.array).type.wrap_array(column)


def decoded(column: Any) -> Any:
    """The same values, in a type that hides nothing. Columns that are not Arrow's are unchanged.

    An Arrow column, also one in pandas or under a Polars extension type, becomes a ChunkedArray.
    It has no run-ends and no bool8, and if it has a dictionary, then one for all its chunks,
    without nulls. pandas' periods and intervals become a Series.
    """
    if type(column) is np.ndarray:
        return column
    if is_instance(column, "pyarrow", "ChunkedArray"):
        return _decoded(column)
    if is_instance(column, "pyarrow", "Array"):
        return _decoded(sys.modules["pyarrow"].chunked_array([column]))
    dtype = getattr(column, "dtype", None)
    if is_instance(dtype, "pandas", "ArrowDtype"):
        return _decoded(getattr(column, "array", column).__arrow_array__())
    if is_instance(dtype, "polars", "BaseExtension"):
        return decoded(column_at(column.to_frame().to_arrow(), 0))
    return column


def _decoded(column: Any) -> Any:
    pa, arrow_type = sys.modules["pyarrow"], column.type
    chunks = column.chunks or [pa.nulls(0, arrow_type)]
    if pa.types.is_dictionary(arrow_type):
        return _with_one_dictionary(chunks, arrow_type.ordered)
    if pa.types.is_run_end_encoded(arrow_type):
        return _decoded(pa.chunked_array(list(map(_without_run_ends, chunks))))
    if pa.types.is_decimal(arrow_type) and arrow_type.bit_width < 128:
        return column.cast(pa.decimal128(arrow_type.precision, arrow_type.scale))
    if _is_extension(arrow_type):
        if arrow_type.extension_name == "arrow.bool8":
            return storage(column).cast("bool")
        if arrow_type.extension_name == "arrow.json":
            return storage(column)
        if arrow_type.extension_name in ("pandas.period", "pandas.interval"):
            return column.to_pandas()
    return column


def _is_extension(arrow_type: Any) -> bool:
    return is_instance(arrow_type, "pyarrow", "BaseExtensionType")


def storage(column: Any) -> Any:
    """What a ChunkedArray of an extension type is stored as; any other is unchanged."""
    if not _is_extension(column.type):
        return column
    chunks = [chunk.storage for chunk in column.chunks]
    return sys.modules["pyarrow"].chunked_array(chunks, column.type.storage_type)


def _with_offsets(array: Any) -> Any:
    """Few of Arrow's functions take strings as views."""
    other = _WITH_OFFSETS.get(str(array.type))
    return array.cast(other) if other else array


def _without_run_ends(chunk: Any) -> Any:
    """Arrow's own decoder takes only some types of values."""
    rows = np.arange(chunk.offset, chunk.offset + len(chunk))
    return _with_offsets(chunk.values).take(np.searchsorted(chunk.run_ends, rows, side="right"))


def _with_one_dictionary(chunks: list[Any], ordered: bool) -> Any:
    pa = sys.modules["pyarrow"]
    values, codes = _with_offsets(chunks[0].dictionary), [chunk.indices for chunk in chunks]
    if values.null_count or not all(c.dictionary.equals(chunks[0].dictionary) for c in chunks):
        values, places, ordered = _united([_with_offsets(c.dictionary) for c in chunks], ordered)
        codes = [place.take(indices) for place, indices in zip(places, codes, strict=True)]
    if is_instance(categories := decoded(values), "pandas", "Series"):
        pandas = sys.modules["pandas"]
        codes = pa.chunked_array(codes).cast("int32").fill_null(-1)
        return pandas.Series(pandas.Categorical.from_codes(np.asarray(codes), categories, ordered))
    values, make = categories.chunk(0), pa.DictionaryArray.from_arrays
    return pa.chunked_array([make(part, values, ordered=ordered, safe=False) for part in codes])


def _united(dictionaries: list[Any], ordered: bool) -> tuple[Any, list[Any], bool]:
    """Their distinct values, each dictionary's places among those, and whether they are ordered."""
    pa = sys.modules["pyarrow"]
    entries = pa.chunked_array(dictionaries)
    encoded = storage(entries).combine_chunks().dictionary_encode()
    values = encoded.dictionary.view(entries.type)
    bounds = pairwise(accumulate(map(len, dictionaries), initial=0))
    places = [encoded.indices[begin:end] for begin, end in bounds]
    order = common_order([part.drop_null().to_pylist() for part in places]) if ordered else None
    if not order:
        return values, places, False
    ranks = pa.array(np.argsort(order), pa.int32())
    return values.take(list(order)), [ranks.take(part) for part in places], True


def take(column: Any, rows: NDArray[np.int64]) -> Any:
    """Some rows of a ChunkedArray. Arrow's own `take` would first join all its chunks."""
    pa = sys.modules["pyarrow"]
    if other := _WITH_OFFSETS.get(str(column.type)):
        return pa.array([column[row].as_py() for row in rows.tolist()], other)
    if column.num_chunks <= 1:
        return column.take(rows)
    order = np.argsort(rows)
    starts = list(accumulate(map(len, column.chunks), initial=0))
    groups = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    each = zip(column.chunks, groups, starts[:-1], strict=True)
    parts = [chunk.take(group - start) for chunk, group, start in each if len(group)]
    return pa.chunked_array(parts, column.type).take(np.argsort(order))


def ascending_rows(column: Any, rows: NDArray[np.intp]) -> Any:
    """As `take`, for many rows in order, and for an Array too."""
    mask = np.zeros(len(column), bool)
    mask[rows] = True
    try:
        return _with_offsets(column).filter(mask)
    except NotImplementedError:
        return decoded(column).filter(mask)


def as_array(column: Any) -> NDArray[Any]:
    """For a column without nulls. Those of types that NumPy lacks come as Python's objects."""
    if sys.modules["pyarrow"].types.is_time(column.type) or _is_extension(column.type):
        return np.fromiter(column.to_pylist(), object, len(column))
    return np.asarray(column)


def decimals_as_numbers(column: Any) -> Any:
    """Integers if the type is whole and they fit, and else the nearest doubles.

    Arrow's cast to doubles misses the nearest for one price in eight.
    """
    import pyarrow.compute as pc

    scale = column.type.scale
    if scale == 0:
        with suppress(ValueError):
            return column.cast("int64")
    if 0 < scale <= 22:  # Then the power of ten is exact, and so are digits below 1e15.
        digits = pc.round(pc.multiply(column.cast("float64"), 10.0**scale))
        if (pc.max(pc.abs(digits)).as_py() or 0) < 1e15:
            return pc.divide(digits, 10.0**scale)
    return column.cast("string").cast("float64")
