"""scikit-learn's conventions for input and attributes, around a model of ours."""

import math
from collections.abc import Callable
from copy import copy, deepcopy
from numbers import Real
from typing import Any, Self

import joblib  # type: ignore[import-untyped]
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from gramian import _core
from gramian._base.options import check_threads, drops_missing
from gramian._base.types import Floats, Missing
from gramian._data import sparse
from gramian._data.arrays import refuse_dask
from gramian._data.frames import table_parts
from gramian._data.libraries import library_of
from gramian._inference.linear_model import LinearModel, estimate_of
from gramian._models.compact import CompactFit
from gramian._models.fit import Fit
from gramian._storage.state import Foreign, State
from gramian._storage.stored import Pickled, Stored
from gramian.sklearn._locking import lock_of, made_on_first_use

# The sums of a fit grow as the square of its columns, and for so many take a megabyte.
_MOST_COLUMNS_WITH_SUMS = 256
NO_ROWS = "no rows to fit: each is missing, or has a sample weight of zero"
_PARAMETERS = ("coef_", "intercept_")
# The private attributes, by their names in a stored state.
_PRIVATE = {
    "accumulator": "_accumulator",
    "ridge": "_ridge",
    "began_with": "_began_with",
    "learnt_coef": "_coef_as_learnt",
    "learnt_intercept": "_intercept_as_learnt",
}


