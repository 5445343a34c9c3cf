"""White's sums for a formula of several categories, none of whose dummies are made."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from gramian._core import inference
from gramian._formula import design
from gramian._formula.design import FormulaSample, Omission, Product
from gramian._formula.expansion import Expansion, Rows, sizes_of
from gramian._input import Sample
from gramian._level_middle import Coded, Squares, join_squares
from gramian._sources import Frame

_FEW_DUMMIES = 8  # Beside the largest category's, fewer cost little as columns.


def by_codes(rows: Rows) -> Coded | None:
    """None unless that would be quicker."""
    reader, layout = rows.expansion.reader, rows.expansion.layout
    found = design.plain_categories(layout.products, sizes_of(reader, layout))
    if sum(sorted(x.count for x in found.values())[:-1]) < _FEW_DUMMIES:
        return None
    products = [product for k, product in enumerate(layout.products) if k not in found]

    def squares(frame: inference.Frame) -> Squares:
        task = partial(_squares, rows.expansion, products, list(found.values()), frame)
        return rows.table.reduce(reader.wanted, task, join_squares)

    return Coded([(x.first, x.count) for x in found.values()], squares)


def _squares(
    expansion: Expansion,
    products: Sequence[Product],
    categories: Sequence[Omission],
    fitted: inference.Frame,
    frame: Frame,
) -> Squares:
    sums = (
        FormulaSample(expansion.reader, part, products).collect(
            partial(_of_sample, fitted, [x.of(part) for x in categories], expansion.threads)
        )
        for part in design.parts(expansion.batch(frame), products, expansion.layout.x.width)
    )
    return reduce(join_squares, sums)


def _of_sample(fitted: inference.Frame, categories: Any, threads: int, sample: Sample) -> Squares:
    return fitted.sum_squares_by_codes(sample.data, categories, threads)
