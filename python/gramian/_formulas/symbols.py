"""A symbol stands for a column, and has no values.

It allows only the operations that are known to use each row alone, or the row and its neighbours.
"""

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gramian._data.objects import is_missing
from gramian._formulas.gaps import SEE_GAPS

# Methods and functions whose operands may all be columns, or else single values.
_ARITHMETIC = {"add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"}
_TESTS = {"eq", "ne", "lt", "le", "gt", "ge", "between", "isclose"}
_ON_COLUMNS = _ARITHMETIC | {f"r{name}" for name in _ARITHMETIC} | _TESTS
_ON_COLUMNS |= {"subtract", "multiply", "divide", "abs", "clip", "round", "around", "sinc"}
_ON_COLUMNS |= {"where", "mask", "select", "column_stack", "real", "imag"}
# Those of one column, whose other arguments are settings.
ON_ONE = {"astype", "copy", "to_numpy", "map", "apply", "replace", "isin", "rename", "digitize"}
ON_ONE |= {"interp", "zeros_like", "ones_like", "full_like", "asarray", "asanyarray", "array"}
ON_ONE |= {"Series", "cut", "to_numeric", "to_datetime", "to_timedelta", "atleast_1d", "float64"}
_FROM_NEIGHBOURS = {"shift", "diff", "pct_change", "ffill", "bfill", "lag"}
# After one of those, these would give a value to a row whose neighbours are absent.
OF_GAPS = SEE_GAPS | {"isfinite"}
# These give a value for NaN. Only outside the caller's functions is the gap remembered.
_HIDE_GAPS = _TESTS | {"isin", "digitize", "astype"}
REDUCTIONS = {"mean", "sum", "prod", "min", "max", "median", "std", "var", "any", "all"}
_OF_WINDOWS = REDUCTIONS | {"skew", "kurt", "quantile", "apply", "corr", "cov", "rank", "sem"}
_UNKNOWN_KEYWORDS = {"min_periods", "method", "limit", "step", "axis", "by_row"}
_LOGIC = np.bitwise_and, np.bitwise_or, np.invert
ANY = "add"  # Stands for any other element-wise function.
_LABELS = object()  # A symbol's index, name or dtype: to be passed on, but not computed with.
LENGTH = object()  # Serves only to make a new column.
_KNOWN = _ON_COLUMNS | ON_ONE | _FROM_NEIGHBOURS | OF_GAPS


class Reach(IntEnum):
    """The rows that a symbol's values come from."""

    OWN_ROW = 0
    NEIGHBOURS = 1  # It is NaN where they are absent.
    TESTED_NEIGHBOURS = 2  # It has a value even there, as `lag(a) > 0` has.


