"""What every fitted linear model can do, however it was fitted."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gramian._base.options import check_threads
from gramian._base.types import Floats, PerTarget
from gramian._inference.estimate import Estimate


class LinearModel:
    """A subclass has an `_estimate`, as an attribute or a property."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def _estimate(self) -> Estimate: ...

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients; a row for each target."""
        estimate = self._estimate
        return estimate.by_target(estimate.params).copy()

    @property
    def _has_intercept(self) -> bool:
        return self._estimate.intercept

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
        return self._estimate.names

    def predict(self, X: Any, *, threads: int | None = None) -> Floats:
        """The fitted values for new rows, NaN where a row has a missing value.

        Named columns are matched by name. A number, or a dictionary of numbers, is one row.
        """
        return self._estimate.predict(X, check_threads(threads))

    def residuals(self, X: Any, y: Any = None, *, threads: int | None = None) -> Floats:
        """`y - predict(X)`, without the digits that subtracting large values would lose."""
        return self._estimate.residuals(X, y, check_threads(threads))


def estimate_of(model: LinearModel) -> Estimate:
    """For the rest of the package: an estimate is no part of a model's public face."""
    return model._estimate
