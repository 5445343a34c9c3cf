"""`where=`: from its text to a factor that is true for the rows to fit."""

import ast
import re
from contextlib import suppress
from typing import Any

import numpy as np

from gramian._data import Table
from gramian._formulas.compiler import QUOTED
from gramian._formulas.factor import Factor
from gramian._formulas.scope import MAX_HELD, Context

_AS_WORDS = {"&": " and ", "|": " or "}


def compile_condition(text: Any, table: Table, context: Context) -> Factor | None:
    """`&` and `|` bind as loosely as `and` and `or`, so `a > 1 & b < 2` means what it seems to."""
    if text is None:
        return None
    if not isinstance(text, str):
        raise TypeError(
            f"where must be text, such as \"status == 'ok'\", not {type(text).__name__}"
        )

    def plain(match: re.Match[str]) -> str:
        return match[1] or _AS_WORDS.get(match[0]) or f"Q({match[2]!r})"

    try:
        tree = ast.parse(re.sub(rf"{QUOTED.pattern}|[&|]", plain, text).strip(), mode="eval")
    except (SyntaxError, RecursionError):
        raise ValueError(
            f"the condition {text[:200]!r} cannot be read: write it as in "
            "\"year >= 2020 and status == 'ok'\""
        ) from None
    bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    code = ast.unparse(_ForColumns(bound.union(table.columns), context).visit(_logic(tree.body)))
    return Factor.compile(code, True, set(table.columns).__contains__, table.require, context)


def _logic(node: ast.expr, is_operand: bool = False) -> ast.expr:
    """The operands of `and`, `or` and `not` as booleans: a number is true unless it is 0."""
    match node:
        case ast.BoolOp(operator, operands):
            return ast.BoolOp(operator, [_logic(operand, True) for operand in operands])
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return ast.UnaryOp(ast.Invert(), _logic(operand, True))
        case ast.Compare() | ast.Call(ast.Attribute(_, "isin" | "isna" | "notna" | "between")):
            return node
        case ast.Constant(value) if is_operand and not isinstance(value, bool):
            raise ValueError(
                f"in a condition, {value!r} alone is no test: for x == a or b, write x in (a, b)"
            )
    return ast.Compare(node, [ast.NotEq()], [ast.Constant(0)]) if is_operand else node


class _ForColumns(ast.NodeTransformer):
    """Rewrites Python's logic of single values as that of columns.

    The caller's plain values are written out, so that a model can be saved with its condition.
    """

    def __init__(self, taken: set[str], context: Context) -> None:
        self._taken, self._context = taken, context

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = None if node.id in self._taken else self._context(node.id)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufUO":
            value = value.tolist()
        if isinstance(value, list | tuple | set | range):
            value = list(value) if len(value) <= MAX_HELD else None
        if isinstance(value, list | str | int | float):
            with suppress(ValueError, SyntaxError):
                ast.literal_eval(tree := ast.parse(repr(value), mode="eval").body)
                return tree
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return _chained(operator, list(map(self.visit, node.values)))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        return _chained(ast.BitAnd(), list(map(_comparison, sides, node.ops, sides[1:])))


def _comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
    if any(isinstance(side, ast.Constant) and side.value is None for side in (left, right)):
        raise ValueError("a condition cannot compare with None: write x.isna() or x.notna()")
    if not isinstance(operator, ast.In | ast.NotIn):
        return ast.Compare(left, [operator], [right])
    listed = ast.List(right.elts) if isinstance(right, ast.Tuple | ast.Set) else right
    test: ast.expr = ast.Call(ast.Attribute(left, "isin"), [listed], [])
    if isinstance(listed, ast.List) and any(map(_defeats_isin, ast.walk(listed))):
        test = _chained(ast.BitOr(), [ast.Compare(left, [ast.Eq()], [x]) for x in listed.elts])
    return test if isinstance(operator, ast.In) else ast.UnaryOp(ast.Invert(), test)


def _defeats_isin(node: ast.AST) -> bool:
    """pandas reads text as a date, and keeps a long integer's digits, only for `==`."""
    match node:
        case ast.Constant(str(text)):
            return re.match(r"\d{4}-\d\d-\d\d", text) is not None
        case ast.Constant(int(number)):
            return number > 2**53
    return False


def _chained(operator: ast.operator, parts: list[ast.expr]) -> ast.expr:
    """In halves, so that a long list gives no deep tree."""
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    return ast.BinOp(_chained(operator, parts[:half]), operator, _chained(operator, parts[half:]))
