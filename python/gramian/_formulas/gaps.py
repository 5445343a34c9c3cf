"""The rows that lack a value, even where a result does not show it, as `x > 0` does not."""

import ast
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._data.libraries import is_instance

Gaps: TypeAlias = NDArray[np.bool_] | None  # True for each such row; None if there are none.

# With one of these, the code itself says what becomes of a missing value.
SEE_GAPS = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num", "combine_first"}
_MIND_MISSING = SEE_GAPS | {"ffill", "bfill", "interpolate", "replace", "lag", "shift"}


class Evaluated(NamedTuple):
    """That of a part of some code. In its gaps, `data` may hold anything."""

    data: Any
    gaps: Gaps = None

    def shown(self) -> Any:
        """The data, with a missing value in each gap."""
        if self.gaps is None or not is_vector(self.data):
            return self.data
        nulls = nulls_of(self.data)
        if nulls is not None and not (self.gaps & ~nulls).any():
            return self.data
        if type(self.data) is np.ndarray and self.data.dtype.kind == "f":
            return np.where(self.gaps, np.nan, self.data)
        is_array = isinstance(self.data, np.ndarray)
        return (require("pandas", "tables").Series(self.data) if is_array else self.data).mask(
            self.gaps
        )


def minds_missing(tree: ast.AST) -> bool:
    return any(map(decides_on_gaps, ast.walk(tree)))


def decides_on_gaps(node: ast.AST) -> bool:
    """Whether it calls or names a function that says what becomes of a missing value."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), _, keywords):
            return name in _MIND_MISSING or any(x.arg == "fill_value" for x in keywords)
        case ast.Attribute(_, name):
            return name in _MIND_MISSING
    return False


def is_vector(data: Any) -> bool:
    return data.ndim == 1 if isinstance(data, np.ndarray) else is_instance(data, "pandas", "Series")


def nulls_of(vector: Any) -> Gaps:
    """The rows of an array or a Series that hold NaN, NaT, None or NA."""
    kind = vector.dtype.kind if isinstance(vector.dtype, np.dtype) else "O"
    if kind in "biu":
        return None
    if kind == "f":
        values = vector if isinstance(vector, np.ndarray) else vector.to_numpy()
        return np.isnan(values) if len(values) and np.isnan(values.min()) else None
    nulls = np.asarray(require("pandas", "tables").isna(vector))
    return nulls if nulls.any() else None


class NullFinder:
    """As `nulls_of`, but searches each of some code's operands only once."""

    def __init__(self, operands: Iterable[Any]) -> None:
        self._operands = {id(x): x for x in operands}  # Kept, so that no id is used again.
        self._found: dict[int, Gaps] = {}

    def __call__(self, vector: Any) -> Gaps:
        if (key := id(vector)) not in self._operands:
            return nulls_of(vector)
        if key not in self._found:
            self._found[key] = nulls_of(vector)
        return self._found[key]


def is_blank(vector: Any) -> bool:
    nulls = nulls_of(vector)
    return len(vector) == 0 if nulls is None else bool(nulls.all())


def union(gaps: Iterable[Gaps]) -> Gaps:
    found = {id(rows): rows for rows in gaps if rows is not None}.values()  # Some come twice.
    return reduce(np.logical_or, found) if found else None


def of_choice(condition: Evaluated, chosen: Evaluated, otherwise: Evaluated) -> Gaps:
    """A row lacks a value if its condition does, or the branch that it takes."""
    if chosen.gaps is None and otherwise.gaps is None:
        return condition.gaps
    first, second = (False if x.gaps is None else x.gaps for x in (chosen, otherwise))
    return union([condition.gaps, np.where(condition.data, first, second)])


def of_logic(operands: Iterable[Evaluated], decisive: bool) -> Gaps:
    """One operand that is present and `decisive` gives the answer: True for `or`."""
    operands = list(operands)
    gaps = union(operand.gaps for operand in operands)
    if gaps is None:
        return None
    for data, own in operands:
        decides = np.asarray(data, bool) == decisive
        gaps = gaps & ~(decides if own is None else decides & ~own)
    return gaps
