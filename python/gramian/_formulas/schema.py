"""What a model remembers of its formula."""

import os
from dataclasses import dataclass, replace
from typing import Any

from gramian._data import Sample, Schema, Source, Table
from gramian._data.arrays import is_dask
from gramian._data.frames import table_parts
from gramian._data.keys import MOST_WAYS, ways_of
from gramian._data.roles import Ways
from gramian._formulas.chosen_rows import choose_rows
from gramian._formulas.coding import ModelColumns
from gramian._formulas.design import width_of
from gramian._formulas.expansion import Expansion, Rows, sizes_of, without_dummies
from gramian._formulas.factor import Factor
from gramian._formulas.model import FactorReader, KeyNames
from gramian._formulas.opening import open_table
from gramian._formulas.parts import split_formula

# The names under which values that were passed beside the data become columns of it.
PASSED_WEIGHTS, PASSED_KEYS = "weights=", "cluster= or by="


@dataclass(slots=True, kw_only=True)
class FormulaSchema(Schema):
    reader: FactorReader
    layout: ModelColumns

    @staticmethod
    def of(reader: FactorReader, layout: ModelColumns) -> "FormulaSchema":
        x, y = layout.x, layout.y
        return FormulaSchema(
            x,
            y,
            reader.time_unit,
            reader.drop,
            None,
            _stages(reader, layout),
            reader=reader,
            layout=layout,
        )

    def without_instruments(self) -> "FormulaSchema":
        assert self.stages is not None
        formula, layout = self.reader.formula.without_instruments(), self.layout
        kept = len(layout.products) - len(_coded_stages(self.reader)[2])
        layout = replace(
            layout,
            levels={f: x for f, x in layout.levels.items() if f in formula.predictors},
            products=layout.products[:kept],
            x=self.x.first(self.x.width - self.stages[1]),
        )
        return FormulaSchema.of(replace(self.reader, formula=formula), layout)

    def source(
        self, X: Any, y: Any, weights: Any = None, *, drop: bool | None = None, cluster: Any = None
    ) -> Rows:
        """The rows that the fit chose, and its columns of weights and clusters, are found again."""
        if weights is None and self.finds_weights:
            weights = self.reader.weights
        if cluster is None and drop is None:
            names = self.reader.key_names
            cluster = Ways({x: x for x in names if not x.startswith(PASSED_KEYS)}) or None
        return self._with_targets(X, y, weights, cluster, self.reader.where)

    def sample(self, X: Any, y: Any, weights: Any, drop: bool) -> Sample:
        rows = self.source(X, y, weights, drop=drop)
        return rows.expansion.whole(rows.table.gather(rows.expansion.reader.wanted, "this"))

    def observations(self, X: Any, y: Any) -> Rows:
        return self._with_targets(X, y, None, None)

    def _with_targets(
        self, data: Any, y: Any, weights: Any, cluster: Any, where: Factor | None = None
    ) -> Rows:
        if y is not None:
            raise TypeError("a model made from a formula takes its data alone, in place of X and y")
        table = choose_rows(open_table(data, self.reader.file_keywords), where)
        return self.rows(*attach(table, weights, ways_in(table, cluster)))

    @property
    def finds_weights(self) -> bool:
        return self.reader.weights not in (None, PASSED_WEIGHTS)

    def predictors(self, X: Any) -> Rows:
        if _is_one_column(X):
            names = self.input_names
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
        keys: KeyNames,
        with_targets: bool = True,
        threads: int = 1,
    ) -> Rows:
        reader = self.reader.later(weights, keys, with_targets)
        check_distinct(reader, table)
        return Rows(reader.suit(table), Expansion(reader, self.layout, None, threads))

    def by_level(self, source: Source) -> Source:
        assert isinstance(source, Rows)
        return source.expanded(by_level="covariance")

    def for_predictions(self, source: Source, threads: int, unseen: str = "raise") -> Rows:
        assert isinstance(source, Rows)
        return source.expanded(by_level="predictions", threads=threads, unseen=unseen)

    def scored(self, X: Any, y: Any, weights: Any) -> Rows:
        """The column of weights that the fit named is used, if these rows have it."""
        table = open_table(X, self.reader.file_keywords)
        if weights is None and self.finds_weights and self.reader.weights in table.columns:
            weights = self.reader.weights
        return self._with_targets(table, y, weights, None)

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.reader.later(None, None, False).wanted.columns

    @property
    def omitted(self) -> tuple[int, int] | None:
        """The first and the count of the terms that `by_level` leaves without columns."""
        if len(self.reader.key_names) > 1 or any(split_formula(self.reader.formula.text)[1:]):
            return None
        omission = without_dummies(self.reader, self.layout)[1]
        return None if omission is None else (omission.first, omission.count)

    @property
    def has_cells(self) -> bool:
        return bool(self.layout.levels) or any(len(term) > 1 for term in self.reader.formula.terms)

    def parameter_names(self, intercept: bool) -> tuple[str, ...]:
        return ("Intercept",) * intercept + self.term_names


