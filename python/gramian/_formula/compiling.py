"""From text to a Formula. The work is done once for each text and set of columns."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

from gramian._formula.factor import Factor
from gramian._formula.model import Formula
from gramian._formula.parsing import Spelled, parse
from gramian._formula.scope import Context, is_inert
from gramian._sources import Table


class _Template(NamedTuple):
    """A formula that no fit has touched, and the caller's variables that went into it."""

    formula: Formula
    variables: dict[str, Any]


def compile_formula(
    text: str, table: Table, reserved: tuple[str, ...], intercept: bool, context: Context
) -> Formula:
    """A dot stands for every column but the responses and those in `reserved`."""
    shelf = _shelf(text, tuple(table.columns), type(table), reserved, intercept)
    if template := shelf[0]:
        for name, value in template.variables.items():
            if context(name) is not value:
                break
        else:
            return template.formula.unlearned()
    variables: dict[str, Any] = {}
    formula = _compile(
        text, table, reserved, intercept, lambda name: variables.setdefault(name, context(name))
    )
    if all(map(is_inert, variables.values())):
        shelf[0] = _Template(formula, variables)
    return formula.unlearned()


@lru_cache(maxsize=64)
def _shelf(*key: Hashable) -> list[_Template | None]:
    """Room for one template. Threads that race for it each read or replace it whole."""
    return [None]


def _compile(
    text: str, table: Table, reserved: tuple[str, ...], intercept: bool, context: Context
) -> Formula:
    is_column = set(table.columns).__contains__

    def require(name: str) -> str:
        return name if is_column(name) else table.require(name)

    def compiled(factor: Spelled) -> Factor:
        return Factor.compile(*factor, is_column, require, context)

    parsed = parse(text, ())
    if re.search(r"(?<![\w)])\.(?!\w)", text):  # A response may be named in Q(), or loosely.
        responses = (compiled(parsed.factors[f]) for term in parsed.targets for f in term)
        left_out = {*reserved, *(name for factor in responses for name in factor.columns)}
        parsed = parse(text, tuple(name for name in table.columns if name not in left_out))
    factors = tuple(map(compiled, parsed.factors))
    intercept &= parsed.intercept
    if not parsed.terms and not intercept:
        raise ValueError(f"the formula {text!r} has nothing to fit")
    return Formula(text, factors, parsed.targets, parsed.terms, intercept)
