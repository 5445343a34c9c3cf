"""The rows of a table as a Source of the model's columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, Literal

from gramian._base.types import Floats
from gramian._data import Frame, RowFault, Sample, Table
from gramian._data.memory_table import join_rows
from gramian._data.sample import T
from gramian._formulas import design
from gramian._formulas.coding import ModelColumns
from gramian._formulas.design import FormulaSample
from gramian._formulas.model import FactorBatch, FactorReader
from gramian._formulas.unseen import at_average_levels, unseen_rows
from gramian._formulas.values import Categories


def without_dummies(
    reader: FactorReader,
    layout: ModelColumns,
    least: int = design.MANY_LEVELS,
    keeps_one: bool = True,
) -> tuple[Sequence[design.Product], design.Omission | None]:
    """By default, as the covariance's passes take them."""
    if not layout.levels or layout.x.width < least:
        return layout.products, None
    return design.omit_dummies(layout.products, sizes_of(reader, layout), least, keeps_one)


def sizes_of(reader: FactorReader, layout: ModelColumns) -> dict[int, int]:
    """Each factor's columns or levels."""
    sizes = {f: len(shape.fields or ("",)) for f, shape in (reader.shapes or {}).items()}
    return sizes | {f: len(levels.fitted) for f, levels in layout.levels.items()}


@dataclass(slots=True)
class Expansion:
    """Turns frames into samples of the model's columns."""

    reader: FactorReader
    layout: ModelColumns
    # If the samples of `results` may omit dummies, what they are for.
    by_level: Literal["covariance", "predictions"] | None = None
    threads: int = 1  # For numbering labels. One is within any limit.
    unseen: str = "raise"  # What a new level gives: an error, "nan" or the "average".

    def batch(self, frame: Frame) -> FactorBatch:
        return self._recoded(self.reader.read(frame, self.threads))

    def _recoded(self, read: FactorBatch) -> FactorBatch:
        batch = replace(read, values=dict(read.values))
        for f, levels in self.layout.levels.items():
            if isinstance(found := batch.values.get(f), Categories):
                name = self.reader.formula.factors[f].text
                try:
                    batch.values[f] = levels.recode(found, name, self.unseen == "raise")
                except RowFault as fault:
                    raise fault.within(read.frame) from None
        return batch

    def whole(self, frame: Frame) -> Sample:
        sample = FormulaSample(self.reader, self.batch(frame), self.layout.products)
        sample.x.index = frame.index
        return sample

    def results(self, task: Callable[[Sample], T], batch: FactorBatch) -> Iterator[T]:
        products, omission = self.layout.products, None
        if self.by_level == "covariance":
            products, omission = without_dummies(self.reader, self.layout)
        elif self.by_level == "predictions":
            least, has_gaps = design.MANY_LEVELS_TO_PREDICT, batch.without_level() is not None
            products, omission = without_dummies(self.reader, self.layout, least, has_gaps)
        for part in design.parts(batch, products, self.layout.x.width):
            yield FormulaSample(self.reader, part, products, omission).collect(task)

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T], frame: Frame) -> T:
        read = self.reader.read(frame, self.threads)
        batch = self._recoded(read)
        return reduce(merge, chain(self.results(task, batch), self._averaged(task, read, batch)[1]))

    def collect(self, task: Callable[[Sample], Floats], frame: Frame) -> Floats:
        read = self.reader.read(frame, self.threads)
        batch = self._recoded(read)
        values = join_rows(list(self.results(task, batch)))
        rows, averaged = self._averaged(task, read, batch)
        if averaged:
            values[rows] = join_rows(averaged)
        return values

    def _averaged(
        self, task: Callable[[Sample], T], read: FactorBatch, batch: FactorBatch
    ) -> tuple[Any, list[T]]:
        """The rows to take at the average level, which `results` takes as missing; and theirs."""
        if self.unseen != "average" or not (unseen := unseen_rows(read, batch)):
            return None, []
        rows, taken, products = at_average_levels(batch, unseen, self.layout)
        parts = design.parts(taken, products, self.layout.x.width)
        return rows, [FormulaSample(self.reader, part, products).collect(task) for part in parts]


@dataclass(slots=True)
class Rows:
    table: Table
    expansion: Expansion

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        wanted = self.expansion.reader.wanted
        return self.table.reduce(wanted, partial(self.expansion.reduce, task, merge), merge)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        wanted = self.expansion.reader.wanted
        return self.table.collect(wanted, partial(self.expansion.collect, task))

    def expanded(self, **changes: Any) -> "Rows":
        """The same rows, with other settings of their expansion."""
        return Rows(self.table, replace(self.expansion, **changes))
