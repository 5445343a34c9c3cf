"""Whether code gives a row a value that depends on which other rows are there.

`a - a.min()` does, and would mean something else on new data. `lag(a)` only lacks a value where its
neighbours are absent. To decide, the code is run on a symbol in place of each column. A symbol has
no values, and allows only the operations that are known to be of the second kind, so the answer
never depends on the data. It goes into the caller's own functions too.
"""

import ast
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from functools import partial
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gramian._base.errors import require
from gramian._data.libraries import is_instance
from gramian._data.objects import is_missing
from gramian._formulas.gaps import SEE_GAPS
from gramian._formulas.splines import SPLINES
from gramian._formulas.transforms import STREAMED

# Methods and functions whose operands may all be columns, or else single values.
_ARITHMETIC = {"add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"}
_TESTS = {"eq", "ne", "lt", "le", "gt", "ge", "between", "isclose"}
_ON_COLUMNS = _ARITHMETIC | {f"r{name}" for name in _ARITHMETIC} | _TESTS
_ON_COLUMNS |= {"subtract", "multiply", "divide", "abs", "clip", "round", "around", "sinc"}
_ON_COLUMNS |= {"where", "mask", "select", "column_stack", "real", "imag"}
# Those of one column, whose other arguments are settings.
_ON_ONE = {"astype", "copy", "to_numpy", "map", "apply", "replace", "isin", "rename", "digitize"}
_ON_ONE |= {"interp", "zeros_like", "ones_like", "full_like", "asarray", "asanyarray", "array"}
_ON_ONE |= {"Series", "cut", "to_numeric", "to_datetime", "to_timedelta", "atleast_1d", "float64"}
_FROM_NEIGHBOURS = {"shift", "diff", "pct_change", "ffill", "bfill", "lag"}
# After one of those, these would give a value to a row whose neighbours are absent.
_OF_GAPS = SEE_GAPS | {"isfinite"}
# These give a value for NaN. Only outside the caller's functions is the gap remembered.
_HIDE_GAPS = _TESTS | {"isin", "digitize", "astype"}
_REDUCTIONS = {"mean", "sum", "prod", "min", "max", "median", "std", "var", "any", "all"}
_OF_WINDOWS = _REDUCTIONS | {"skew", "kurt", "quantile", "apply", "corr", "cov", "rank", "sem"}
_OF_DISTRIBUTIONS = "pdf", "pmf", "logpdf", "logpmf", "cdf", "sf", "ppf", "isf", "logcdf", "logsf"
_UNKNOWN_KEYWORDS = {"fill_value", "min_periods", "method", "limit", "step", "axis", "by_row"}
_LOGIC = np.bitwise_and, np.bitwise_or, np.invert
_ANY = "add"  # Stands for any other element-wise function.
_LABELS = object()  # A symbol's index, name or dtype: to be passed on, but not computed with.
_LENGTH = object()  # Serves only to make a new column.
_KNOWN = _ON_COLUMNS | _ON_ONE | _FROM_NEIGHBOURS | _OF_GAPS


class _Reach(IntEnum):
    """The rows that a symbol's values come from."""

    OWN_ROW = 0
    NEIGHBOURS = 1  # It is NaN where they are absent.
    TESTED_NEIGHBOURS = 2  # It has a value even there, as `lag(a) > 0` has.


class _UnknownError(Exception):
    """Nothing shows that an operation leaves the other rows alone."""


def depends_on_others(code: str, names: dict[str, Any], columns: Collection[str]) -> bool:
    """`names` has all that the code uses but its `columns`."""
    tree = ast.parse(code, mode="eval")
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.Lambda)):
        if any(getattr(node, "id", None) in columns for node in ast.walk(function)):
            return True  # `map` would take it for a function of one value.
    scope = {name: _for_symbols(value) for name, value in names.items()}
    try:
        result = eval(code, scope | {name: _Symbol() for name in columns})
    except Exception:  # Whatever a library raises for a symbol, it is not known to be row-wise.
        return True
    parts = result.values() if isinstance(result, dict) else [result]
    return not all(isinstance(part, _Symbol) for part in parts)


