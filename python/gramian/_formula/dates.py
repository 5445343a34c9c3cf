"""The fields of dates, as in `when.dt.month`. pandas takes longer over one than a small fit."""

import ast
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import formula as core
from gramian._input.series import is_instance

# By their numbers in the core.
_FIELDS = {"year": 0, "quarter": 1, "month": 2, "day": 3, "hour": 4, "minute": 5, "second": 6}
_FIELDS |= {"weekday": 7, "dayofweek": 7, "day_of_week": 7, "dayofyear": 8, "day_of_year": 8}
_PER_SECOND = {np.dtype(f"M8[{u}]"): 1000**k for k, u in enumerate(["s", "ms", "us", "ns"])}
_NOT_A_TIME = np.iinfo(np.int64).min


class FieldCalls(ast.NodeTransformer):
    """Turns `x.dt.month` into `_field(x, "month")`, and takes a field's powers in floats."""

    def __init__(self) -> None:
        self.owners: list[ast.expr] = []

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match self.generic_visit(node):
            case ast.Attribute(ast.Attribute(owner, "dt"), name) if name in _FIELDS:
                self.owners.append(owner)
                return ast.Call(ast.Name("_field"), [owner, ast.Constant(name)], [])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        before, node.left = len(self.owners), self.visit(node.left)
        if isinstance(node.op, ast.Pow) and len(self.owners) > before:
            node.left = ast.BinOp(node.left, ast.Mult(), ast.Constant(1.0))
        node.right = self.visit(node.right)
        return node


def as_dates(column: Any) -> NDArray[Any] | None:
    """None unless it holds dates, without a time zone."""
    if is_instance(column, "polars", "Series"):
        naive = type(dtype := column.dtype).__name__ == "Datetime" and dtype.time_zone is None
        column = column.to_numpy() if naive or type(dtype).__name__ == "Date" else None
    elif is_instance(column, "pandas", "Series") and isinstance(column.dtype, np.dtype):
        column = column.values
    if type(column) is not np.ndarray:
        return None
    if column.dtype in _PER_SECOND:
        return column if column.flags.aligned else column.copy()
    return column.astype("M8[s]") if column.dtype == "M8[D]" else None


def field(dates: Any, name: str) -> Any:
    """In 64 bits, since products overflow pandas' 32; in floats if a date is missing."""
    if type(dates) is not np.ndarray:
        values = getattr(dates.dt, name)
        return values.astype(np.int64) if getattr(values, "dtype", None) == np.int32 else values
    ticks = dates.view(np.int64)
    values = core.calendar(ticks, _PER_SECOND[dates.dtype], _FIELDS[name])
    if np.count_nonzero(gaps := ticks == _NOT_A_TIME):
        return np.where(gaps, np.nan, values)
    return values
