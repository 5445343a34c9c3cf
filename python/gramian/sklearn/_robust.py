"""The estimator that resists outliers."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from gramian._base.types import Missing
from gramian._models.robust import RobustFit, fit_robust
from gramian._models.robust.outcome import Method
from gramian.sklearn._base import LinearRegressor


class RobustRegressor(LinearRegressor):
    """`gramian.fit_robust`, with the whole `gramian.RobustFit` as `result_`.

    Args:
        random_state: An integer is `fit_robust`'s seed. A RandomState, or None for NumPy's global
            one, draws a seed.
    """

    __module__ = "gramian.sklearn"

    result_: RobustFit

    def __init__(
        self,
        method: Method = "mm",
        *,
        threshold: float | None = None,
        h: int | None = None,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
        missing: Missing = "raise",
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.h = h
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.missing = missing

    # To scikit-learn a sample weight repeats a row, which the precisions of `fit_robust` do not.
    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fit y on the columns of X, forgetting any earlier data."""
        return super().fit(X, y)

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        if X.shape[0] == 1:
            raise ValueError("a robust fit needs more rows than parameters, but X has 1 sample")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        fit = fit_robust(
            X,
            y,
            self.method,
            threshold=self.threshold,
            h=self.h,
            seed=int(seed),
            intercept=self.fit_intercept,
            missing=self.missing,
            threads=self._threads(),
        )
        return {"result_": fit}

    @property
    def scale_(self) -> float:
        return self.result_.scale

    @property
    def inlier_mask_(self) -> NDArray[np.bool_]:
        return self.result_.inliers
