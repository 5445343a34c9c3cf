"""The stochastic estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.utils import check_random_state

from gramian._base import errors
from gramian._base.options import check_choice, check_integer
from gramian._base.types import Floats, Missing
from gramian._data.sparse import is_sparse
from gramian._models.sgd.model import SGD, Start
from gramian._models.sgd.options import Options
from gramian.sklearn._base import IncrementalRegressor, check_penalty


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A filter for either library's warning catches this one."""


class SGDRegressor(IncrementalRegressor):
    """Stochastic gradient descent that needs no scaler, with the `gramian.SGD` as `result_`.

    Args:
        penalty: "l2" adds `alpha * |coef|²` to the mean squared error; None adds nothing.
        max_iter: The most epochs.
        tol: Stop within this fraction of the least loss. With None, go on to `max_iter`, or
            until only rounding error is left, and do not warn.
        learning_rate: "auto", or "constant" for textbook steps of `eta0`.

    The other parameters are those of scikit-learn's SGDRegressor or of our LinearRegression.
    """

    __module__ = "gramian.sklearn"
    _FIXED = (*IncrementalRegressor._FIXED, "learning_rate")

    result_: SGD

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        fit_intercept: bool = True,
        max_iter: int = 200,
        tol: float | None = 1e-6,
        shuffle: bool = True,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        n_jobs: int | None = None,
        missing: Missing = "raise",
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.missing = missing

    def _predict(self, rows: Any, drop: bool) -> Floats:
        if not is_sparse(rows):
            return super()._predict(rows, drop)
        return self.result_._by_sparse_row(rows, None, self._threads(), drop)

    def _intercept(self) -> Floats:
        return np.array([super()._intercept()])

    def _start(self) -> Start | None:
        """Parameters that the user has set, from which `partial_fit` goes on."""
        if not self._edited():
            return None
        intercept = getattr(self, "intercept_", 0.0) if self.fit_intercept else 0.0
        values = np.append(intercept, self.coef_).astype(float)
        if not np.isfinite(values).all():
            raise ValueError("coef_ and intercept_ must be finite")
        return values[0], values[1:]

    def _options(self) -> Options:
        check_choice("loss", self.loss, ["squared_error"])
        check_choice("learning_rate", self.learning_rate, ["auto", "constant"])
        if self.penalty not in ("l2", None):
            raise ValueError(f'penalty must be "l2" or None, not {self.penalty!r}')
        return Options(
            intercept=self.fit_intercept,
            ridge=0.0,
            row_ridge=check_penalty(self.alpha) if self.penalty else 0.0,
            epochs=check_integer("max_iter", self.max_iter, 1),
            tol=0.0 if self.tol is None else self.tol,
            learning_rate="auto" if self.learning_rate == "auto" else self.eta0,
            batch_size=None,
            shuffle=self.shuffle,
            seed=0,
            missing=self.missing,
            time_unit="second",
            threads=self._threads(),
        )

    def _new_model(self) -> SGD:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        model = SGD.__new__(SGD)
        model._start(replace(self._options(), seed=seed))
        return model

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        model = self._new_model()
        model._fit(X, y, weights, None if self.tol is None else ConvergenceWarning)
        epochs = len(model.history)
        return {"result_": model, "n_iter_": epochs, "t_": 1.0 + epochs * model.nobs}

    def _begin(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        model = self._new_model()._update(X, y, weights, self._start(), ConvergenceWarning)
        return {"result_": model, "n_iter_": 1, "t_": 1.0 + model.nobs}

    def _continue(self, X: Any, y: Any, weights: Any) -> None:
        model, before = self.result_, self.result_.nobs
        model._configure(replace(self._options(), seed=model._options.seed))
        model._update(X, y, weights, self._start(), ConvergenceWarning)
        self.n_iter_ = 1
        self.t_ += model.nobs - before
