"""Whether code gives a row a value that depends on which other rows are there.

`a - a.min()` does, and would mean something else on new data. `lag(a)` only lacks a value where its
neighbours are absent. To decide, the code is run on a symbol in place of each column, so the answer
never depends on the data. It goes into the caller's own functions too.
"""

import ast
from collections.abc import Collection, Iterable
from functools import partial
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from gramian._base.errors import require
from gramian._data.libraries import is_instance
from gramian._formulas.splines import SPLINES
from gramian._formulas.symbols import (
    ANY,
    LENGTH,
    OF_GAPS,
    ON_ONE,
    REDUCTIONS,
    Reach,
    Symbol,
    UnknownOperationError,
    flattened,
    operate,
    symbols_among,
)
from gramian._formulas.transforms import STREAMED

_OF_DISTRIBUTIONS = "pdf", "pmf", "logpdf", "logpmf", "cdf", "sf", "ppf", "isf", "logcdf", "logsf"


def depends_on_others(
    code: str, names: dict[str, Any], columns: Collection[str], or_neighbours: bool
) -> bool:
    """`names` has all that the code uses but its `columns`. `or_neighbours` counts `lag` too."""
    tree = ast.parse(code, mode="eval")
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.Lambda)):
        if any(getattr(node, "id", None) in columns for node in ast.walk(function)):
            return True  # `map` would take it for a function of one value.
    scope = {name: _for_symbols(value) for name, value in names.items()}
    try:
        result = eval(code, scope | {name: Symbol() for name in columns})
    except Exception:  # Whatever a library raises for a symbol, it is not known to be row-wise.
        return True
    parts = result.values() if isinstance(result, dict) else [result]
    return not all(isinstance(x, Symbol) and not (or_neighbours and x.reach) for x in parts)


class _Lookup(np.ndarray[Any, Any]):
    """A constant array, which a symbol may index."""

    def __getitem__(self, index: Any) -> Any:
        return index if isinstance(index, Symbol) else super().__getitem__(index)


class _SideBySide:
    """Stands for `np.c_`."""

    def __getitem__(self, columns: Any) -> Symbol:
        return operate(ANY, columns)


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
        return partial(_known_call, ANY, value)
    if type(value) is np.ndarray:
        return value.view(_Lookup)
    if is_instance(value, "scipy.stats", "rv_continuous", "rv_discrete"):
        methods = {name: getattr(value, name) for name in _OF_DISTRIBUTIONS if hasattr(value, name)}
        return SimpleNamespace(**{k: partial(_known_call, ANY, x) for k, x in methods.items()})
    if value is np.c_:
        return _SideBySide()
    if not callable(value):
        return value
    library = str(getattr(value, "__module__", "")).partition(".")[0]
    name = getattr(value, "__name__", "")
    learns = hasattr(value, "__is_stateful_transform__")
    if learns or any(value is own for own in (*STREAMED.values(), *SPLINES.values())):
        return lambda column, *settings, **keywords: operate("map", column, *settings)
    if library in ("numpy", "pandas", "formulaic") and name in ON_ONE | OF_GAPS | {"lag"}:
        return partial(_known_call, name, value)
    if library == "numpy" and name in REDUCTIONS:
        return partial(_across_columns, value)
    if library == "numpy" and name in ("zeros", "ones", "empty", "full"):
        return partial(_new_column, value)
    if library == "pandas" and name == "DataFrame":
        return lambda columns, index=None: operate(ANY, *dict(columns).values())
    return partial(_follow, value) if isinstance(value, FunctionType) else value


def _known_call(name: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if not symbols_among([*arguments, *keywords.values()]):
        return _for_symbols(function(*arguments, **keywords))
    return operate(name, *arguments, **keywords)


def _across_columns(function: Any, values: Any, *arguments: Any, **keywords: Any) -> Any:
    """As in `np.mean([a, b], axis=0)`."""
    if isinstance(values, list | tuple) and keywords == {"axis": 0} and symbols_among(values):
        return operate(ANY, *values)
    return function(values, *arguments, **keywords)


def _new_column(function: Any, shape: Any, *arguments: Any, **keywords: Any) -> Any:
    """As in `np.zeros(len(a))`."""
    if flattened([shape])[0] is LENGTH:
        return operate(ANY, Symbol(), *arguments, *keywords.values())
    return function(shape, *arguments, **keywords)


def _length(values: Any) -> Any:
    return LENGTH if isinstance(values, Symbol) else len(values)


def _follow(function: FunctionType, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a copy of the function, whose outer names take symbols too."""
    symbols = symbols_among([*arguments, *keywords.values()])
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
    if not reach and any(x.reach == Reach.TESTED_NEIGHBOURS for x in symbols_among([result])):
        raise UnknownOperationError
    return result


def fingerprint(operands: Iterable[Any]) -> int:
    pandas = require("pandas", "tables")
    plain = {j: x.astype(float) if x.dtype.kind == "f" else x for j, x in enumerate(operands)}
    return int(pandas.util.hash_pandas_object(pandas.DataFrame(plain)).sum())
