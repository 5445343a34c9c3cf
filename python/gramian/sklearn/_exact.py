"""The closed-form estimators."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from gramian._base.options import check_flag
from gramian._base.penalty import Penalty
from gramian._base.types import Floats, Missing, WeightKind
from gramian._inference.linear_model import estimate_of
from gramian._models.fit import Fit, moments_of
from gramian._models.streams import Accumulator
from gramian.sklearn._base import NO_ROWS, FlatRegressor, IncrementalRegressor, check_penalty
from gramian.sklearn._dummies import are_dummies
from gramian.sklearn._locking import made_on_first_use


class _Exact(MultiOutputMixin, IncrementalRegressor):  # type: ignore[misc]
    _FIXED = (*IncrementalRegressor._FIXED, "weight_kind")

    weight_kind: WeightKind
    _accumulator: Accumulator
    # For estimators that were stored before they had these.
    positive = False
    tol = 1e-4

    def _penalty(self) -> float:
        return 0.0

    def _settings(self) -> dict[str, Any]:
        return {"_ridge": self._penalty(), "_positive": check_flag("positive", self.positive)}

    @made_on_first_use
    def result_(self) -> Fit:
        """The whole fit. After `partial_fit` it is solved on first use."""
        check_is_fitted(self, "_accumulator")
        return _solved(self.__dict__)

    def _begin(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        settings, threads = self._settings(), self._threads()
        accumulator = Accumulator(
            intercept=self.fit_intercept,
            missing=self.missing,
            weight_kind=self.weight_kind,
            threads=threads,
        )
        accumulator.update(X, y, weights)
        return {"_accumulator": accumulator, **settings}

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        learnt = self._begin(X, y, weights)
        if weights is not None and learnt["_accumulator"].nobs == 0:
            raise ValueError(NO_ROWS)
        return learnt | {"result_": _solved(learnt, X)}

    def _continue(self, X: Any, y: Any, weights: Any) -> None:
        settings = self._settings()
        self._accumulator.update(X, y, weights, threads=self._threads())
        self.__dict__.update(settings)
        self.__dict__.pop("result_", None)


def _solved(learnt: dict[str, Any], X: Any = None) -> Fit:
    penalty = Penalty.check(learnt["_ridge"], positive=learnt.get("_positive", False))
    accumulator: Accumulator = learnt["_accumulator"]
    return accumulator._solve(penalty, one_hot=partial(are_dummies, X))


class LinearRegression(_Exact):
    """Ordinary least squares, with the whole `gramian.Fit` as `result_`.

    Args:
        copy_X: Has no effect: X is neither copied nor changed.
        tol: Has no effect: the solution is exact.
        positive: Keeps the coefficients at 0 or above.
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
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        missing: Missing = "raise",
        weight_kind: WeightKind = "precision",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.positive = positive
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


class Ridge(FlatRegressor, _Exact):
    """Least squares plus `alpha * |coef|²`.

    `max_iter`, `solver` and `random_state` have no effect. The rest are LinearRegression's.
    """

    __module__ = "gramian.sklearn"
    # For estimators that were stored before they had these.
    max_iter: int | None = None
    solver = "auto"
    random_state: Any = None

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        missing: Missing = "raise",
        weight_kind: WeightKind = "precision",
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.solver = solver
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.positive = positive
        self.n_jobs = n_jobs
        self.missing = missing
        self.weight_kind = weight_kind

    def _penalty(self) -> float:
        return check_penalty(self.alpha)

    @property
    def n_iter_(self) -> int:
        """The one step of a direct solve."""
        check_is_fitted(self, "n_features_in_")
        return 1