class UnknownOperationError(Exception):
    """Nothing shows that an operation leaves the other rows alone."""


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, reach: Reach = Reach.OWN_ROW) -> None:
        self.reach = reach

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or ufunc.signature is not None:
            raise UnknownOperationError
        is_test = "dd->?" in ufunc.types or "d->?" in ufunc.types
        other = "eq" if is_test else ANY
        result = operate(ufunc.__name__ if ufunc.__name__ in OF_GAPS else other, *inputs)
        for written in keywords.get("out", ()):
            written.reach = result.reach
        if is_test or (ufunc in _LOGIC and all(isinstance(x, _Condition) for x in inputs)):
            return _Condition(result.reach)
        return result if ufunc.nout == 1 else (result,) * ufunc.nout

    def __array_function__(self, function: Any, types: Any, given: Any, keywords: Any) -> Any:
        name = function.__name__
        if name in ("polyval", "searchsorted"):  # Their column comes second.
            return operate("map", given[1], given[0])
        if name in _FROM_NEIGHBOURS:  # np.diff gives fewer rows.
            raise UnknownOperationError
        return operate(name, *given, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name in ("dt", "str"):
            return _Accessor(self)
        if name == "values":
            return self
        if name in ("index", "name", "dtype"):
            return _LABELS
        if name == "shape":
            return (LENGTH,)
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _KNOWN:
            raise UnknownOperationError
        return partial(operate, name, self)

    def pipe(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(self, *arguments, **keywords)

    def groupby(self, keys: Any, **keywords: Any) -> "_Group":
        return _Group(self)

    def rolling(self, window: int, *, center: bool = False) -> "_Window":
        return _Window()

    def __getitem__(self, index: Any) -> "Symbol":
        if isinstance(index, _Condition):  # As in `result[a > 0] = a[a > 0]`.
            return operate(ANY, self, index)
        if not (isinstance(index, tuple) and index[0] == slice(None)):  # A column of a matrix.
            raise UnknownOperationError
        return self

    def __setitem__(self, rows: Any, values: Any) -> None:
        if not isinstance(rows, Symbol):
            raise UnknownOperationError
        self.reach = operate("mask", self, rows, values).reach

    def __round__(self, digits: int = 0) -> "Symbol":
        return self

    def __bool__(self) -> bool:
        raise UnknownOperationError

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise UnknownOperationError


class _Condition(Symbol):
    """Booleans. As an index they pick rows, where numbers would move values between rows."""


class _Member(Symbol):
    """One of `.dt` or `.str`, which may be a field or a method."""

    def __call__(self, *arguments: Any, **keywords: Any) -> "Symbol":
        return _Member(max(symbol.reach for symbol in symbols_among([self, *arguments])))

    def __getattr__(self, name: str) -> Any:
        return self if name in ("week", "year", "day") else super().__getattr__(name)  # isocalendar


class _Accessor:
    def __init__(self, column: Symbol) -> None:
        self._reach = column.reach

    def __getattr__(self, name: str) -> _Member:
        if name in ("get_dummies", "freq"):
            raise UnknownOperationError
        return _Member(self._reach)

    def __getitem__(self, index: Any) -> Symbol:
        return Symbol(self._reach)


class _Group:
    def __init__(self, column: Symbol) -> None:
        self._column = column

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_NEIGHBOURS:
            raise UnknownOperationError
        return getattr(self._column, name)


class _Window:
    """A full one: with `min_periods`, a row would have a value without all its neighbours."""

    def __getattr__(self, name: str) -> Callable[..., Symbol]:
        if name not in _OF_WINDOWS:
            raise UnknownOperationError
        return lambda *arguments, **keywords: Symbol(Reach.NEIGHBOURS)


def operate(name: str, /, *arguments: Any, **keywords: Any) -> Symbol:
    given = [*arguments, *keywords.values()]
    if name in ("where", "mask"):  # pandas calls a function here with the whole column.
        given = [x(arguments[0]) if callable(x) and not symbols_among([x]) else x for x in given]
    symbols = symbols_among(given)
    if name not in _KNOWN or keywords.keys() & _UNKNOWN_KEYWORDS:
        raise UnknownOperationError
    if any(x is LENGTH for x in flattened(given)):
        raise UnknownOperationError
    reach = max(symbol.reach for symbol in symbols)
    fills = name in OF_GAPS or (name == "replace" and _names_missing(given[1]))
    if fills and arguments[0].reach:
        raise UnknownOperationError
    if "fill_value" in keywords and (reach or name in _FROM_NEIGHBOURS):
        raise UnknownOperationError
    if name in _ON_COLUMNS or name in OF_GAPS:
        if any(map(_goes_by_position, flattened(given))):
            raise UnknownOperationError
    elif len(symbols) != 1 or symbols[0] is not arguments[0]:
        raise UnknownOperationError
    if name == "apply" and any(isinstance(x, str) for x in given):
        raise UnknownOperationError  # It names any method, such as "max".
    if name == "cut" and np.ndim(keywords.get("bins", [*arguments, 0][1])) == 0:
        raise UnknownOperationError  # A count of bins divides the column's range.
    if name in _FROM_NEIGHBOURS:
        return Symbol(max(reach, Reach.NEIGHBOURS))
    return Symbol(Reach.TESTED_NEIGHBOURS if reach and name in _HIDE_GAPS else reach)


def _names_missing(replaced: Any) -> bool:
    values = list(replaced) if isinstance(replaced, dict | list | tuple) else [replaced]
    return any(map(is_missing, values))


def _goes_by_position(operand: Any) -> bool:
    return operand is _LABELS or (isinstance(operand, np.ndarray) and operand.size > 1)


def flattened(values: Iterable[Any]) -> list[Any]:
    return [x for value in values for x in (value if isinstance(value, list | tuple) else [value])]


def symbols_among(values: Iterable[Any]) -> list[Symbol]:
    return [x for x in flattened(values) if isinstance(x, Symbol)]
