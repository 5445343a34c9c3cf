"""An effect's levels, which are alike whatever container held their keys, and codes for them."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._core.keys import Coder
from gramian._data.keys import Keys, code_column, joint_levels
from gramian._formulas.levels import level_of

Codes: TypeAlias = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Levels:
    """For each column of keys, its value in each level: numbers, times, or objects of text."""

    columns: tuple[NDArray[Any], ...]

    @staticmethod
    def of(parts: list[Keys], threads: int) -> tuple["Levels", Coder]:
        """Those that some rows have, in ascending order, and what numbers those rows."""
        coder, distinct = joint_levels(parts, threads)
        return Levels(tuple(map(plain_keys, distinct))), coder

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, other: "Levels", threads: int) -> Codes:
        """The place among these of each of the other's; -1 if it has none."""
        return self._places(self._followed_by(other).codes(threads))

    def joined(self, other: "Levels", threads: int) -> tuple["Levels", Codes]:
        """These and then the other's new ones, with the places there of all the other's."""
        both = self._followed_by(other)
        places = self._places(both.codes(threads))
        new = np.flatnonzero(places < 0)
        places[new] = len(self) + np.arange(len(new))
        return both.take(np.concatenate([np.arange(len(self)), len(self) + new])), places

    def take(self, places: NDArray[Any]) -> "Levels":
        return Levels(tuple(column[places] for column in self.columns))

    def codes(self, threads: int) -> Codes:
        """Each one's rank among those that are distinct."""
        parts = [code_column(column, None, "the effects", threads) for column in self.columns]
        coder = parts[0].coder if len(parts) == 1 else joint_levels(parts, threads)[0]
        return coder.codes(threads)

    def labels(self) -> list[Any]:
        """A tuple for each level of several columns."""
        cells = [x if x.dtype.kind in "mM" else x.tolist() for x in self.columns]
        return list(cells[0] if len(cells) == 1 else zip(*cells, strict=True))

    def state(self) -> list[Any]:
        return [x.tolist() if x.dtype.kind == "O" else x for x in self.columns]

    @staticmethod
    def from_state(state: list[Any]) -> "Levels":
        return Levels(tuple(np.array(x, object) if isinstance(x, list) else x for x in state))

    def _followed_by(self, other: "Levels") -> "Levels":
        return Levels(tuple(map(join_keys, self.columns, other.columns)))

    def _places(self, codes: Codes) -> Codes:
        by_code = np.full(len(codes), -1, np.int32)
        by_code[codes[: len(self)]] = np.arange(len(self))
        return by_code.take(codes[len(self) :])


def plain_keys(distinct: Any) -> NDArray[Any]:
    """Whole numbers become integers, and times UTC. Any other object becomes its text."""
    if getattr(distinct, "tz", None) is not None:
        distinct = distinct.tz_convert(None)
    keys = np.asarray(distinct)
    if keys.dtype.kind not in "biufmM":
        cells = keys.tolist()
        types = set(map(type, cells))
        if types == {datetime.date}:
            return np.array(cells, "datetime64[D]")
        if types <= {str}:
            return keys.astype(object)
        if types not in ({int}, {float}, {bool}) or np.array(cells).tolist() != cells:
            return _as_text(keys)
        keys = np.array(cells)
    if keys.dtype.kind == "f" and keys.itemsize < 8:  # As they are written: 0.1, not 0.100000001.
        keys = np.where(keys == np.rint(keys), keys, keys.astype(str).astype(np.float64))
    if keys.dtype.kind == "f" and np.all((keys == np.rint(keys)) & (abs(keys) < np.float64(2**63))):
        return keys.astype(np.int64)
    return keys


def join_keys(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """In a type that keeps them all apart, which as a last resort is text."""
    parts = [keys for keys in (first, second) if len(keys)] or [first]
    kinds = {keys.dtype.kind for keys in parts}
    if len(kinds) == 1:
        return np.concatenate(parts)
    if kinds <= set("biuf"):
        with suppress(ValueError):
            dtype = np.float64 if "f" in kinds else np.int64
            return np.concatenate([_exactly(keys, dtype) for keys in parts])
    return np.concatenate([_as_text(keys) for keys in parts])


def _exactly(keys: NDArray[Any], dtype: type) -> NDArray[Any]:
    limit = 2**53 if dtype is np.float64 else 2**63
    if keys.dtype.kind in "iu" and max(int(keys.max()), -int(keys.min())) >= limit:
        raise ValueError("the type cannot hold these keys")
    return keys.astype(dtype)


def _as_text(keys: NDArray[Any]) -> NDArray[Any]:
    if keys.dtype.kind in "iu":
        return keys.astype(str).astype(object)
    texts = (key if type(key) is str else level_of(key).key for key in keys)
    return np.fromiter(texts, object, len(keys))


def spelled_keys(labels: Any, kind: str) -> Any:
    """A file's labels as the numbers or truths that they spell, unless that could join two.

    So 1.0 finds the level 1 of a data frame, and the postcode 01234 stays as it is written.
    """
    pa, compute = require("pyarrow", "tables"), require("pyarrow.compute", "tables")
    with suppress(pa.ArrowInvalid):
        if kind == "boolean":
            return labels.cast(pa.bool_())
        if (whole := labels.cast(pa.int64())).cast(pa.string()).equals(labels):
            return whole
    with suppress(pa.ArrowInvalid):
        if not compute.any(compute.match_substring_regex(labels, r"^[-+]?(0\d|\d{16})")).as_py():
            return labels.cast(pa.float64())
    return labels
