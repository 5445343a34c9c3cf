"""The terms of a formula, and which of their categories lose a baseline.

formulaic decides both. Importing it takes longer than most fits, so a plain sum of columns, whose
answer is evident, goes without it.
"""

import keyword
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from gramian._errors import require

Term: TypeAlias = tuple[int, ...]  # Factors, by their place in the formula's list of them.
# A product of factors, each with whether it is a category that is coded without its baseline.
Coded: TypeAlias = tuple[tuple[int, bool], ...]

# A string, or else a name in backticks.
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_NAME = r"[^\W\d]\w*"
_ITEM = rf"\s*(?:{_NAME}|C\([A-Za-z_][A-Za-z_0-9]*\))\s*"
_PLAIN_SUM = re.compile(rf"\s*{_NAME}\s*~{_ITEM}(?:\+{_ITEM})*")


class Parsed(NamedTuple):
    factors: tuple[tuple[str, bool], ...]  # The text, and whether it is code and not a name.
    targets: tuple[Term, ...]
    terms: tuple[Term, ...]
    intercept: bool


def parse(formula: str, columns: Sequence[str]) -> Parsed:
    """`columns` are those that a dot stands for."""
    if not _PLAIN_SUM.fullmatch(formula):
        return parse_fully(formula, columns)
    items = [item.strip() for item in re.split("[~+]", formula)]
    if any(keyword.iskeyword(item[2:-1]) for item in items if "(" in item):
        return parse_fully(formula, columns)
    places = {text: place for place, text in enumerate(dict.fromkeys(items))}
    terms = tuple((places[text],) for text in dict.fromkeys(items[1:]))
    return Parsed(tuple((text, "(" in text) for text in places), ((0,),), terms, True)


def parse_fully(formula: str, columns: Sequence[str]) -> Parsed:
    formulaic = require("formulaic", "tables")
    # formulaic's own stand-ins for quoted names fail on some, such as `area (m²)`.
    stand_ins: dict[str, str] = {}
    plain = QUOTED.sub(
        lambda m: m[1] or stand_ins.setdefault(m[2], f"_quoted{len(stand_ins)}_"), formula
    )
    quoted = {stand_in: name for name, stand_in in stand_ins.items()}
    available = [stand_ins.get(name, name) for name in columns]
    try:
        sides = formulaic.Formula(plain, _context={"__formulaic_variables_available__": available})
    except (formulaic.errors.FormulaicError, SyntaxError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the formula {formula!r} cannot be read: {cause}") from None
    left, right = getattr(sides, "lhs", None), getattr(sides, "rhs", None)
    if not left:
        raise ValueError(f"the formula {formula!r} has no response: write it as in 'y ~ a + b'")
    if not all(isinstance(side, formulaic.SimpleFormula) for side in (left, right)):
        raise ValueError(f"the formula {formula!r} has several parts; for groups, write + C(group)")
    places: dict[tuple[str, bool], int] = {}

    def spelled(factor: Any) -> tuple[str, bool]:
        if factor.eval_method.value != "python":
            return quoted.get(factor.expr, factor.expr), False
        restored = re.sub(r"_quoted\d+_", lambda m: f"`{quoted.get(m[0], m[0])}`", factor.expr)
        return restored, True

    def numbered(term: Any) -> Term:
        if any(factor.eval_method.value == "literal" for factor in term.factors):
            raise ValueError(
                f"the term {term} of {formula!r} holds a constant; write arithmetic as I(2 * x)"
            )
        return tuple(places.setdefault(spelled(factor), len(places)) for factor in term.factors)

    varying = [
        term for term in right or () if [f.expr for f in term.factors] != ["1"] or term.degree
    ]
    targets, terms = tuple(map(numbered, left)), tuple(map(numbered, varying))
    return Parsed(tuple(places), targets, terms, len(varying) < len(right or ()))


def code(terms: tuple[Term, ...], categories: frozenset[int], intercept: bool) -> tuple[Coded, ...]:
    """The products that span the terms with no column to spare."""
    if categories and not (intercept and all(len(term) == 1 for term in terms)):
        return code_fully(terms, categories, intercept)
    return tuple(tuple((f, f in categories) for f in term) for term in terms)


@lru_cache(maxsize=64)
def code_fully(
    terms: tuple[Term, ...], categories: frozenset[int], intercept: bool
) -> tuple[Coded, ...]:
    """The coding depends on no value, so a row of stand-ins is enough to ask for it."""
    formulaic, pandas = require("formulaic", "tables"), require("pandas", "tables")
    row = {f"f{f}": pandas.Categorical([0]) if f in categories else [0.0] for t in terms for f in t}
    texts = ["1"] * intercept + [":".join(f"f{f}" for f in term) for term in terms]
    matrix = formulaic.Formula(texts, _ordering="none").get_model_matrix(pandas.DataFrame(row))
    return tuple(
        tuple((int(part.factor.expr[1:]), bool(part.reduced)) for part in scoped.factors)
        for term in matrix.model_spec.structure
        for scoped in term.scoped_terms
        if scoped.factors
    )
