"""What a model remembers of its input, so that later data is read the same way."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gramian import _core
from gramian._base.options import check_choice, drops_missing
from gramian._base.types import Floats
from gramian._data.arrays import is_dask
from gramian._data.columns import Labels
from gramian._data.convert import as_columns, instrumented_columns
from gramian._data.roles import Instrumented, Roles
from gramian._data.sample import Sample, Source, explain
from gramian._data.sparse import SparseRows, as_csr, by_row, is_sparse, split
from gramian._data.times import TIME_UNITS


@dataclass(slots=True)
class Schema:
    x: Labels
    y: Labels
    time_unit: str
    drop: bool
    basis: _core.PowerBasis | None = None
    # How many of X's last columns are endogenous, and how many after those are instruments.
    stages: tuple[int, int] | None = None

    @staticmethod
    def read(X: Any, y: Any, weights: Any, missing: str, time_unit: str) -> tuple["Schema", Sample]:
        """The first data that a model sees."""
        if time_unit != "second":
            check_choice("time_unit", time_unit, TIME_UNITS)
        drop = drops_missing(missing)
        if isinstance(X, Instrumented):
            terms, stages = instrumented_columns(X, time_unit)
        else:
            terms, stages = as_columns(X, "X", time_unit), None
        targets = as_columns(y, "y", time_unit)
        if targets.labels.width == 0:
            raise ValueError(f"y has no columns: its shape is {targets.shape}")
        sample = Sample(terms, targets, weights, drop)
        return Schema(terms.labels, targets.labels, time_unit, drop, stages=stages), sample

    @staticmethod
    def read_distributed(
        given: Roles, missing: str, time_unit: str, progress: bool
    ) -> tuple["Schema", Source]:
        """The same for X, y, weights and cluster keys, of which some are Dask collections."""
        from gramian._data.dask_arrays import DaskArrays, as_blocks, roles_of

        blocks = as_blocks(given, progress)
        empty = roles_of(blocks.empty())
        schema, _ = Schema.read(empty.design, empty.targets, empty.weights, missing, time_unit)
        schema.check_width(0)
        return schema, DaskArrays(blocks, partial(schema.sample, drop=schema.drop))

    @staticmethod
    def read_sparse(given: Roles, missing: str, time_unit: str) -> tuple["Schema", SparseRows]:
        """The same for a sparse X."""
        if given.design is not given.terms:
            raise TypeError("instruments do not go with a sparse X: pass it as a dense array")
        X = as_csr(given.terms)
        schema, _ = Schema.read(split(X)[0], given.targets, given.weights, missing, time_unit)
        schema.check_width(X.shape[0])
        return schema, SparseRows(given._replace(terms=X), partial(schema.sample, drop=schema.drop))

    def sample(self, X: Any, y: Any, weights: Any, drop: bool) -> Sample:
        """Later data in memory, with this schema's columns. `y` may be None."""
        terms = as_columns(X, "X", self.time_unit, self.x)
        targets = None if y is None else as_columns(y, "y", self.time_unit, self.y)
        return Sample(terms, targets, weights, drop, self.basis)

    def source(
        self, X: Any, y: Any, weights: Any = None, *, drop: bool | None = None, cluster: Any = None
    ) -> Source:
        """What a model's methods were given as X, y and so on. `drop` overrides `missing`."""
        if y is None:
            raise TypeError("y is needed as well as X")
        return self._source(Roles(X, y, weights, cluster), self.drop if drop is None else drop)

    def predictors(self, X: Any) -> Source:
        """What a model was given to predict from. Rows with a missing value are dropped."""
        return self._source(Roles(X), drop=True)

    def weighted_predictors(self, X: Any, weights: Any) -> tuple[Sample, Any]:
        """The same in memory, and the values of the weights that were given for its rows."""
        return self.sample(X, None, None, drop=True), weights

    def observations(self, X: Any, y: Any) -> Source:
        """What a model was given to find the residuals of, whatever weights it was fitted with."""
        return self.source(X, y, drop=True)

    def by_sparse_row(self, model: Any, X: Any, y: Any, threads: int, drop: bool) -> Floats:
        """A core model's predictions for a sparse X, or with y its residuals."""
        values = by_row(model, partial(self.sample, drop=drop), X, y, threads)
        return values[:, 0] if self.y.flat else values

    def without_instruments(self) -> "Schema":
        assert self.stages is not None
        return replace(self, x=self.x.first(self.x.width - self.stages[1]), stages=None)

    def by_level(self, source: Source) -> Source:
        """One of this schema's sources, with its data free to omit a large category's dummies."""
        return source

    def for_predictions(self, source: Source, threads: int, unseen: str = "raise") -> Source:
        """As `by_level`, for predictions and residuals, which gain from it with fewer levels."""
        return source

    def scored(self, X: Any, y: Any, weights: Any) -> Source:
        """What a model was given to be scored on."""
        return self.source(X, y, weights, drop=True)

    @property
    def input_names(self) -> tuple[str, ...]:
        """Of the columns that a prediction reads, if they have names."""
        return self.x.names or ()

    @property
    def omitted(self) -> tuple[int, int] | None:
        """The first and the count of the terms that the samples of `by_level` leave out."""
        return None

    def _source(self, given: Roles, drop: bool) -> Source:
        if any(map(is_dask, given)):
            from gramian._data.dask_arrays import DaskArrays, as_blocks

            return DaskArrays(as_blocks(given), partial(self.sample, drop=drop))
        if is_sparse(given.terms):
            return SparseRows(given, partial(self.sample, drop=drop))
        sample = self.sample(given.terms, given.targets, given.weights, drop)
        if given.error_keys is not None:
            sample.set_clusters(given.error_keys)
        return sample

    @property
    def finds_weights(self) -> bool:
        """Whether `source` looks for the weights in the data."""
        return False

    @property
    def has_cells(self) -> bool:
        """Whether it has categories or products, of which a combination may have had no data."""
        return False

    @property
    def term_names(self) -> tuple[str, ...]:
        if self.basis is None:
            return self.x.shown("X")
        name = self.x.names[0] if self.x.names else "x"
        return (name, *(f"{name}^{k}" for k in range(2, self.basis.degree + 1)))

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.y.shown("y")

    def parameter_names(self, intercept: bool) -> tuple[str, ...]:
        return ("const",) * intercept + self.term_names

    def check_width(self, rows: int) -> None:
        """Refuse, before any allocation, what the closed form cannot hold."""
        if self.x.width <= _core.MAX_COLUMNS >= self.y.width:
            return
        role, width = ("X", self.x.width) if self.x.width > self.y.width else ("y", self.y.width)
        advice = "Use SGD for so many" if role == "X" else "Fit them a part at a time"
        raise ValueError(
            f"{role} has shape {(rows, width)}, but the closed form takes at most "
            f"{_core.MAX_COLUMNS:,} columns. {advice}, "
            f"or transpose {role} if its rows and columns are swapped"
        )

    def explain(self, fault: _core.BadValue) -> ValueError:
        """The error to raise for a fault that the core found."""
        return explain(fault, self.x, self.y)
