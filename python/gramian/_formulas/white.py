"""White's sums for a formula of several categories, none of whose dummies are made."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from typing import Any

from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich, whiten_coded
from gramian._data import Frame, Sample
from gramian._formulas import design
from gramian._formulas.design import FormulaSample, Omission, Product
from gramian._formulas.expansion import Expansion, Rows, sizes_of
from gramian._inference.covariance import Coded

_FEW_DUMMIES = 8  # Beside the largest category's, fewer cost little as columns.


def by_codes(rows: Rows) -> Coded | None:
    """None unless that would be quicker."""
    reader, layout = rows.expansion.reader, rows.expansion.layout
    found = design.plain_categories(layout.products, sizes_of(reader, layout))
    if sum(sorted(x.count for x in found.values())[:-1]) < _FEW_DUMMIES:
        return None
    products = [product for k, product in enumerate(layout.products) if k not in found]

    categories = list(found.values())

    def sums(whitening: Whitening, kind: str) -> Sandwich | None:
        task = partial(_of_frame, rows.expansion, products, categories, whitening, kind)
        places = [(x.first, x.count) for x in categories]
        total = rows.table.reduce(reader.wanted, task, add)
        return whiten_coded(whitening, total, places, rows.expansion.threads)

    return sums


def _of_frame(
    expansion: Expansion,
    products: Sequence[Product],
    categories: Sequence[Omission],
    whitening: Whitening,
    kind: str,
    frame: Frame,
) -> Sandwich:
    sums = (
        FormulaSample(expansion.reader, part, products).collect(
            partial(
                _of_sample, whitening, kind, [x.of(part) for x in categories], expansion.threads
            )
        )
        for part in design.parts(expansion.batch(frame), products, expansion.layout.x.width)
    )
    return reduce(add, sums)


def _of_sample(
    whitening: Whitening, kind: str, categories: Any, threads: int, sample: Sample
) -> Sandwich:
    return Sandwich.by_codes(whitening, sample.data, kind, categories, threads)
