"""What follows from a formula's text and the names of its columns, whatever the rows.

Fits of one formula share an outline, and whatever is cached under it. So it holds neither data nor
any value of the caller's, and nothing that is worked out from it is ever changed.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from gramian._formula.factor import Factor
from gramian._formula.parsing import Coded, Term, code
from gramian._formula.values import Shape
from gramian._sources import Wanted

Shapes: TypeAlias = tuple[tuple[int, Shape], ...]  # Of each factor, in a form that can be a key.


class Outline:
    """Factors are known here by their places."""

    def __init__(
        self,
        factors: Sequence[Factor],
        targets: tuple[Term, ...],
        terms: tuple[Term, ...],
        intercept: bool,
    ) -> None:
        self.targets, self.terms, self.intercept = targets, terms, intercept
        self.texts = [factor.text for factor in factors]
        self.uses = [(factor.columns, factor.is_column, factor.marked) for factor in factors]
        self.responses = frozenset(f for term in targets for f in term)
        self.target_products = [[(f, None) for f in term] for term in targets]
        # Those that are read without the targets, and with them.
        self.read = [
            tuple({f: None for term in side for f in term}) for side in (terms, targets + terms)
        ]
        # Those in which a fit may keep what it learns.
        self.learning = [f for f, factor in enumerate(factors) if factor.learns]
        self.across_rows = {
            f for f, x in enumerate(factors) if x.expression and not x.expression.row_wise
        }

    def coded(self, shapes: Mapping[int, Shape]) -> tuple[Coded, ...]:
        categories = frozenset(f for f, shape in shapes.items() if shape.kind == "category")
        return code(self.terms, categories, self.intercept)


@lru_cache(maxsize=64)
def wanted_columns(
    outline: Outline,
    with_targets: bool,
    weights: str | None,
    keys: tuple[str | None, ...],
    shapes: Shapes | None,
) -> Wanted:
    """`shapes` are known after the first pass."""
    categories = {f for f, shape in shapes or () if shape.kind == "category"}
    uses: list[tuple[str | None, bool]] = []  # Each name, and whether only its labels are used.
    copied = any(len(term) > 1 for term in outline.terms)
    for f in outline.read[with_targets]:
        names, is_column, marked = outline.uses[f]
        label = is_column and (marked or f in categories)
        uses += [(name, label) for name in names]
        copied |= label or not is_column
    columns: dict[str, bool] = {}
    for name, label in [*uses, (weights, False), *((name, True) for name in keys)]:
        if name is not None:
            columns[name] = columns.get(name, True) and label
    # After the fit, a result for each row must line up with the file. But code that looks at
    # other rows must see the ones that the fit saw.
    every_row = shapes is not None and outline.across_rows.isdisjoint(outline.read[with_targets])
    labels = frozenset(filter(columns.get, columns))
    return Wanted(tuple(columns), labels, copied, every_row, frozenset(filter(None, keys)))