class LinearRegressor(Stored, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass has the parameters below, and a `_learn`. Its tags say what input it takes."""

    _KIND = "estimator"

    fit_intercept: bool
    missing: Missing
    n_jobs: int | None
    result_: LinearModel
    # Whether a pickle holds the sums behind `result_` and `partial_fit`. By default it does unless
    # the model is wide and came from `fit`.
    keep_sums: bool | None = None
    _is_streamed = False

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        """The attributes that a fit of this data has, `result_` among them."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit y on the columns of X, forgetting any earlier data."""
        learnt = self._learn(*self._checked(X, y, sample_weight))
        with lock_of(self):
            self._adopt(X, learnt)
            self.__dict__.pop("_is_streamed", None)
        return self

    def predict(self, X: Any) -> Floats:
        if "n_features_in_" not in self.__dict__:
            check_is_fitted(self)
        rows = self._as_rows(X)
        self._check_columns(X)
        drop = drops_missing(self.missing)
        if self._edited():
            rows = check_array(rows, "csr", ensure_all_finite="allow-nan" if drop else True)
            return rows @ np.transpose(self.coef_) + self.intercept_  # type: ignore[no-any-return]
        return self._predict(rows, drop)

    def _predict(self, rows: Any, drop: bool) -> Floats:
        return estimate_of(self.result_).predict(rows, check_threads(self._threads()), drop)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, as `sklearn.metrics.r2_score` has it."""
        predicted = self.predict(X)
        score = _plain_score(y, predicted, sample_weight, check_threads(self._threads()))
        return float(
            r2_score(y, predicted, sample_weight=sample_weight) if score is None else score
        )

    # These two are made on first use. They may then be assigned or written to, and `predict`
    # follows them in place of `result_`.

    @made_on_first_use
    def coef_(self) -> Any:
        return self._hand_out("coef_", self._coef)

    @made_on_first_use
    def intercept_(self) -> Any:
        return self._hand_out("intercept_", self._intercept)

    def _coef(self) -> Floats:
        return np.asarray(self.result_.coef)

    def _intercept(self) -> Any:
        return self.result_.intercept if self.result_.params.size > self.result_.coef.size else 0.0

    def _hand_out(self, name: str, make: Callable[[], Any]) -> Any:
        check_is_fitted(self)
        value = self.__dict__[f"_{name}as_learnt"] = make()
        return copy(value)

    def _edited(self) -> bool:
        held = self.__dict__
        with lock_of(self):
            return any(
                name in held and not np.array_equal(held[name], held.get(f"_{name}as_learnt", ()))
                for name in _PARAMETERS
            )

    def _forget_parameters(self) -> None:
        for name in _PARAMETERS:
            self.__dict__.pop(name, None)
            self.__dict__.pop(f"_{name}as_learnt", None)

    def _state(self) -> State:
        """Public attributes are the caller's to set, to anything. Models store themselves."""
        with lock_of(self):
            attributes = dict(vars(self))
        state = {key: attributes.pop(name, None) for key, name in _PRIVATE.items()}
        return state | {"attributes": Foreign(attributes, "an estimator's attributes")}

    def __getstate__(self) -> Pickled:
        stored = copy(self)
        is_wide = vars(stored).get("n_features_in_", 0) > _MOST_COLUMNS_WITH_SUMS
        by_default = stored._is_streamed or not is_wide
        keeps = by_default if stored.keep_sums is None else stored.keep_sums
        if not keeps and isinstance(result := getattr(stored, "result_", None), Fit):
            stored.result_ = result.compact()
            stored.__dict__.pop("_accumulator", None)
        return Stored.__getstate__(stored)

    def __copy__(self) -> Self:
        return self._from_state(self._state())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._from_state(deepcopy(self._state(), memo))

    def _restore(self, state: State) -> None:
        private = {name: state[key] for key, name in _PRIVATE.items() if state[key] is not None}
        self.__dict__.update(state["attributes"].value | private)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def _adopt(self, X: Any, learnt: dict[str, Any]) -> None:
        validate_data(self, X, skip_check_array=True, reset=True)
        self._forget_parameters()
        self.__dict__.update(learnt)

    def _check_columns(self, X: Any) -> None:
        """scikit-learn's check is slow, and so is left for columns that differ."""
        names = self.__dict__.get("feature_names_in_")
        if names is None:
            same = type(X) is np.ndarray and X.shape[1:] == (self.__dict__.get("n_features_in_"),)
        else:
            table = table_parts(X) if library_of(X.__class__) else None
            same = table is not None and table[0] == list(names)
        if not same:
            validate_data(self, X, skip_check_array=True, reset=False)

    def _threads(self) -> int | None:
        return None if self.n_jobs in (None, -1) else int(joblib.effective_n_jobs(self.n_jobs))

    def _as_rows(self, X: Any) -> Any:
        """Arrays and tables go through untouched: the core finds bad values as it reads them."""
        refuse_dask(X, "X")  # Computed apart, X and y may come in different orders.
        shape = getattr(X, "shape", ())
        if len(shape) == 2 and 0 not in shape:
            if sparse.is_sparse(X):
                if self.__sklearn_tags__().input_tags.sparse:
                    return X
            elif _is_plain(X) or hasattr(X, "columns"):
                return X
        return check_array(X, ensure_all_finite=False, estimator=self, input_name="X")

    def _checked(self, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
        X = self._as_rows(X)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        refuse_dask(y, "y")
        if not (_is_plain(y) or hasattr(y, "to_numpy")):
            y = check_array(y, ensure_2d=False, ensure_all_finite=False, input_name="y")
        if (
            len(getattr(y, "shape", (0,))) != 1
            and not self.__sklearn_tags__().target_tags.multi_output
        ):
            flat = column_or_1d(y, warn=True)
            y = y[:, 0] if np.ma.is_masked(y) else flat
        if isinstance(weights, Real):
            weights = np.broadcast_to(float(weights), X.shape[0])
        elif weights is not None and not (
            hasattr(weights, "shape") or hasattr(weights, "to_numpy")
        ):
            weights = np.asarray(weights)
        return X, y, weights


class FlatRegressor(LinearRegressor):
    """Flattens a single target, as scikit-learn's penalised estimators do."""

    def _coef(self) -> Floats:
        coef = super()._coef()
        return coef.ravel() if coef.shape[:-1] == (1,) else coef

    def predict(self, X: Any) -> Floats:
        values = super().predict(X)
        return values.ravel() if values.shape[1:] == (1,) else values


class IncrementalRegressor(LinearRegressor):
    """Adds `partial_fit`."""

    # Parameters that may not change between chunks.
    _FIXED: tuple[str, ...] = ("fit_intercept", "missing")

    def _begin(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        """As `_learn`, for the first chunk."""
        raise NotImplementedError

    def _continue(self, X: Any, y: Any, weights: Any) -> None:
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows. It may follow `fit`, and threads may share it."""
        data = self._checked(X, y, sample_weight)
        with lock_of(self):
            if hasattr(self, "n_features_in_"):
                if isinstance(vars(self).get("result_"), CompactFit):
                    raise ValueError(
                        "this estimator was pickled without its sums, so partial_fit cannot go "
                        "on: set its keep_sums = True before pickling"
                    )
                self._check_columns(X)
                self._check_fixed_parameters()
                self._continue(*data)
                self._forget_parameters()
            else:
                self._adopt(X, self._begin(*data))
            self._is_streamed = True
        return self

    def _check_fixed_parameters(self) -> None:
        for name, value in self._began_with.items():
            if getattr(self, name) != value:
                raise ValueError(
                    f"{name} was {value!r} for the earlier rows: set it back, or call fit"
                )

    def _adopt(self, X: Any, learnt: dict[str, Any]) -> None:
        super()._adopt(X, learnt)
        self._began_with = {name: getattr(self, name) for name in self._FIXED}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def check_penalty(alpha: Any) -> float:
    if isinstance(alpha, Real) and 0 <= float(alpha) < math.inf:
        return float(alpha)
    raise ValueError(f"alpha must be one finite number, at least 0, not {alpha!r}")


def as_floats(values: Any) -> Floats:
    values = values.toarray() if sparse.is_sparse(values) else values
    if np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    checked: Floats = check_array(values, dtype=float, ensure_2d=False, ensure_all_finite=False)
    return checked


def _plain_score(y: Any, predicted: Floats, weights: Any, threads: int) -> float | None:
    """The mean R² from the core's sums. None for any case that has rules of its own."""
    given = [np.asarray(values) for values in (y, weights) if values is not None]
    if y is None or any(values.dtype.kind not in "fiub" for values in given):
        return None
    y, weights, rows = given[0], None if weights is None else given[1], len(predicted)
    if y.shape != predicted.shape or rows < 2 or (weights is not None and weights.shape != (rows,)):
        return None
    try:
        errors, observed = (
            _core.Moments(_core.Data(np.empty((rows, 0)), values, weights, False, None), threads)
            for values in (y - predicted, y)
        )
    except _core.BadValue:
        return None
    if not (squares := observed.squares()).min() > 1e-200:
        return None
    return float(np.mean(1 - (errors.squares() + errors.weight * errors.mean() ** 2) / squares))


def _is_plain(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "fiubmM"
