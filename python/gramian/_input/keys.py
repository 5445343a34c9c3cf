"""A column of keys, as its sorted distinct values and a code for each row.

The core numbers anything that is stored as numbers, in place. Other keys are first replaced by
integers, by the library that holds them, and only one of each is looked at here.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import keys as core
from gramian._input.arrays import _is_missing
from gramian._input.columns import Columns, Labels
from gramian._input.sample import Sample, _check_aligned
from gramian._input.series import is_instance, series_columns

_BLOCK = 1 << 14


@dataclass(frozen=True, slots=True)
class Keys:
    coder: core.Coder
    distinct: Any  # A pandas Index if the keys came from pandas, and else an array.
    name: Any

    @property
    def values(self) -> NDArray[Any]:
        """The distinct keys in ascending order, or in the order of their categories."""
        return np.asarray(self.distinct)

    @property
    def first_missing(self) -> int:
        return self.coder.first_missing


def read_keys(source: Any, role: str, sample: Sample, threads: int) -> Keys:
    """The keys of a sample's rows. Messages call them `role`."""
    index = source.index if is_instance(source, "pandas", "Series") else None
    source = _one_column(source, role)
    shape = Columns(np.empty(0), len(source), Labels(1, True), index)
    for other_role, other in (("X", sample.x), ("y", sample.y), ("weights", sample.weights)):
        if other is not None:
            _check_aligned(other_role, other, role, shape)
    try:
        numbers, ordered = _as_numbers(source)
        coder = core.Coder(series_columns(numbers, role, "second").view, threads)
        if numbers is not source:
            coder.renumber(_ranks(_objects(_take(source, coder.first_rows())), ordered))
    except TypeError as error:
        raise TypeError(f"the keys in {role} must be hashable and sortable: {error}") from None
    if coder.first_missing >= 0 and not sample.drop:
        raise ValueError(
            f"{role} has a missing value (NaN, NaT, null or masked) at row {coder.first_missing}; "
            'pass missing="drop" to leave such rows out'
        )
    distinct = _take(source, coder.first_rows())
    if is_instance(source, "pandas", "Series"):
        distinct = sys.modules["pandas"].Index(distinct, name=source.name)
    else:
        distinct = _narrowed(np.asarray(distinct))
    return Keys(coder, distinct, getattr(source, "name", None))


def _one_column(source: Any, role: str) -> Any:
    """`source` as a pandas or Polars Series, an Arrow ChunkedArray or a NumPy vector."""
    if is_instance(source, "pandas", "Series") or is_instance(source, "polars", "Series"):
        return source
    if is_instance(source, "pandas", "Index") or is_instance(
        source, "pandas.api.extensions", "ExtensionArray"
    ):
        return sys.modules["pandas"].Series(source, copy=False)
    if is_instance(source, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_chunks(source)
    if isinstance(source, list | tuple):
        return np.fromiter(source, object, len(source))  # NumPy would make text of [1, "1"].
    values = np.asanyarray(source)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        found = f"has shape {values.shape}" if values.ndim else f"is {source!r}"
        raise ValueError(f"{role} must be one column with a key for each row, but {found}")
    return values


def _arrow_chunks(source: Any) -> Any:
    pa = sys.modules["pyarrow"]
    column = pa.chunked_array(getattr(source, "chunks", [source]), source.type)
    if pa.types.is_dictionary(column.type) and any(c.dictionary.null_count for c in column.chunks):
        return column.cast(column.type.value_type)  # Arrow cannot unify such dictionaries.
    return column


def _as_numbers(source: Any) -> tuple[Any, bool]:
    """Numbers that are equal only where the keys are, and whether they also sort as the keys do."""
    if is_instance(source, "polars", "Series"):
        return _polars_numbers(source)
    if is_instance(source, "pyarrow", "ChunkedArray"):
        return _arrow_numbers(source)
    dtype = source.dtype
    if dtype.kind in "iubfmM" and getattr(dtype, "itemsize", 8) <= 8:
        return source, True
    if isinstance(source, np.ndarray):
        return _number_objects(source), False
    if dtype.name == "category":
        return source.array.codes, True
    return source.factorize()[0], False


def _polars_numbers(source: Any) -> tuple[Any, bool]:
    pl, dtype = sys.modules["polars"], source.dtype
    if dtype in (pl.String, pl.Categorical):
        return source.cast(pl.Categorical if dtype == pl.String else dtype).to_physical(), False
    if dtype == pl.Enum:
        return source.to_physical(), True
    short = dtype.is_integer() and "128" not in str(dtype)
    if short or dtype.is_float() or dtype.is_temporal() or dtype == pl.Boolean:
        return source, True
    return _number_objects(source), False


def _arrow_numbers(source: Any) -> tuple[Any, bool]:
    pa = sys.modules["pyarrow"]
    if pa.types.is_primitive(source.type):
        return source, True
    coded = source.dictionary_encode().unify_dictionaries()
    indices = pa.chunked_array([chunk.indices for chunk in coded.chunks], coded.type.index_type)
    return indices, coded.type.ordered


def _number_objects(source: Any) -> NDArray[np.int64]:
    """A block at a time, so that few objects are alive at once and Ctrl-C is answered."""
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    numbers = np.empty(len(source), np.int64)
    for start in range(0, len(source), _BLOCK):
        block = _objects(source[start : start + _BLOCK])
        numbers[start : start + _BLOCK] = np.fromiter(map(seen.__getitem__, block), np.int64)
    return numbers


def _take(source: Any, rows: NDArray[np.int64]) -> Any:
    """NumPy's own `take`, which pandas calls, would first copy a strided column whole."""
    if is_instance(source, "pyarrow", "ChunkedArray"):
        return source.take(rows)
    return (source.array if is_instance(source, "pandas", "Series") else source)[rows]


def _objects(values: Any) -> list[Any]:
    convert = next(m for m in ("tolist", "to_list", "to_pylist") if hasattr(values, m))
    return getattr(values, convert)()  # type: ignore[no-any-return]


def _ranks(keys: list[Any], ordered: bool) -> NDArray[np.int32]:
    """Each key's place among the distinct ones, and -1 for a missing one."""
    present = dict.fromkeys(k for k in keys if type(k) is str or not (_is_missing(k) or k != k))
    places = dict(zip(present if ordered else sorted(present), count()))
    return np.array([places.get(key, -1) for key in keys], np.int32)


def _narrowed(keys: NDArray[Any]) -> NDArray[Any]:
    """Python's numbers in the dtype that holds them, if there is one."""
    if keys.dtype.kind == "O" and all(isinstance(key, int | float | np.generic) for key in keys):
        narrow = np.array(keys.tolist())
        if narrow.dtype.kind != "f" or narrow.tolist() == keys.tolist():
            return narrow
    return keys
