"""What every method finds: parameters, a predictor and, optionally, a covariance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from gramian import _core
from gramian._base.named import NamedArray, Names
from gramian._base.text import equation
from gramian._base.types import Floats
from gramian._core.formula import blank_inestimable, sum_of_dependences
from gramian._core.predict import of_numbers
from gramian._data import Sample, Schema, Source, sparse
from gramian._data.records import as_rows, from_records
from gramian._inference.scoring import score

_MOST_TERMS = 8  # In an equation.


class Covariance(Protocol):
    """Of the parameters. Its arrays have a first axis for the targets.

    One that has a root should also have a method `factored`, for the digits of joint tests.
    """

    @property
    def degrees(self) -> float:
        """Of the t distribution of a parameter over its error. NaN if there are no tests."""

    def errors(self) -> Floats: ...

    def matrices(self) -> Floats: ...


@dataclass(slots=True, eq=False)
class Estimate:
    schema: Schema
    intercept: bool
    params: Floats  # Targets by parameters.
    predictor: _core.Predictor
    covariance: Covariance | None = None
    # Given the threads, a predictor that is 0 just for the rows that the data can speak for.
    dependences: Callable[[int], _core.Predictor | None] | None = None

    @staticmethod
    def solved(solution: _core.Solution, schema: Schema, covariance: Covariance) -> "Estimate":
        """Of a method whose last step is least squares."""
        dependences = None
        if schema.has_cells and solution.collinear:
            dependences = cache(partial(sum_of_dependences, solution))
        params, predictor = solution.params(False), solution.predictor
        return Estimate(schema, solution.intercept, params, predictor, covariance, dependences)

    @property
    def names(self) -> tuple[str, ...]:
        return self.schema.parameter_names(self.intercept)

    def by_target(self, values: Floats) -> Floats:
        """Without the first axis, which is that of the targets, if y had one dimension."""
        return values[0] if self.schema.y.flat else values

    def named(self, values: Floats, *after: Names | None) -> Floats:
        return named(self.schema, self.intercept, values, *after)

    def equations(self, shown: Sequence[int] | None = None) -> list[str]:
        """With these parameters alone, and a count of the others."""
        terms = ("",) * self.intercept + self.schema.term_names
        shown = (range(len(terms)) if shown is None else shown)[:_MOST_TERMS]
        named, more = [terms[j] for j in shown], len(terms) - len(shown)
        targets = zip(self.schema.target_names, self.params[:, shown], strict=True)
        return [equation(name, named, row, more) for name, row in targets]

    def predict(self, X: Any, threads: int, drop: bool = True, unseen: str = "raise") -> Floats:
        """A row with a missing value gives NaN, or without `drop` an error."""
        if (values := self._of_numbers(X, None, threads, drop)) is not None:
            return values
        X, is_single = as_rows(X, self.schema.input_names)
        source = self.schema.predictors(X) if drop else self.schema.sample(X, None, None, drop)
        values = self._of_source(source, threads, unseen)
        return values[0] if is_single else values

    def residuals(self, X: Any, y: Any, threads: int) -> Floats:
        if type(y) is np.ndarray and (values := self._of_numbers(X, y, threads, True)) is not None:
            return values
        return self._of_source(self.schema.observations(from_records(X), y), threads, "raise")

    def score(self, X: Any, y: Any, weights: Any, threads: int, unseen: str) -> Floats:
        source = self.schema.scored(from_records(X), y, weights)
        source = self.schema.for_predictions(source, threads, unseen)
        return score(source, self.row_task(threads), threads)

    def row_task(self, threads: int) -> Callable[[Sample], Floats]:
        """It gives a sample's predictions, or its residuals if it has targets."""
        dependences = self.dependences(threads) if self.dependences else None
        return partial(_by_row, self.predictor, dependences, self.schema.y.flat, threads)

    def _of_source(self, source: Source, threads: int, unseen: str) -> Floats:
        source = self.schema.for_predictions(source, threads, unseen)
        values: Floats = source.collect(self.row_task(threads))
        return values

    def _of_numbers(self, X: Any, y: Any, threads: int, drop: bool) -> Floats | None:
        """For a dense or sparse matrix of the terms themselves; None for anything else."""
        schema = self.schema
        if type(schema) is not Schema or schema.basis or schema.x.kinds or schema.y.kinds:
            return None
        if type(X) is np.ndarray:
            return of_numbers(self.predictor, X, y, schema.y.flat, drop, threads)
        if sparse.is_sparse(X):
            return schema.by_sparse_row(self.predictor, X, y, threads, drop)
        return None


def named(schema: Schema, intercept: bool, values: Floats, *after: Names | None) -> Floats:
    """A figure for each parameter, by target unless y is flat. `after` names any further axes."""
    targets = [] if schema.y.flat else [lambda: schema.target_names]
    terms = partial(schema.parameter_names, intercept)
    return NamedArray.of(values, [*targets, terms, *after], len(targets))


def _by_row(
    predictor: _core.Predictor,
    dependences: _core.Predictor | None,
    flat: bool,
    threads: int,
    sample: Sample,
) -> Floats:
    data = sample.data
    values = predictor.evaluate(data, threads)
    if dependences is not None:
        blank_inestimable(dependences, data, values, threads)
    return values[:, 0] if flat else values
