"""What code compares its columns with, and the types that they need for it.

pandas finds text and numbers unequal in every row, and ranks plain text by the alphabet. Either
would make a term's values depend on the container: a CSV file or a record has no types.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian._base.errors import listing, require
from gramian._data import RowFault
from gramian._data.table import cut
from gramian._formulas.operands import as_array, as_series

_TELLING_ROWS = 256
_RANKING = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_RANKING_METHODS = "between", "lt", "le", "gt", "ge", "clip"


@dataclass(slots=True)
class Comparison:
    """All that some code does to compare one column."""

    constants: set[type] = field(default_factory=set)  # Their kinds: `str`, `float` or both.
    ranks: bool = False  # Whether it asks which value is greater, and not only if they are equal.

    def comparable(self, column: Any, name: str, code: str) -> Any:
        """The column, unless it holds text for a number or numbers for a text."""
        start = cut(column, 0, _TELLING_ROWS)
        if not self.constants or (str not in self.constants and as_array(start) is not None):
            return column
        values = as_series(start).dropna()
        if values.empty:
            values = as_series(column).dropna()[:_TELLING_ROWS]
        pandas = require("pandas", "tables")
        held = pandas.api.types.infer_dtype(values.tolist())
        if held == "empty" and self.constants == {str}:  # Without a value, it may have any type.
            return pandas.Series(None, range(len(column)), "string")
        if held == "string" and float in self.constants:
            raise TypeError(f"{code} compares {name!r}, which holds text, with a number")
        if held in ("integer", "floating", "boolean") and str in self.constants:
            raise TypeError(f"{code} compares {name!r}, which holds no text, with text")
        return column


def comparisons_in(nodes: Iterable[ast.AST]) -> dict[str, Comparison]:
    """By the names in the code."""
    found: dict[str, Comparison] = {}

    def note(side: ast.expr, others: list[ast.expr], ranks: bool) -> None:
        if isinstance(side, ast.Name):
            comparison = found.setdefault(side.id, Comparison())
            values = (x.value for x in others if isinstance(x, ast.Constant))
            plain = (x for x in values if isinstance(x, str | int | float))
            comparison.constants.update(str if isinstance(x, str) else float for x in plain)
            comparison.ranks |= ranks

    for node in nodes:
        match node:
            case ast.Compare(left, [operator], [right]):
                note(left, [right], isinstance(operator, _RANKING))
                note(right, [left], isinstance(operator, _RANKING))
            case ast.Call(ast.Attribute(side, "isin"), [ast.List(others) | ast.Tuple(others)]):
                note(side, others, False)
            case ast.Call(ast.Attribute(side, "eq" | "ne"), others):
                note(side, others[:1], False)
            case ast.Call(ast.Attribute(side, method), others) if method in _RANKING_METHODS:
                note(side, others[:2], True)
            case ast.Attribute(side, "str"):
                note(side, [ast.Constant("")], False)
    return found


def as_ordered(column: Any, name: str, order: tuple[str, ...]) -> Any:
    """The column as an ordered category of these labels."""
    pandas, labels = require("pandas", "tables"), as_series(column).astype(object)
    codes = pandas.Index(order).get_indexer(labels)
    if (unknown := (codes < 0) & labels.notna().to_numpy()).any():
        row = int(np.argmax(unknown))
        raise RowFault(
            row,
            f"{name!r} holds {labels[row]!r}, which has no place in the order that was fitted: "
            f"{listing(order)}",
        )
    return pandas.Series(pandas.Categorical.from_codes(codes, order, ordered=True))
