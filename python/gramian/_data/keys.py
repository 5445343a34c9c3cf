"""A column of keys, as its sorted distinct values and a code for each row.

The core numbers anything that is stored as numbers, in place. Other keys are first replaced by
integers, and only one of each is looked at here.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gramian._base.caching import cached_property
from gramian._core import keys as core
from gramian._data import arrow
from gramian._data.columns import Columns, Labels, check_aligned
from gramian._data.frames import table_parts
from gramian._data.key_numbers import as_numbers, as_objects, without_negatives
from gramian._data.libraries import is_instance
from gramian._data.objects import is_missing
from gramian._data.roles import Ways
from gramian._data.series import series_columns

MOST_WAYS = 4


class KeyedRows(Protocol):
    """The columns that keys must line up with."""

    x: Columns
    y: Columns | None
    weights: Columns | None
    drop: bool


@dataclass
class Keys:
    coder: core.Coder
    name: Any
    find_distinct: Callable[[], Any]

    @cached_property
    def distinct(self) -> Any:
        """A pandas Index if the keys came from pandas, and else an array. Made on first use."""
        return self.find_distinct()

    @property
    def values(self) -> NDArray[Any]:
        """The distinct keys in ascending order, or in the order of their categories."""
        return np.asarray(self.distinct)

    @property
    def first_missing(self) -> int:
        return self.coder.first_missing


def read_keys(source: Any, role: str, sample: KeyedRows, threads: int) -> Keys:
    """The keys of a sample's rows, from a column or a table. Messages call them `role`."""
    columns = [(checked_column(x, role, sample), name) for x, name in _key_columns(source, role)]
    parts = [code_column(column, name, role, threads) for column, name in columns]
    keys = parts[0] if len(parts) == 1 else _combine(parts, threads)
    if keys.first_missing >= 0 and not sample.drop:
        raise ValueError(
            f"{role} has a missing value (NaN, NaT, null or masked) at row {keys.first_missing}; "
            'pass missing="drop" to leave such rows out'
        )
    return keys


def ways_of(clusters: Any) -> Ways:
    """From one column of keys, or a table, a matrix or a list of such columns."""
    if isinstance(clusters, Ways):
        return clusters
    if isinstance(clusters, list | tuple) and clusters and is_column(clusters[0]):
        columns = list(clusters)
    elif isinstance(clusters, np.ndarray) and clusters.ndim == 2:
        columns = list(clusters.T)
    else:
        columns = [column for column, _ in _key_columns(clusters, "cluster")]
    if not 1 <= len(columns) <= MOST_WAYS:
        raise ValueError(f"cluster takes 1 to {MOST_WAYS} columns of keys, not {len(columns)}")
    if len(columns) == 1:
        return Ways(cluster=columns[0])
    return Ways({f"cluster[{j}]": column for j, column in enumerate(columns)})


def is_column(value: Any) -> bool:
    """A tuple is a key."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | tuple | frozenset)


def _key_columns(source: Any, role: str) -> list[tuple[Any, Any]]:
    """Each column with its name."""
    column: Callable[[int], Any]
    if is_instance(source, "pandas", "MultiIndex"):
        names, column = source.names, source.get_level_values
    elif table := table_parts(source):
        names, column = table
    else:
        return [(source, getattr(source, "name", None))]
    if len(names) == 0:
        raise ValueError(f"{role} must be one column with a key for each row, but has {len(names)}")
    return [(column(j), name) for j, name in enumerate(names)]


def checked_column(source: Any, role: str, sample: KeyedRows) -> Any:
    index = source.index if is_instance(source, "pandas", "Series") else None
    source = one_column(source, role)
    shape = Columns(np.empty(0), len(source), Labels(1, True), index)
    for other_role, other in (("X", sample.x), ("y", sample.y), ("weights", sample.weights)):
        if other is not None:
            check_aligned(other_role, other, role, shape)
    return source


def code_column(source: Any, name: Any, role: str, threads: int) -> Keys:
    """The keys of one column, of which some may be missing."""
    try:
        column = arrow.decoded(source)
        coder, final = as_numbers(column, threads)
        if not isinstance(coder, core.Coder):
            coder = core.Coder(series_columns(coder, role, "second").view, threads)
        if not final:
            coder.renumber(_ranks(_take(column, coder.first_rows())))
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"the keys in {role} must be hashable and sortable: {error}") from None
    return Keys(coder, name, lambda: _presented(_take(column, coder.first_rows()), source, name))


def _presented(distinct: Any, source: Any, name: Any) -> Any:
    in_arrow = is_instance(distinct, "pyarrow", "Array", "ChunkedArray")
    if is_instance(source, "pandas", "Series"):
        pandas = sys.modules["pandas"]
        if in_arrow:
            distinct = pandas.arrays.ArrowExtensionArray(distinct)
        elif distinct.dtype.name == "float16":  # An index cannot hold those.
            distinct = distinct.astype(np.float32)
        return pandas.Index(distinct, name=name)
    if in_arrow:
        return arrow.as_array(distinct)
    if is_instance(distinct, "polars", "Series"):
        return _narrowed(distinct.to_numpy())  # np.asarray pads strings, and drops final NULs.
    return _narrowed(np.asarray(distinct))


def _combine(parts: list[Keys], threads: int) -> Keys:
    """Keys that are tuples, in the order of their first parts, then their second, and so on."""
    coder, levels = joint_levels(parts, threads)
    return Keys(coder, [part.name for part in parts], lambda: _tuples(levels))


def joint_levels(parts: list[Keys], threads: int) -> tuple[core.Coder, list[Any]]:
    """What numbers the combinations that occur, and each part's key in each of those."""
    coder, levels = parts[0].coder, [parts[0].distinct]
    for part in parts[1:]:
        joint = core.join(coder, part.coder, threads)
        numbers = (
            joint if max(coder.first_missing, part.first_missing) < 0 else without_negatives(joint)
        )
        coder = core.Coder(series_columns(numbers, "", "second").view, threads)
        outer, inner = np.divmod(joint[coder.first_rows()], len(part.distinct))
        levels = [*(level[outer] for level in levels), part.distinct[inner]]
    return coder, levels


