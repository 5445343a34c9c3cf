"""What a model remembers of its formula, and the rows of a table as a Source."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from gramian._formula import design
from gramian._formula.coding import Layout
from gramian._formula.design import FormulaSample
from gramian._formula.model import Batch, Reader
from gramian._formula.values import Categories
from gramian._input import Sample, Schema, Source
from gramian._input.arrays import is_dask
from gramian._input.sample import T
from gramian._sources import Frame, RowFault, Table, open_table
from gramian._sources.memory import join_rows
from gramian._types import Floats

# The names under which values that were passed beside the data become columns of it.
PASSED_WEIGHTS, PASSED_KEYS = "weights=", "cluster= or by="


@dataclass(slots=True, kw_only=True)
class FormulaSchema(Schema):
    reader: Reader
    layout: Layout

    @staticmethod
    def of(reader: Reader, layout: Layout) -> "FormulaSchema":
        x, y = layout.x, layout.y
        return FormulaSchema(x, y, reader.time_unit, reader.drop, reader=reader, layout=layout)

    def source(
        self, X: Any, y: Any, weights: Any = None, *, drop: bool | None = None, cluster: Any = None
    ) -> "Rows":
        """The columns of weights and clusters that the fit named are found again."""
        if weights is None and self.finds_weights:
            weights = self.reader.weights
        if cluster is None and drop is None and self.reader.keys != PASSED_KEYS:
            cluster = self.reader.keys
        return self._with_targets(X, y, weights, cluster)

    def sample(self, X: Any, y: Any, weights: Any, drop: bool) -> Sample:
        rows = self.source(X, y, weights, drop=drop)
        return rows.expansion.whole(rows.table.gather(rows.expansion.reader.wanted, "this"))

    def observations(self, X: Any, y: Any) -> "Rows":
        return self._with_targets(X, y, None, None)

    def _with_targets(self, data: Any, y: Any, weights: Any, cluster: Any) -> "Rows":
        if y is not None:
            raise TypeError("a model made from a formula takes its data alone, in place of X and y")
        table = open_table(data, self.reader.file_keywords)
        return self.rows(*attach(table, weights, cluster))

    @property
    def finds_weights(self) -> bool:
        return self.reader.weights not in (None, PASSED_WEIGHTS)

    def predictors(self, X: Any) -> "Rows":
        if _is_one_column(X):
            names = self.reader.later(None, None, False).wanted.columns
            X = {names[0]: X} if len(names) == 1 else X
        return self.rows(open_table(X, self.reader.file_keywords), None, None, with_targets=False)

    def weighted_predictors(self, X: Any, weights: Any) -> tuple[Sample, Any]:
        rows = self.predictors(X)
        table, name, _ = attach(rows.table, weights, None)
        wanted = self.reader.later(name, None, False).wanted
        frame = table.gather(wanted, "a weight for each row")
        return rows.expansion.whole(frame), frame.columns[name or ""]

    def rows(
        self,
        table: Table,
        weights: str | None,
        keys: str | None,
        with_targets: bool = True,
        threads: int = 1,
    ) -> "Rows":
        reader = self.reader.later(weights, keys, with_targets)
        return Rows(reader.suit(table), Expansion(reader, self.layout, False, threads))

    def by_level(self, source: Source) -> Source:
        assert isinstance(source, Rows)
        reader, threads = source.expansion.reader, source.expansion.threads
        return Rows(source.table, Expansion(reader, self.layout, True, threads))

    @property
    def omitted(self) -> tuple[int, int] | None:
        """The first and the count of the terms that `by_level` leaves without columns."""
        omission = _without_dummies(self.reader, self.layout)[1]
        return None if omission is None else (omission.first, omission.count)

    def parameter_names(self, intercept: bool) -> tuple[str, ...]:
        return ("Intercept",) * intercept + self.term_names


def _without_dummies(
    reader: Reader, layout: Layout
) -> tuple[Sequence[design.Product], design.Omission | None]:
    if not layout.levels or layout.x.width < design.MANY_LEVELS:
        return layout.products, None
    return design.omit_dummies(layout.products, sizes_of(reader, layout))


def sizes_of(reader: Reader, layout: Layout) -> dict[int, int]:
    """Each factor's columns or levels."""
    sizes = {f: len(shape.fields or ("",)) for f, shape in (reader.shapes or {}).items()}
    return sizes | {f: len(levels.fitted) for f, levels in layout.levels.items()}


def _is_one_column(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return not any(isinstance(value, str | os.PathLike) for value in values)
    is_vector = len(getattr(values, "shape", ())) == 1 and not is_dask(values)
    return is_vector and not getattr(values.dtype, "names", None)


def attach(table: Table, weights: Any, keys: Any) -> tuple[Table, str | None, str | None]:
    """A table with these weights and keys, and their names. Each is None, a name, or values."""
    names = []
    for given, stand_in in ((weights, PASSED_WEIGHTS), (keys, PASSED_KEYS)):
        if given is None or isinstance(given, str):
            names.append(given and table.require(given))
        else:
            table = table.with_column(stand_in, given)
            names.append(stand_in)
    return table, names[0], names[1]


@dataclass(slots=True)
class Expansion:
    """Turns frames into samples of the model's columns."""

    reader: Reader
    layout: Layout
    by_level: bool = False  # Whether the samples of `results` may omit dummies.
    threads: int = 1  # For numbering labels. One is within any limit.

    def batch(self, frame: Frame) -> Batch:
        batch = self.reader.read(frame, self.threads)
        for f, levels in self.layout.levels.items():
            if isinstance(found := batch.values.get(f), Categories):
                try:
                    batch.values[f] = levels.recode(found, self.reader.formula.factors[f].text)
                except RowFault as fault:
                    raise fault.within(frame) from None
        return batch

    def whole(self, frame: Frame) -> Sample:
        sample = FormulaSample(self.reader, self.batch(frame), self.layout.products)
        sample.x.index = frame.index
        return sample

    def results(self, task: Callable[[Sample], T], frame: Frame) -> Iterator[T]:
        batch, products, omission = self.batch(frame), self.layout.products, None
        if self.by_level:
            products, omission = _without_dummies(self.reader, self.layout)
        for part in design.parts(batch, products, self.layout.x.width):
            yield FormulaSample(self.reader, part, products, omission).collect(task)

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T], frame: Frame) -> T:
        return reduce(merge, self.results(task, frame))

    def collect(self, task: Callable[[Sample], Floats], frame: Frame) -> Floats:
        return join_rows(list(self.results(task, frame)))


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