def _coded_stages(reader: FactorReader) -> Any:
    return reader.formula.coded_stages(reader.shapes or {})


def _stages(reader: FactorReader, layout: ModelColumns) -> tuple[int, int] | None:
    """The counts of the endogenous columns and of the instruments."""
    if reader.formula.stages is None:
        return None
    exogenous, endogenous, _ = map(len, _coded_stages(reader))
    rest, sizes = layout.products[exogenous:], sizes_of(reader, layout)
    return width_of(rest[:endogenous], sizes), width_of(rest[endogenous:], sizes)


def check_distinct(reader: FactorReader, table: Table) -> None:
    """A file's columns are found whatever their case, but none may stand for two of the model's."""
    names = {name for factor in reader.formula.factors for name in factor.columns}
    if not (inexact := names.difference(table.columns)):
        return
    taken = names - inexact
    for name in filter(inexact.__contains__, reader.wanted.columns):
        found = table.require(name)
        if found in taken:
            raise ValueError(
                f"the data has no column {name!r}; its {found!r} is another of the model's columns"
            )
        taken.add(found)


def _is_one_column(values: Any) -> bool:
    if isinstance(values, list | tuple):
        if values and table_parts(values[0]) is not None:
            return False
        return not any(isinstance(value, str | os.PathLike) for value in values)
    is_vector = len(getattr(values, "shape", ())) == 1 and not is_dask(values)
    return is_vector and not getattr(values.dtype, "names", None)


def ways_in(table: Table, clusters: Any) -> Ways | None:
    """What was given as `cluster=`, with a name or values for each way."""
    if clusters is None:
        return None
    if not _lists_names(clusters, table):
        return ways_of(clusters)
    if len(clusters) > MOST_WAYS:
        raise ValueError(f"cluster takes 1 to {MOST_WAYS} columns of keys, not {len(clusters)}")
    return Ways({name: name for name in clusters})


def _lists_names(clusters: Any, table: Table) -> bool:
    """A few strings may also be the keys of as few rows."""
    is_short = isinstance(clusters, list | tuple) and 0 < len(clusters) <= 2 * MOST_WAYS
    if not is_short or not all(isinstance(name, str) for name in clusters):
        return False
    found = [name in table.columns for name in clusters]
    return all(found) or len(clusters) <= 2 or (any(found) and len(set(clusters)) == len(found))


def attach(table: Table, weights: Any, keys: Any) -> tuple[Table, str | None, KeyNames]:
    """A table with these weights and keys, and their names.

    Each is None, a name, or values. The keys may be Ways of such.
    """

    def name_of(given: Any, stand_in: str) -> str:
        nonlocal table
        if isinstance(given, str):
            return table.require(given)
        table = table.with_column(stand_in, given)
        return stand_in

    weights = None if weights is None else name_of(weights, PASSED_WEIGHTS)
    if isinstance(keys, Ways) and len(keys) > 1:
        keys = tuple(name_of(given, f"{PASSED_KEYS} ({role})") for role, given in keys.items())
    elif keys is not None:
        keys = name_of(next(iter(keys.values())) if isinstance(keys, Ways) else keys, PASSED_KEYS)
    return table, weights, keys


def key_label(name: str) -> str:
    """The caller's own name for a column of keys, which `attach` may have renamed."""
    start = f"{PASSED_KEYS} ("
    return name.removeprefix(start).removesuffix(")") if name.startswith(start) else name
