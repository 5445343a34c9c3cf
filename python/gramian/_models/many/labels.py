"""The keys that label many fits: finding them again, and putting them in a file."""

import datetime
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._data.libraries import is_instance
from gramian._formulas.levels import level_of
from gramian._storage.state import ARRAY_KINDS, Foreign

_SIMPLE = {str, int, float, bool, type(None)}


class Panel(NamedTuple):
    """The groups within which windows roll."""

    codes: NDArray[np.int32]  # Each row's group, or -1.
    keys: Any  # None if there is one group, which some rows are left out of.
    name: Any

    def count_groups(self) -> int:
        return 1 if self.keys is None else len(self.keys)


def from_index(table: Any, given: Any) -> Any:
    """The level of a pandas index that `given` names, if no column has that name; else `given`.

    A list of names of which some are levels gives a table of those levels and columns.
    """
    if not is_instance(table, "pandas", "DataFrame", "Series"):
        return given
    columns = getattr(table, "columns", ())
    levels = {name for name in table.index.names if isinstance(name, str) and name not in columns}
    if isinstance(given, str):
        return table.index.get_level_values(given) if given in levels else given
    if not isinstance(given, list | tuple) or len(given) > len(levels) + len(columns):
        return given
    are_names = all(isinstance(name, str) and (name in levels or name in columns) for name in given)
    if not are_names or levels.isdisjoint(given):
        return given
    return {x: table.index.get_level_values(x) if x in levels else table[x] for x in given}


def spelling(key: Any) -> Hashable:
    """The same for equal keys, whatever container held them."""
    return tuple(map(spelling, key)) if isinstance(key, tuple) else level_of(key).key


def spellings(keys: Any) -> list[Hashable]:
    if keys.dtype.kind in "iuU":
        return list(map(str, keys.tolist()))
    return list(map(spelling, np.asarray(keys) if keys.dtype.kind == "f" else keys))


def as_index(keys: Any, name: Any) -> Any:
    pd = require("pandas", "tables")
    if not isinstance(keys, np.ndarray):
        return keys
    if isinstance(name, list):
        return pd.MultiIndex.from_tuples(keys, names=name)
    return pd.Index(keys, name=name or None)


def store_name(name: Any) -> Any:
    """pandas allows any object for a name."""
    simple = set(map(type, name if isinstance(name, list) else [name])) <= _SIMPLE
    return name if simple else Foreign(name, "the name of the keys")


def restore_name(name: Any) -> Any:
    return name.value if isinstance(name, Foreign) else name


def plain_keys(keys: Any) -> Any:
    """As a file can hold them. Keys that it cannot hold come back as they are."""
    if isinstance(keys, np.ndarray):
        return keys if keys.dtype.kind in ARRAY_KINDS else _plain_objects(keys)
    if keys is None:
        return None
    with suppress(TypeError, ValueError):
        state = _plain_index(keys)
        if (again := restore_keys(state)).equals(keys) and again.dtype == keys.dtype:
            return state
    return keys


def _plain_objects(keys: NDArray[Any]) -> Any:
    cells = keys.tolist()
    types = set(map(type, cells))
    if types == {tuple} and len(set(map(len, cells))) == 1:
        columns = (np.fromiter(column, object) for column in zip(*cells, strict=True))
        return {"kind": "tuples", "columns": list(map(_plain_objects, columns))}
    if types <= _SIMPLE:
        return {"kind": "objects", "values": cells}
    if types == {datetime.date}:
        return {"kind": "objects", "values": keys.astype("M8[D]")}
    if types in ({np.datetime64}, {np.timedelta64}):
        return {"kind": "scalars", "values": np.array(cells)}
    return keys


def _plain_index(index: Any) -> dict[str, Any]:
    names = store_name(list(index.names))
    if is_instance(index, "pandas", "MultiIndex"):
        levels = list(map(_plain_index, index.levels))
        return {"kind": "levels", "levels": levels, "codes": list(index.codes), "names": names}
    if is_instance(index, "pandas", "CategoricalIndex"):
        state = {"categories": _plain_index(index.categories), "ordered": index.ordered}
        return {"kind": "categories", "codes": index.codes, "names": names} | state
    dtype, zone = str(index.dtype), getattr(index, "tz", None)
    if is_instance(index, "pandas", "PeriodIndex"):
        index = index.astype(str)
    values = plain_keys(np.asarray(index.tz_convert(None) if zone else index))
    state = {"values": values, "dtype": dtype, "zone": zone and str(zone)}
    return {"kind": "index", "names": names} | state


def restore_keys(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    kind = state["kind"]
    if kind == "tuples":
        return np.fromiter(zip(*map(restore_keys, state["columns"]), strict=True), object)
    if kind in ("objects", "scalars"):
        values = state["values"]
        return np.fromiter(values, object) if kind == "scalars" else np.array(values, object)
    pd, names = require("pandas", "tables"), restore_name(state["names"])
    if kind == "levels":
        return pd.MultiIndex(list(map(restore_keys, state["levels"])), state["codes"], names=names)
    if kind == "categories":
        dtype = pd.CategoricalDtype(restore_keys(state["categories"]), state["ordered"])
        return pd.Index(pd.Categorical.from_codes(state["codes"], dtype=dtype), name=names[0])
    values = restore_keys(state["values"])
    if state["zone"]:
        return pd.DatetimeIndex(values, tz="UTC", name=names[0]).astype(state["dtype"])
    return pd.Index(values, dtype=state["dtype"], name=names[0])