def _tuples(levels: list[Any]) -> Any:
    if any(isinstance(level, np.ndarray) for level in levels):
        cells = (v.tolist() if v.dtype.kind not in "mM" else v for v in levels)
        return np.fromiter(zip(*cells, strict=True), object, len(levels[0]))
    return sys.modules["pandas"].MultiIndex.from_arrays(levels)


def one_column(source: Any, role: str) -> Any:
    """`source` as a pandas or Polars Series, an Arrow column or a NumPy vector; or a list."""
    if is_instance(source, "pandas", "Series") or is_instance(source, "polars", "Series"):
        return source
    if is_instance(source, "pandas", "Index") or is_instance(
        source, "pandas.api.extensions", "ExtensionArray"
    ):
        return sys.modules["pandas"].Series(source, copy=False)
    if is_instance(source, "pyarrow", "Array", "ChunkedArray"):
        return source
    if isinstance(source, list | tuple):
        return source  # NumPy would make text of [1, "1"].
    values = np.asanyarray(source)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        found = f"has shape {values.shape}" if values.ndim else f"is {source!r}"
        raise ValueError(f"{role} must be one column with a key for each row, but {found}")
    return values


def _take(source: Any, rows: NDArray[np.int64]) -> Any:
    """By indexing: NumPy's `take`, which pandas calls, would first copy a strided column whole."""
    if isinstance(source, list | tuple):
        return np.fromiter(map(source.__getitem__, rows.tolist()), object, len(rows))
    if is_instance(source, "pyarrow", "ChunkedArray"):
        return arrow.take(source, rows)
    return (source.array if is_instance(source, "pandas", "Series") else source)[rows]


def _ranks(column: Any) -> NDArray[np.int32]:
    """Each key's place among the distinct ones, and -1 for a missing one."""
    if (
        is_instance(column, "polars", "Series")
        and column.dtype == sys.modules["polars"].Categorical
    ):
        return core.code_texts(column.cast(str), 1).codes()
    if type(column) is np.ndarray and column.dtype.kind == "U":
        return core.code_texts(column.astype(column.dtype.newbyteorder(">")), 1).codes()
    keys = as_objects(column)
    present = {key for key in keys if type(key) is str or not _lacks_a_value(key)}
    places = dict(zip(sorted(present), count()))
    return np.array([places.get(key, -1) for key in keys], np.int32)


def _lacks_a_value(key: Any) -> bool:
    if isinstance(key, tuple):
        return any(map(_lacks_a_value, key))
    return is_missing(key) or key != key


def _narrowed(keys: NDArray[Any]) -> NDArray[Any]:
    """Python's numbers in the dtype that holds them, if there is one."""
    if keys.dtype.kind == "O" and all(isinstance(key, int | float | np.generic) for key in keys):
        narrow = np.array(keys.tolist())
        if narrow.dtype.kind != "f" or narrow.tolist() == keys.tolist():
            return narrow
    return keys
