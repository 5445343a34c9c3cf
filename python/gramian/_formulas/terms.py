"""Terms, and which of their factors give up a column to the terms before them."""

from typing import TypeAlias

from gramian import _core
from gramian._base.errors import require

Term: TypeAlias = tuple[int, ...]  # Factors, by their place in the formula's list of them.
# A product of factors, each with whether it is coded without its baseline.
CodedTerm: TypeAlias = tuple[tuple[int, bool], ...]


def check_columns(count: int) -> None:
    if count > _core.MAX_COLUMNS:
        raise ValueError(
            f"the formula makes {count:,} columns or more, but at most {_core.MAX_COLUMNS:,} can "
            "be fitted: use fewer levels or interactions, or absorb them, as in 'y ~ x | firm'"
        )


def code_terms(
    terms: tuple[Term, ...], spanning: frozenset[int], intercept: bool
) -> tuple[CodedTerm, ...]:
    """`spanning` are the factors whose columns add up to 1, as a category's dummies do.

    Such a factor loses its baseline if the term without it, which spans that, came before.
    formulaic decides for a formula that lacks one of those terms.
    """
    earlier: set[frozenset[int]] = {frozenset()} if intercept else set()
    for term in map(frozenset, terms):
        if any(term - {f} not in earlier for f in term & spanning):
            return _code_by_formulaic(terms, spanning, intercept)
        earlier.add(term)
    return tuple(tuple((f, f in spanning) for f in term) for term in terms)


def code_stages(
    terms: tuple[Term, ...], stages: tuple[int, int], spanning: frozenset[int], intercept: bool
) -> tuple[tuple[CodedTerm, ...], ...]:
    """The exogenous terms; and the endogenous ones and the instruments, each given those."""
    end = len(terms) - stages[1]
    start = end - stages[0]
    exogenous = code_terms(terms[:start], spanning, intercept)
    rest = (
        code_terms(terms[:start] + x, spanning, intercept) for x in (terms[start:end], terms[end:])
    )
    return exogenous, *(coded[len(exogenous) :] for coded in rest)


def _code_by_formulaic(
    terms: tuple[Term, ...], spanning: frozenset[int], intercept: bool
) -> tuple[CodedTerm, ...]:
    """The coding depends on no value, so a row of stand-ins is enough to ask for it."""
    formulaic, pandas = require("formulaic", "tables"), require("pandas", "tables")
    row = {f"f{f}": pandas.Categorical([0]) if f in spanning else [0.0] for t in terms for f in t}
    texts = ["1"] * intercept + [":".join(f"f{f}" for f in term) for term in terms]
    matrix = formulaic.Formula(texts, _ordering="none").get_model_matrix(pandas.DataFrame(row))
    return tuple(
        tuple((int(part.factor.expr[1:]), bool(part.reduced)) for part in scoped.factors)
        for term in matrix.model_spec.structure
        for scoped in term.scoped_terms
        if scoped.factors
    )
