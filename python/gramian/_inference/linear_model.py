"""What every fitted linear model can do, however it was fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.options import check_threads
from gramian._base.text import equation
from gramian._base.types import Floats, PerTarget
from gramian._core.formula import blank_inestimable
from gramian._core.predict import of_numbers
from gramian._data import Sample, Schema, Source
from gramian._data.convert import single_row


class LinearModel(ABC):
    __slots__ = ()

    _schema: Schema

    @property
    @abstractmethod
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients; a row for each target."""

    @property
    @abstractmethod
    def _has_intercept(self) -> bool: ...

    @property
    @abstractmethod
    def _predictor(self) -> _core.Predictor: ...

    @property
    def coef(self) -> Floats:
        """`params` without the intercept."""
        return self.params[..., int(self._has_intercept) :]

    @property
    def intercept(self) -> PerTarget:
        """The intercept, which is 0 if none was fitted."""
        params = self.params
        values = params[..., 0] if self._has_intercept else np.zeros(params.shape[:-1])
        return float(values) if values.ndim == 0 else values

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each of `params`."""
        return self._schema.parameter_names(self._has_intercept)

    def predict(self, X: Any, *, threads: int | None = None) -> Floats:
        """The fitted values for new rows, NaN where a row has a missing value.

        Named columns are matched by name. A number, or a dictionary of numbers, is one row.
        """
        if (values := self._of_numbers(X, None, threads)) is not None:
            return values
        if (row := single_row(X)) is not None:
            return self.predict(row, threads=threads)[0]  # type: ignore[no-any-return]
        return self._evaluate(self._schema.predictors(X), threads)

    def residuals(self, X: Any, y: Any = None, *, threads: int | None = None) -> Floats:
        """`y - predict(X)`, without the digits that subtracting large values would lose."""
        if type(y) is np.ndarray and (values := self._of_numbers(X, y, threads)) is not None:
            return values
        return self._evaluate(self._schema.observations(X, y), threads)

    def _of_numbers(
        self, X: Any, y: NDArray[Any] | None, threads: int | None, drop: bool = True
    ) -> Floats | None:
        """Predictions, or with y residuals, in one call; None for all but arrays of numbers."""
        schema = self._schema
        if type(X) is not np.ndarray or type(schema) is not Schema:
            return None
        if schema.basis or schema.x.kinds or schema.y.kinds:
            return None
        return of_numbers(self._predictor, X, y, schema.y.flat, drop, check_threads(threads))

    def _evaluate(self, source: Source, threads: int | None) -> Floats:
        task = self._row_task(check_threads(threads))
        values: Floats = self._schema.by_level(source).collect(task)
        return values

    def _row_task(self, threads: int) -> Callable[[Sample], Floats]:
        """It gives a sample's predictions, or its residuals if it has targets."""
        dependences = self._dependences(threads)
        return partial(_by_row, self._predictor, dependences, self._schema.y.flat, threads)

    def _dependences(self, threads: int) -> _core.Predictor | None:
        """Their sum, if the model predicts only for rows that keep those of its terms."""
        return None

    def _equations(self) -> list[str]:
        schema = self._schema
        terms = ("",) * self._has_intercept + schema.term_names
        rows = np.atleast_2d(self.params)
        return [
            equation(name, terms, row) for name, row in zip(schema.target_names, rows, strict=True)
        ]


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
