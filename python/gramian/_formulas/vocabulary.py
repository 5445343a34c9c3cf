"""Tells from its syntax that an expression is row-wise: a row's value depends on that row alone.

Only such an expression can be computed a chunk at a time. The list is closed, and reaches nothing
but arithmetic on columns, so it is also what a saved model may hold.
"""

import ast
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from gramian._formulas.splines import SPLINES
from gramian._formulas.transforms import STREAMED

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
_CONTRAST_FIELDS = ("treatment", "sum", "helmert", "diff", "poly", "SAS")
_FUNCTIONS = (np.clip, np.round, np.around, np.nan_to_num, np.sinc, abs, round)
_TYPES = (int, float, bool, str, np.float32, np.float64, np.int32, np.int64)
# Methods of a column, and whether their arguments may be columns too.
METHODS = {
    **dict.fromkeys(("clip", "between", "where", "mask", "fillna", "abs", "isna", "notna"), True),
    **dict.fromkeys(("isnull", "notnull"), True),
    **dict.fromkeys(("isin", "round", "astype", "map"), False),
}
_ACCESSORS = {
    "dt": {
        *("year", "quarter", "month", "day", "hour", "minute", "second", "date", "days"),
        *("dayofweek", "day_of_week", "weekday", "dayofyear", "day_of_year"),
        *("day_name", "month_name", "total_seconds", "normalize", "floor"),
        *("microsecond", "nanosecond"),
    },
    "str": {"lower", "upper", "casefold", "strip", "len", "slice", "startswith", "endswith"},
}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_LOGIC = (ast.BitAnd, ast.BitOr, ast.BitXor)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Vocabulary:
    def __init__(self, columns: Collection[str], names: Mapping[str, Any], own: Collection[str]):
        """`names` holds the value of every other name; those in `own` are the language's."""
        self._columns, self._names, self._own = columns, names, own

    def row_wise(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name) if name in self._columns:
                return True
            case ast.UnaryOp(_, operand):
                return self.row_wise(operand)
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC + _LOGIC):
                return self._combine([left, right])
            case ast.Compare(left, [operator], [right]) if isinstance(operator, _COMPARISONS):
                return self._combine([left, right])
            case ast.Attribute(ast.Attribute(value, accessor), field):
                return field in _ACCESSORS.get(accessor, ()) and self.row_wise(value)
            case ast.Subscript(ast.Attribute(value, "str"), ast.Slice(lower, upper, step)):
                return self._apply(value, [x for x in (lower, upper, step) if x is not None])
            case ast.Subscript(ast.Attribute(value, "str"), index):
                return self._apply(value, [index])
            case ast.Call():
                return self._row_wise_call(node)
        return False

    def constant(self, node: ast.expr) -> bool:
        """Whether this is a value, or a list of them, or a choice of contrasts."""
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return all(map(self.constant, items))
            case ast.Dict(keys, values):
                return all(item is not None and self.constant(item) for item in (*keys, *values))
            case ast.Name(name) if name in self._own:
                return name in CONTRASTS
            case ast.Attribute(ast.Name("contr"), field) if "contr" in self._own:
                return field in _CONTRAST_FIELDS
            case ast.Call(function, arguments, keywords):
                root = getattr(getattr(function, "value", function), "id", None)
                given = [function, *arguments, *(keyword.value for keyword in keywords)]
                return root in self._own and root != "np" and all(map(self.constant, given))
        value = self._value(node)
        return (
            self._scalar(node)
            or isinstance(value, list | tuple | set | frozenset | dict | np.ndarray)
            or any(value is kind for kind in _TYPES)
        )

    def _scalar(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.UnaryOp(_, operand):
                return self._scalar(operand)
            case ast.BinOp(ast.Constant(int() | float()), ast.Pow(), ast.Constant(power)):
                return isinstance(power, int | float) and power <= 1000
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
                texts = (isinstance(getattr(n, "value", 0), str | bytes) for n in (left, right))
                return self._scalar(left) and self._scalar(right) and not any(texts)
            case ast.Call(function, [argument], []) if isinstance(self._value(function), np.ufunc):
                return self._scalar(argument)
        value = self._value(node)
        return np.isscalar(value) or hasattr(value, "isoformat")

    def _combine(self, parts: list[ast.expr]) -> bool:
        columns = [part for part in parts if not self._scalar(part)]
        return bool(columns) and all(map(self.row_wise, columns))

    def _row_wise_call(self, call: ast.Call) -> bool:
        function, arguments = call.func, call.args
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if keywords.keys() & {None, "out", "inplace", "limit", "method", "_state", "_rows"}:
            return False
        given = [*arguments, *keywords.values()]
        value = self._value(function)
        if isinstance(value, np.ufunc):
            plain = value.signature is None and len(arguments) == value.nin and not keywords
            return plain and self._combine(given)
        if isinstance(value, np.vectorize):
            return value.signature is None and not value.excluded and self._combine(given)
        if value is np.where:
            return len(given) == 3 and self._combine(given)
        if any(value is known for known in _FUNCTIONS):
            return len(arguments) <= (3 if value is np.clip else 2) and self._combine(given)
        match function:
            case ast.Name(name) if name in self._own and name in ("I", *STREAMED, *SPLINES):
                return bool(arguments) and self._apply(given[0], given[1:])
            case ast.Attribute(column, method) if method in METHODS:
                if METHODS[method]:
                    return self.row_wise(column) and self._combine([column, *given])
                return self._apply(column, given)
        return isinstance(function, ast.Attribute) and self._apply(function, given)

    def _apply(self, column: ast.expr, settings: list[ast.expr]) -> bool:
        return self.row_wise(column) and all(map(self.constant, settings))

    def _value(self, node: ast.expr) -> Any:
        """What a name, or a name in a module, stands for. None for anything else."""
        match node:
            case ast.Name(name):
                return self._names.get(name)
            case ast.Attribute(parent, name) if not name.startswith("_"):
                if isinstance(module := self._value(parent), ModuleType):
                    value = vars(module).get(name)
                    # The way on through other modules is open only from the caller's own.
                    leaves = isinstance(value, ModuleType) and module is np
                    return None if leaves else value
        return None
