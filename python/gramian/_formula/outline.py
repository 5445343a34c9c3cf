"""What `tally` plans its sums from."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from gramian._formula.terms import CodedTerm, Term, code_terms
from gramian._formula.values import Shape

Shapes: TypeAlias = tuple[tuple[int, Shape], ...]


class Outline(NamedTuple):
    terms: tuple[Term, ...]
    intercept: bool

    def coded(self, shapes: Mapping[int, Shape]) -> tuple[CodedTerm, ...]:
        categories = frozenset(f for f, shape in shapes.items() if shape.kind == "category")
        return code_terms(self.terms, categories, self.intercept)
