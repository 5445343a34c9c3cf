"""The terms of a formula, and which of their categories lose a baseline.

formulaic decides both. Importing it takes longer than most fits, so a sum of products, whose answer
is evident, goes without it.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from gramian import _core
from gramian._errors import require

Term: TypeAlias = tuple[int, ...]  # Factors, by their place in the formula's list of them.
# A product of factors, each with whether it is a category that is coded without its baseline.
Coded: TypeAlias = tuple[tuple[int, bool], ...]

# A string, or else a name in backticks.
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_ARGUMENTS = r"\((?:[^()`{}#\\\n]|%s)*+\)"
# A name, or a call with up to three levels of parentheses.
_ITEM = re.compile(
    rf"[^\W\d]\w*+(?:\.\w++)*+(?:{_ARGUMENTS % (_ARGUMENTS % (_ARGUMENTS % '(?!)'))})?"
)
_SUM_OF_PRODUCTS = re.compile(r"f~(?:\.|f(?:[:*]f)*)(?:\+(?:\.|f(?:[:*]f)*))*")

Spelled: TypeAlias = tuple[str, bool]  # A factor's text, and whether it is code and not a name.


class Parsed(NamedTuple):
    factors: tuple[Spelled, ...]
    targets: tuple[Term, ...]
    terms: tuple[Term, ...]
    intercept: bool


def check_columns(count: int) -> None:
    if count > _core.MAX_COLUMNS:
        raise ValueError(
            f"the formula makes {count:,} columns or more, but at most {_core.MAX_COLUMNS:,} can "
            "be fitted: use fewer levels or interactions"
        )


@lru_cache(maxsize=64)
def parse(formula: str, columns: tuple[str, ...]) -> Parsed:
    """`columns` are those that a dot stands for."""
    skeleton = "".join(_ITEM.sub("f", formula).split())
    if not _SUM_OF_PRODUCTS.fullmatch(skeleton):
        return parse_fully(formula, columns)
    try:
        items = iter([_normalised(item) for item in _ITEM.findall(formula)])
    except (SyntaxError, RecursionError):
        return parse_fully(formula, columns)
    target = next(items)
    terms: dict[frozenset[Spelled], list[Spelled]] = {}
    for summand in skeleton[2:].split("+"):
        crossed = [[(name, False)] for name in columns] if summand == "." else []
        for product in summand.split("*") if summand != "." else ():
            term = [next(items) for _ in product.split(":")]
            crossed += [term, *(earlier + term for earlier in crossed)]
            check_columns(len(crossed))
        for term in crossed:
            terms.setdefault(frozenset(term), list(dict.fromkeys(term)))
    return _numbered([[target]], sorted(terms.values(), key=len), True)


def _normalised(item: str) -> Spelled:
    if "(" not in item:
        return item, False
    call = ast.parse(item, mode="eval").body
    if not isinstance(call, ast.Call):  # Its parentheses were inside strings.
        raise SyntaxError(item)
    return ast.unparse(call), True


def _numbered(
    targets: Iterable[Sequence[Spelled]], terms: Iterable[Sequence[Spelled]], intercept: bool
) -> Parsed:
    places: dict[Spelled, int] = {}
    left, right = (
        tuple(tuple(places.setdefault(factor, len(places)) for factor in term) for term in side)
        for side in (targets, terms)
    )
    return Parsed(tuple(places), left, right, intercept)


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
    except (formulaic.errors.FormulaicError, SyntaxError, IndexError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the formula {formula!r} cannot be read: {cause}") from None
    left, right = getattr(sides, "lhs", None), getattr(sides, "rhs", None)
    if not left:
        raise ValueError(f"the formula {formula!r} has no response: write it as in 'y ~ a + b'")
    if not all(isinstance(side, formulaic.SimpleFormula) for side in (left, right)):
        raise ValueError(f"the formula {formula!r} has several parts; for groups, write + C(group)")

    def spelled(factor: Any) -> Spelled:
        if factor.eval_method.value != "python":
            return quoted.get(factor.expr, factor.expr), False
        restored = re.sub(r"_quoted\d+_", lambda m: f"`{quoted.get(m[0], m[0])}`", factor.expr)
        return restored, True

    def factors(term: Any) -> list[Spelled]:
        if any(factor.eval_method.value == "literal" for factor in term.factors):
            raise ValueError(
                f"the term {term} of {formula!r} holds a constant; write arithmetic as I(2 * x)"
            )
        return list(map(spelled, term.factors))

    varying = [
        term for term in right or () if [f.expr for f in term.factors] != ["1"] or term.degree
    ]
    return _numbered(map(factors, left), map(factors, varying), len(varying) < len(right or ()))


def code(terms: tuple[Term, ...], categories: frozenset[int], intercept: bool) -> tuple[Coded, ...]:
    """The products that span the terms with no column to spare."""
    # A category loses its baseline if the term without it, which spans that, came before.
    earlier: set[frozenset[int]] = {frozenset()} if intercept else set()
    for term in map(frozenset, terms) if categories else ():
        if any(term - {f} not in earlier for f in term & categories):
            return code_fully(terms, categories, intercept)
        earlier.add(term)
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
