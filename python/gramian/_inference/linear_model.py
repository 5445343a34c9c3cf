"""What every fitted linear model can do, however it was fitted."""

from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias, get_args

import numpy as np

from gramian._base.named import without_intercept
from gramian._base.options import check_choice, check_threads
from gramian._base.types import Floats, PerTarget
from gramian._inference.estimate import Estimate

Unseen: TypeAlias = Literal["raise", "nan", "average"]

_NO_ROWS = "a model keeps no rows, so call"


class LinearModel:
    """A subclass has an `_estimate`, as an attribute or a property."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def _estimate(self) -> Estimate: ...

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients; a row for each target.

        It is an array that also takes names, as in `params["educ"]`.
        """
        estimate = self._estimate
        return estimate.named(estimate.by_target(estimate.params).copy())

    @property
    def _has_intercept(self) -> bool:
        return self._estimate.intercept

    @property
    def coef(self) -> Floats:
        """`params` without the intercept."""
        return without_intercept(self.params) if self._has_intercept else self.params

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

    def predict(self, X: Any, *, unseen: Unseen = "raise", threads: int | None = None) -> Floats:
        """The fitted values for new rows, NaN where a row has a missing value.

        Named columns are matched by name. A number, a dictionary of values or a row of a data frame
        is one row, and a list of dictionaries is a table.

        Args:
            unseen: What a level that the fit has not seen gives: an error, "nan", or the "average"
                of the known levels' effects, weighted by their rows.
        """
        return self._estimate.predict(X, check_threads(threads), unseen=check_unseen(unseen))

    def residuals(self, X: Any, y: Any = None, *, threads: int | None = None) -> Floats:
        """`y - predict(X)`, without the digits that subtracting large values would lose."""
        return self._estimate.residuals(X, y, check_threads(threads))

    def score(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        unseen: Unseen = "raise",
        threads: int | None = None,
    ) -> PerTarget:
        """R² on any rows, about their own mean. Rows that have no residual are left out."""
        estimate = self._estimate
        values = estimate.score(X, y, weights, check_threads(threads), check_unseen(unseen))
        return float(values[0]) if estimate.schema.y.flat else values

    @property
    def resid(self) -> NoReturn:
        """statsmodels' name. It raises an AttributeError that gives ours."""
        raise AttributeError(f"there is no resid: {_NO_ROWS} residuals(X, y), or residuals(data)")

    @property
    def fittedvalues(self) -> NoReturn:
        """statsmodels' name. It raises an AttributeError that gives ours."""
        raise AttributeError(f"there is no fittedvalues: {_NO_ROWS} predict(X), or predict(data)")


def check_unseen(unseen: str) -> str:
    check_choice("unseen", unseen, get_args(Unseen))
    return unseen


def estimate_of(model: LinearModel) -> Estimate:
    """For the rest of the package: an estimate is no part of a model's public face."""
    return model._estimate
