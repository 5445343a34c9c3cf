"""What a model remembers of its formula, and the rows of a table as a Source."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
from gramian._sources import Frame, Table, open_table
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
        return self.rows(*attach(table, self.reader, weights, cluster))

    @property
    def finds_weights(self) -> bool:
        return self.reader.weights not in (None, PASSED_WEIGHTS)

    def predictors(self, X: Any) -> "Rows":
        reader = replace(self.reader, weights=None, keys=None, with_targets=False)
        names = reader.wanted.columns
        if len(names) == 1 and _is_one_column(X):
            X = {names[0]: X}
        return self.rows(open_table(X, reader.file_keywords), reader)

    def weighted_predictors(self, X: Any, weights: Any) -> tuple[Sample, Any]:
        rows = self.predictors(X)
        table, reader = attach(rows.table, rows.expansion.reader, weights, None)
        frame = table.gather(reader.wanted, "a weight for each row")
        return rows.expansion.whole(frame), frame.columns[reader.weights or ""]

    def rows(self, table: Table, reader: Reader) -> "Rows":
        reader = replace(reader, drop=True)  # Also for the rows whose level has no estimate.
        return Rows(reader.suit(table), Expansion(reader, self.layout))

    def by_level(self, source: Source) -> Source:
        assert isinstance(source, Rows)
        return replace(source, expansion=replace(source.expansion, by_level=True))

    def parameter_names(self, intercept: bool) -> tuple[str, ...]:
        return ("Intercept",) * intercept + self.term_names


def _is_one_column(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return not any(isinstance(value, str | os.PathLike) for value in values)
    is_vector = len(getattr(values, "shape", ())) == 1 and not is_dask(values)
    return is_vector and not getattr(values.dtype, "names", None)


def attach(table: Table, reader: Reader, weights: Any, keys: Any) -> tuple[Table, Reader]:
    """Make the reader read these weights and keys: each None, a column's name, or values."""
    names = []
    for given, stand_in in ((weights, PASSED_WEIGHTS), (keys, PASSED_KEYS)):
        if given is None or isinstance(given, str):
            names.append(given and table.require(given))
        else:
            table = table.with_column(stand_in, given)
            names.append(stand_in)
    return table, replace(reader, weights=names[0], keys=names[1])


@dataclass(frozen=True, slots=True)
class Expansion:
    """Turns frames into samples of the model's columns."""

    reader: Reader
    layout: Layout
    by_level: bool = False  # Whether the samples of `results` may omit dummies.

    def batch(self, frame: Frame) -> Batch:
        with design.locating(frame):
            batch = self.reader.read(frame)
            values = dict(batch.values)
            for f, found in values.items():
                if isinstance(found, Categories):
                    name = self.reader.formula.factors[f].text
                    values[f] = self.layout.levels[f].recode(found, name)
        return replace(batch, values=values)

    def whole(self, frame: Frame) -> Sample:
        sample = FormulaSample(self.reader, self.batch(frame), self.layout.products)
        sample.x.index = frame.index
        return sample

    def results(self, task: Callable[[Sample], T], frame: Frame) -> Iterator[T]:
        batch, products, omission = self.batch(frame), self.layout.products, None
        if self.by_level:
            products, omission = design.omit_dummies(batch, products)
        for part in design.parts(batch, products):
            yield FormulaSample(self.reader, part, products, omission).collect(task)

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T], frame: Frame) -> T:
        return reduce(merge, self.results(task, frame))

    def collect(self, task: Callable[[Sample], Floats], frame: Frame) -> Floats:
        return join_rows(list(self.results(task, frame)))


@dataclass(frozen=True, slots=True)
class Rows:
    table: Table
    expansion: Expansion

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        wanted = self.expansion.reader.wanted
        return self.table.reduce(wanted, partial(self.expansion.reduce, task, merge), merge)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        wanted = self.expansion.reader.wanted
        return self.table.collect(wanted, partial(self.expansion.collect, task))