class _Symbol(NDArrayOperatorsMixin):
    def __init__(self, reach: _Reach = _Reach.OWN_ROW) -> None:
        self.reach = reach

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or ufunc.signature is not None:
            raise _UnknownError
        is_test = "dd->?" in ufunc.types or "d->?" in ufunc.types
        other = "eq" if is_test else _ANY
        result = _operate(ufunc.__name__ if ufunc.__name__ in _OF_GAPS else other, *inputs)
        for written in keywords.get("out", ()):
            written.reach = result.reach
        if is_test or (ufunc in _LOGIC and all(isinstance(x, _Condition) for x in inputs)):
            return _Condition(result.reach)
        return result if ufunc.nout == 1 else (result,) * ufunc.nout

    def __array_function__(self, function: Any, types: Any, given: Any, keywords: Any) -> Any:
        name = function.__name__
        if name in ("polyval", "searchsorted"):  # Their column comes second.
            return _operate("map", given[1], given[0])
        if name in _FROM_NEIGHBOURS:  # np.diff gives fewer rows.
            raise _UnknownError
        return _operate(name, *given, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name in ("dt", "str"):
            return _Accessor(self)
        if name == "values":
            return self
        if name in ("index", "name", "dtype"):
            return _LABELS
        if name == "shape":
            return (_LENGTH,)
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _KNOWN:
            raise _UnknownError
        return partial(_operate, name, self)

    def pipe(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(self, *arguments, **keywords)

    def groupby(self, keys: Any, **keywords: Any) -> "_Group":
        return _Group(self)

    def rolling(self, window: int, *, center: bool = False) -> "_Window":
        return _Window()

    def __getitem__(self, index: Any) -> "_Symbol":
        if isinstance(index, _Condition):  # As in `result[a > 0] = a[a > 0]`.
            return _operate(_ANY, self, index)
        if not (isinstance(index, tuple) and index[0] == slice(None)):  # A column of a matrix.
            raise _UnknownError
        return self

    def __setitem__(self, rows: Any, values: Any) -> None:
        if not isinstance(rows, _Symbol):
            raise _UnknownError
        self.reach = _operate("mask", self, rows, values).reach

    def __round__(self, digits: int = 0) -> "_Symbol":
        return self

    def __bool__(self) -> bool:
        raise _UnknownError

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise _UnknownError


class _Condition(_Symbol):
    """Booleans. As an index they pick rows, where numbers would move values between rows."""


class _Member(_Symbol):
    """One of `.dt` or `.str`, which may be a field or a method."""

    def __call__(self, *arguments: Any, **keywords: Any) -> "_Symbol":
        return _Member(max(symbol.reach for symbol in _symbols([self, *arguments])))

    def __getattr__(self, name: str) -> Any:
        return self if name in ("week", "year", "day") else super().__getattr__(name)  # isocalendar


class _Accessor:
    def __init__(self, column: _Symbol) -> None:
        self._reach = column.reach

    def __getattr__(self, name: str) -> _Member:
        if name in ("get_dummies", "freq"):
            raise _UnknownError
        return _Member(self._reach)

    def __getitem__(self, index: Any) -> _Symbol:
        return _Symbol(self._reach)


class _Group:
    def __init__(self, column: _Symbol) -> None:
        self._column = column

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_NEIGHBOURS:
            raise _UnknownError
        return getattr(self._column, name)


class _Window:
    """A full one: with `min_periods`, a row would have a value without all its neighbours."""

    def __getattr__(self, name: str) -> Callable[..., _Symbol]:
        if name not in _OF_WINDOWS:
            raise _UnknownError
        return lambda *arguments, **keywords: _Symbol(_Reach.NEIGHBOURS)


def _operate(name: str, /, *arguments: Any, **keywords: Any) -> _Symbol:
    given = [*arguments, *keywords.values()]
    if name in ("where", "mask"):  # pandas calls a function here with the whole column.
        given = [x(arguments[0]) if callable(x) and not _symbols([x]) else x for x in given]
    symbols = _symbols(given)
    if name not in _KNOWN or keywords.keys() & _UNKNOWN_KEYWORDS:
        raise _UnknownError
    if any(x is _LENGTH for x in _flat(given)):
        raise _UnknownError
    fills = name in _OF_GAPS or (name == "replace" and _names_missing(given[1]))
    if fills and arguments[0].reach:
        raise _UnknownError
    if name in _ON_COLUMNS or name in _OF_GAPS:
        if any(map(_goes_by_position, _flat(given))):
            raise _UnknownError
    elif len(symbols) != 1 or symbols[0] is not arguments[0]:
        raise _UnknownError
    if name == "apply" and any(isinstance(x, str) for x in given):
        raise _UnknownError  # It names any method, such as "max".
    if name == "cut" and np.ndim(keywords.get("bins", [*arguments, 0][1])) == 0:
        raise _UnknownError  # A count of bins divides the column's range.
    reach = max(symbol.reach for symbol in symbols)
    if name in _FROM_NEIGHBOURS:
        return _Symbol(max(reach, _Reach.NEIGHBOURS))
    return _Symbol(_Reach.TESTED_NEIGHBOURS if reach and name in _HIDE_GAPS else reach)


def _names_missing(replaced: Any) -> bool:
    values = list(replaced) if isinstance(replaced, dict | list | tuple) else [replaced]
    return any(map(is_missing, values))


def _goes_by_position(operand: Any) -> bool:
    return operand is _LABELS or (isinstance(operand, np.ndarray) and operand.size > 1)


def _flat(values: Iterable[Any]) -> list[Any]:
    return [x for value in values for x in (value if isinstance(value, list | tuple) else [value])]


def _symbols(values: Iterable[Any]) -> list[_Symbol]:
    return [x for x in _flat(values) if isinstance(x, _Symbol)]


class _Lookup(np.ndarray[Any, Any]):
    """A constant array, which a symbol may index."""

    def __getitem__(self, index: Any) -> Any:
        return index if isinstance(index, _Symbol) else super().__getitem__(index)


class _SideBySide:
    """Stands for `np.c_`."""

    def __getitem__(self, columns: Any) -> _Symbol:
        return _operate(_ANY, columns)


class _Library:
    """A module whose functions take symbols."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _for_symbols(getattr(self._module, name))


def _for_symbols(value: Any) -> Any:
    """What stands for a value that code names. NumPy hands most of its calls to the symbol."""
    if isinstance(value, ModuleType):
        return _Library(value)
    if value is np.vectorize:
        return lambda *arguments, **keywords: _for_symbols(np.vectorize(*arguments, **keywords))
    if isinstance(value, np.vectorize) and value.signature is None and not value.excluded:
        return partial(_known_call, _ANY, value)
    if type(value) is np.ndarray:
        return value.view(_Lookup)
    if is_instance(value, "scipy.stats", "rv_continuous", "rv_discrete"):
        methods = {name: getattr(value, name) for name in _OF_DISTRIBUTIONS if hasattr(value, name)}
        return SimpleNamespace(**{k: partial(_known_call, _ANY, x) for k, x in methods.items()})
    if value is np.c_:
        return _SideBySide()
    if not callable(value):
        return value
    library = str(getattr(value, "__module__", "")).partition(".")[0]
    name = getattr(value, "__name__", "")
    learns = hasattr(value, "__is_stateful_transform__")
    if learns or any(value is own for own in (*STREAMED.values(), *SPLINES.values())):
        return lambda column, *settings, **keywords: _operate("map", column, *settings)
    if library in ("numpy", "pandas", "formulaic") and name in _ON_ONE | _OF_GAPS | {"lag"}:
        return partial(_known_call, name, value)
    if library == "numpy" and name in _REDUCTIONS:
        return partial(_across_columns, value)
    if library == "numpy" and name in ("zeros", "ones", "empty", "full"):
        return partial(_new_column, value)
    if library == "pandas" and name == "DataFrame":
        return lambda columns, index=None: _operate(_ANY, *dict(columns).values())
    return partial(_follow, value) if isinstance(value, FunctionType) else value


def _known_call(name: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if not _symbols([*arguments, *keywords.values()]):
        return _for_symbols(function(*arguments, **keywords))
    return _operate(name, *arguments, **keywords)


def _across_columns(function: Any, values: Any, *arguments: Any, **keywords: Any) -> Any:
    """As in `np.mean([a, b], axis=0)`."""
    if isinstance(values, list | tuple) and keywords == {"axis": 0} and _symbols(values):
        return _operate(_ANY, *values)
    return function(values, *arguments, **keywords)


def _new_column(function: Any, shape: Any, *arguments: Any, **keywords: Any) -> Any:
    """As in `np.zeros(len(a))`."""
    if _flat([shape])[0] is _LENGTH:
        return _operate(_ANY, _Symbol(), *arguments, *keywords.values())
    return function(shape, *arguments, **keywords)


def _length(values: Any) -> Any:
    return _LENGTH if isinstance(values, _Symbol) else len(values)


def _follow(function: FunctionType, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a copy of the function, whose outer names take symbols too."""
    symbols = _symbols([*arguments, *keywords.values()])
    if not symbols:
        return function(*arguments, **keywords)
    reach = max(symbol.reach for symbol in symbols)
    used = function.__code__.co_names
    scope = {"len": _length} | function.__globals__
    scope |= {name: _for_symbols(scope[name]) for name in used if name in scope}
    cells = tuple(CellType(_for_symbols(x.cell_contents)) for x in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    result = copy(*arguments, **keywords)
    if not reach and any(x.reach == _Reach.TESTED_NEIGHBOURS for x in _symbols([result])):
        raise _UnknownError
    return result


def fingerprint(operands: Iterable[Any]) -> int:
    pandas = require("pandas", "tables")
    plain = {j: x.astype(float) if x.dtype.kind == "f" else x for j, x in enumerate(operands)}
    return int(pandas.util.hash_pandas_object(pandas.DataFrame(plain)).sum())
