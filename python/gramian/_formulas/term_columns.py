"""A model's terms as its formula has them, each with the parameters that it stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gramian._data import Schema
from gramian._formulas.expansion import sizes_of
from gramian._formulas.schema import FormulaSchema


@dataclass(frozen=True, slots=True)
class TermColumns:
    name: str
    factors: frozenset[int]
    columns: list[int]  # Places among the parameters.
    levels: int = 0  # The combinations of its categories' levels, if it has a category.

    def containing(self, terms: Sequence["TermColumns"]) -> list[int]:
        """The parameters of those terms that are interactions of this one."""
        return [j for other in terms if self.factors < other.factors for j in other.columns]


def terms_of(schema: Schema, intercept: bool) -> list[TermColumns]:
    """Without a formula, each column is a term. The intercept is none."""
    if not isinstance(schema, FormulaSchema):
        names = enumerate(schema.term_names)
        return [TermColumns(name, frozenset([j]), [intercept + j]) for j, name in names]
    formula, layout = schema.reader.formula, schema.layout
    sizes, shapes = sizes_of(schema.reader, layout), schema.reader.shapes or {}
    terms = []
    for term in formula.terms:
        name = ":".join(formula.factors[f].text for f in term)
        levels = [sizes[f] for f in term if f in layout.levels]
        terms.append(TermColumns(name, frozenset(term), [], math.prod(levels) if levels else 0))
    spanning = {f for f in formula.predictors if formula.factors[f].spans_one(shapes[f])}
    first, owner = int(intercept), 0
    for product in layout.products:
        # Products follow the order of the terms. One whose term the formula lacks, as `a:b` alone
        # has one for `b`, belongs to the term that spans it.
        factors = {f for f, _ in product}
        while not factors <= terms[owner].factors <= factors | spanning:
            owner += 1
        width = math.prod(sizes[f] if x is None else x.shape[-1] for f, x in product)
        terms[owner].columns.extend(range(first, first + width))
        first += width
    return terms
