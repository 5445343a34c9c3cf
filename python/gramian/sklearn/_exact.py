"""The closed-form estimators."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from gramian._base.types import Floats, Missing, WeightKind
from gramian._inference.linear_model import estimate_of
from gramian._models.fit import Fit, moments_of
from gramian._models.streams import Accumulator
from gramian.sklearn._base import IncrementalRegressor, check_penalty
from gramian.sklearn._locking import made_on_first_use


class _Exact(MultiOutputMixin, IncrementalRegressor):  # type: ignore[misc]
    _FIXED = (*IncrementalRegressor._FIXED, "weight_kind")

    weight_kind: WeightKind
    _accumulator: Accumulator

    def _penalty(self) -> float:
        return 0.0

    @made_on_first_use
    def result_(self) -> Fit:
        """The whole fit. After `partial_fit` it is solved on first use."""
        check_is_fitted(self, "_accumulator")
        return self._accumulator.fit(ridge=self._ridge)

    def _begin(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        ridge, threads = self._penalty(), self._threads()
        accumulator = Accumulator(
            intercept=self.fit_intercept,
            missing=self.missing,
            weight_kind=self.weight_kind,
            threads=threads,
        )
        accumulator.update(X, y, weights)
        return {"_accumulator": accumulator, "_ridge": ridge}

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        learnt = self._begin(X, y, weights)
        if weights is not None and learnt["_accumulator"].nobs == 0:
            raise ValueError("no rows to fit: each is missing, or has a sample weight of zero")
        return learnt | {"result_": learnt["_accumulator"].fit(ridge=learnt["_ridge"])}

    def _continue(self, X: Any, y: Any, weights: Any) -> None:
        ridge = self._penalty()
        self._accumulator.update(X, y, weights, threads=self._threads())
        self._ridge = ridge
        self.__dict__.pop("result_", None)


class LinearRegression(_Exact):
    """Ordinary least squares, with the whole `gramian.Fit` as `result_`.

    Args:
        copy_X: Has no effect: X is neither copied nor changed.
        n_jobs: The most threads to use; by default, all.
        missing: "drop" leaves out rows with a missing value, and predicts NaN for them.
        weight_kind: What `sample_weight` means to the statistics of `result_`.
    """

    __module__ = "gramian.sklearn"

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        n_jobs: int | None = None,
        missing: Missing = "raise",
        weight_kind: WeightKind = "precision",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.missing = missing
        self.weight_kind = weight_kind

    @property
    def rank_(self) -> int:
        """Of X, centred if there is an intercept."""
        return int(self.result_.rank - estimate_of(self.result_).intercept)

    @property
    def singular_(self) -> Floats:
        """Of that X, from its moments: those under 1e-8 of the largest may have no digits."""
        moments = moments_of(self.result_)
        cross, mean = moments.cross(moments.terms), moments.mean()[: moments.terms]
        if not estimate_of(self.result_).intercept:
            cross += moments.weight * np.outer(mean, mean)
        squares = np.linalg.eigvalsh(cross)[::-1][: moments.rows]
        values: Floats = np.sqrt(squares.clip(min=0))
        return values


class Ridge(_Exact):
    """Least squares plus `alpha * |coef|²`. The other parameters are LinearRegression's."""

    __module__ = "gramian.sklearn"

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        n_jobs: int | None = None,
        missing: Missing = "raise",
        weight_kind: WeightKind = "precision",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.missing = missing
        self.weight_kind = weight_kind

    def _penalty(self) -> float:
        return check_penalty(self.alpha)

    # scikit-learn's Ridge, unlike its LinearRegression, flattens a single target.

    def _coef(self) -> Floats:
        coef = super()._coef()
        return coef.ravel() if coef.shape[:-1] == (1,) else coef

    def predict(self, X: Any) -> Floats:
        values = super().predict(X)
        return values.ravel() if values.shape[1:] == (1,) else values
