"""Predictions for a few rows of a wide formula, without a step for each of its plain columns.

Neighbouring terms that are just columns of numbers are viewed together. Anything unusual is left
to the general way, which also words the faults.
"""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gramian._core import View, objects
from gramian._formula.coding import Layout
from gramian._formula.design import FormulaSample, Product
from gramian._formula.expansion import Expansion, Rows, without_dummies
from gramian._formula.model import Batch, Formula, Reader
from gramian._formula.outline import Outline
from gramian._formula.values import NUMBER, Numbers, Shape
from gramian._input import Sample
from gramian._input.frames import column_names, library_of, view_of_numbers
from gramian._input.sample import T
from gramian._sources import Frame, open_table

_SHORTEST = 8
_MOST_VALUES = 1 << 22  # With more, the steps for the columns no longer show.
_NO_COLUMNS = Frame({}, 0, str)


class _Runs:
    """A run stands in the products as one factor, with a negative number."""

    def __init__(self, reader: Reader, layout: Layout, by_level: bool) -> None:
        factors, shapes = reader.formula.factors, reader.shapes or {}
        whole, self.omission = (
            without_dummies(reader, layout) if by_level else (layout.products, None)
        )

        def is_plain(product: Product) -> bool:
            return (
                len(product) == 1 and factors[f := product[0][0]].is_column and shapes[f] == NUMBER
            )

        self.columns: dict[int, tuple[str, ...]] = {}
        self.products: list[Product] = []
        for plain, group in itertools.groupby(whole, is_plain):
            if len(run := list(group)) >= min(_SHORTEST, len(whole)) and plain:
                number = -1 - len(self.columns)
                self.columns[number] = tuple(factors[x[0][0]].columns[0] for x in run)
                run = [[(number, None)]]
            self.products += run
        others = sorted({f for product in self.products for f, _ in product if f >= 0})
        self.shapes: dict[int, Shape] = {f: shapes[f] for f in others}
        self.outline = Outline(factors, (), tuple((f,) for f in others), False)


@dataclass(slots=True)
class FewRows:
    """A Source of the terms alone."""

    reader: Reader
    layout: Layout
    data: Any
    general: Callable[[Any], Rows]
    by_level: bool = False

    @staticmethod
    def suits(data: Any) -> bool:
        return type(data) is dict or library_of(data.__class__) in ("pandas", "polars")

    def collect(self, task: Callable[[Sample], T]) -> T:
        with suppress(ValueError, KeyError):
            if sample := self._sample():
                return task(sample)
        rows = self.general(self.data)
        return (rows.by_level() if self.by_level else rows).collect(task)  # type: ignore

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        return self.general(self.data).reduce(task, merge)

    def _sample(self) -> Sample | None:
        reader, layout, data = self.reader, self.layout, self.data
        runs = layout._keep(self.by_level, _Runs, reader, layout, self.by_level)
        views = {number: _view(data, names) for number, names in runs.columns.items()}
        if not views or any(view is None for view in views.values()):
            return None
        rows = len(data[runs.columns[-1][0]] if type(data) is dict else data)
        if rows * layout.x.width > _MOST_VALUES:
            return None
        outline = runs.outline
        formula = Formula("", reader.formula.factors, (), outline.terms, False, outline)
        reader = Reader(formula, reader.time_unit, True, {}, with_targets=False, shapes=runs.shapes)
        batch = Batch({}, None, None, _NO_COLUMNS, 0, rows, 1)
        if runs.shapes:
            batch = Expansion(reader, layout).batch(open_table(data, {}).gather(reader.wanted, ""))
        batch.values |= {number: Numbers([view], NUMBER) for number, view in views.items()}
        return FormulaSample(reader, batch, runs.products, runs.omission)


def _view(data: Any, names: tuple[str, ...]) -> Any:
    if library := library_of(data.__class__):
        positions = _positions(column_names(data, library), names)
        return positions and view_of_numbers(data, library, positions)
    columns = [data[name] for name in names]
    if (lists := objects.of_sequence(columns)) is None:
        return View.join_numbers(columns, False)
    return lists.T if lists.ndim == 2 else None


@lru_cache(maxsize=64)
def _positions(columns: tuple[str, ...], names: tuple[str, ...]) -> Sequence[int] | None:
    places = {name: j for j, name in enumerate(columns)}
    return [places[name] for name in names] if len(places) == len(columns) else None
