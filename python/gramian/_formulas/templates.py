"""From text to a Formula. The work is done once for each text and set of columns."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

from gramian._data import Table
from gramian._formulas.factor import Factor
from gramian._formulas.model import Formula
from gramian._formulas.parsing import Parser
from gramian._formulas.scope import Context, is_inert

# What pandas, Dask and Polars call the row numbers that a table had when it was stored.
_ROW_NUMBERS = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0|")


class _Template(NamedTuple):
    """A formula that no fit has touched, and the caller's variables that went into it."""

    formula: Formula
    variables: dict[str, Any]


def compile_formula(
    text: str, table: Table, reserved: tuple[str, ...], intercept: bool, context: Context
) -> Formula:
    """A dot stands for every column but the responses, row numbers and those in `reserved`."""
    shelf = _shelf(text, tuple(table.columns), type(table), reserved, intercept)
    template = shelf[0]
    if template and all(context(name) is value for name, value in template.variables.items()):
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
    spellings: dict[str, str] = {}

    def require(name: str) -> str:
        found = name if is_column(name) else table.require(name)
        first = spellings.setdefault(found, name)
        if normalize("NFKC", first) != normalize("NFKC", name):
            raise ValueError(
                f"the formula has both {first!r} and {name!r}, but the data has only {found!r}"
            )
        return found

    def compile_factor(text: str, is_code: bool) -> Factor:
        is_name = not is_code and not is_column(text)
        if is_name and is_column(text.partition(".")[0]) and table.find(text) is None:
            raise ValueError(f"the data has no column {text!r}; if that is code, write I({text})")
        return Factor.compile(text, is_code, is_column, require, context)

    beside = (*reserved, *filter(_ROW_NUMBERS.fullmatch, table.columns))
    return Parser(text, compile_factor, table.columns, beside).formula(intercept)
