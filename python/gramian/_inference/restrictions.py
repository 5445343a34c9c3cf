"""Linear restrictions on parameters, from text or from a matrix. The text is never run."""

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gramian._base.named import lacks
from gramian._base.types import Floats

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROUNDING = 1e-13


def read_restrictions(
    given: Any, names: Sequence[str], terms: Mapping[str, Sequence[int]]
) -> tuple[Floats, Floats]:
    """R and q, of `R params = q`. In text, each of `terms` stands for all of its parameters."""
    if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
        given = ", ".join(given)
    if isinstance(given, str):
        rows = _Text(given, names, terms).rows()
        matrix, values = rows[:, :-1], 0 - rows[:, -1]
    else:
        matrix, values = _from_arrays(given, len(names))
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("the restrictions hold a number that is not finite")
    return matrix, values


def independent_rows(matrix: Floats, values: Floats) -> list[int]:
    """The restrictions from which the others follow."""
    kept = _spanning_rows(matrix)
    if len(kept) < len(_spanning_rows(np.column_stack([matrix, values]))):
        raise ValueError("the restrictions contradict each other: no parameters meet them all")
    return kept


def _spanning_rows(matrix: Floats) -> list[int]:
    """Columns and rows are scaled first, so that units do not decide the rank."""
    from scipy.linalg import qr

    rows = np.flatnonzero(matrix.any(axis=1))
    if len(rows) == 0:
        return []
    scaled = matrix[np.ix_(rows, matrix.any(axis=0))]
    for axis in (1, 0, 1):
        scaled = scaled / np.abs(scaled).max(axis=axis, keepdims=True)
    triangle, order = qr(scaled.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > _ROUNDING * abs(triangle[0, 0]))
    return sorted(rows[order[:rank]].tolist())


def _from_arrays(given: Any, count: int) -> tuple[Floats, Floats]:
    is_pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 0
    try:
        matrix, values = (np.asarray(x, np.float64) for x in (given if is_pair else (given, 0)))
    except (TypeError, ValueError):
        raise TypeError(
            'restrictions are text such as "a = b", a matrix R, or a pair (R, q)'
        ) from None
    if matrix.ndim not in (1, 2) or matrix.shape[-1] != count or matrix.size == 0:
        raise ValueError(
            f"R has shape {matrix.shape}, but needs a row for each restriction, and a column for "
            f"each of the {count} parameters"
        )
    matrix = np.atleast_2d(matrix)
    if values.size not in (1, len(matrix)):
        raise ValueError(f"q has shape {values.shape}, but R has {len(matrix)} rows")
    return matrix, np.broadcast_to(values.ravel(), len(matrix))


class _Text:
    """Names may hold any characters, so they are replaced before Python parses the arithmetic.

    A value is a matrix of linear forms: a column for each parameter, and a last for the constant.
    """

    def __init__(self, text: str, names: Sequence[str], terms: Mapping[str, Sequence[int]]) -> None:
        self.text, self.names = text, names
        self.columns = {name: x for name, x in terms.items() if x}
        self.columns |= {name: [j] for j, name in enumerate(names)}
        self.found: list[str] = []

    def rows(self) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return self._restrictions(ast.parse(self._code(), mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise self._fault('is not of the form "a = 0, b = 2 * c"') from None

    def _code(self) -> str:
        # A name's spaces are optional: the formula's I(x**2) is called I(x ** 2).
        packed = "".join(self.text.split())
        present = [x for x in self.columns if x.strip() and "".join(x.split()) in packed]
        present = [x for x in present if not re.fullmatch(rf"[-+]?{_NUMBER}", x)]
        present.sort(key=lambda name: (-len("".join(name.split())), name not in self.text))
        spellings = [r"\s*".join(map(re.escape, re.findall(r"\w+|\S", x))) for x in present]
        options = [rf"({spelling})(?![\w.\[(:])" for spelling in spellings]
        options += [r"`([^`]*)`", rf"({_NUMBER})(?!\w)", r"(==?)", r"([-+*/(),])", r"([^\s=,]+)"]

        def translate(match: re.Match[str]) -> str:
            group = match.lastindex or 0
            kind, token = group - 1 - len(present), match[group]
            if kind == 1:
                return f" {float(token)!r} "
            if kind in (2, 3):
                return " == " if kind == 2 else f" {token} "
            self.found.append(present[group - 1] if kind < 0 else token)
            return f" _{len(self.found) - 1} "

        code = re.sub("|".join(options), translate, self.text)
        for name in self.found:
            if name not in self.columns:
                raise ValueError(
                    f"in the restriction {self.text[:200]!r}: {lacks(self.names, name)}"
                )
            if self.names.count(name) > 1:
                raise self._fault(f"names {name!r}, as several terms are called: pass a matrix")
        return " ".join(code.split())

    def _restrictions(self, node: ast.expr) -> Floats:
        if isinstance(node, ast.Tuple) and node.elts:
            return np.vstack([self._restrictions(part) for part in node.elts])
        if not isinstance(node, ast.Compare):
            return self._value(node)
        sides = map(self._value, [node.left, *node.comparators])
        return np.vstack([self._sum(left, -right) for left, right in pairwise(sides)])

    def _value(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(float(number)):
                return np.append(np.zeros(len(self.names)), number)[None]
            case ast.Name(name) if name.startswith("_"):
                columns = self.columns[self.found[int(name[1:])]]
                return np.equal.outer(columns, np.arange(len(self.names) + 1)).astype(np.float64)
            case ast.UnaryOp(sign, operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                return self._combined(self._value(left), operator, self._value(right))
        raise SyntaxError

    def _combined(self, left: Floats, operator: ast.operator, right: Floats) -> Floats:
        if isinstance(operator, ast.Add | ast.Sub):
            return self._sum(left, right if isinstance(operator, ast.Add) else -right)
        if not right[:, :-1].any():
            number = float(right[0, -1])
            return left * number if isinstance(operator, ast.Mult) else left / number
        if isinstance(operator, ast.Mult) and not left[:, :-1].any():
            return right * float(left[0, -1])
        raise self._fault("is not linear in the parameters")

    def _sum(self, left: Floats, right: Floats) -> Floats:
        if min(len(left), len(right)) > 1:
            raise self._fault("combines two terms of several parameters: name the parameters")
        return left + right

    def _fault(self, fault: str) -> ValueError:
        return ValueError(f"the restriction {self.text[:200]!r} {fault}")
