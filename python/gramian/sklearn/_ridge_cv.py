"""Ridge at the best of several penalties."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, check_cv

from gramian._base.penalty import Penalty
from gramian._base.types import Floats, Missing
from gramian._data import Roles
from gramian._models.penalties import leave_one_out
from gramian._models.posing import pose
from gramian._models.problem import Summed
from gramian.sklearn._base import as_floats, check_penalty
from gramian.sklearn._exact import Ridge
from gramian.sklearn._penalised import PenalisedRegressor
from gramian.sklearn._splits import Splits


class RidgeCV(MultiOutputMixin, PenalisedRegressor):  # type: ignore[misc]
    """scikit-learn's RidgeCV: by exact leave-one-out, or on the splits of `cv`.

    `gcv_mode` has no effect. `n_jobs` and `missing` are LinearRegression's. With
    `alpha_per_target`, several targets have no `result_`.
    """

    __module__ = "gramian.sklearn"

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
        missing: Missing = "raise",
        keep_sums: bool | None = None,
    ) -> None:
        self._keep(locals())

    alphas: Any
    scoring: Any
    cv: Any
    store_cv_results: bool
    alpha_per_target: bool

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        alphas = np.array([check_penalty(alpha) for alpha in np.ravel(self.alphas)])
        if not len(alphas) or (self.cv is None and alphas.min() == 0):
            raise ValueError("alphas must list some values, and above 0 for leave-one-out")
        given = Roles(X, y, weights)
        found: dict[str, Any] = {}
        if self.cv is None:
            summed = pose(given, None, self._reading()).summed(None)
            self._check_rows(summed)
            scores, found = self._leave_one_out(summed, given, alphas)
        elif self.store_cv_results or self.alpha_per_target:
            raise ValueError("store_cv_results and alpha_per_target are incompatible with cv")
        else:
            summed, scores = self._on_splits(given, alphas)
        best = np.argmax(np.nan_to_num(scores, nan=-np.inf), axis=0)
        found |= {"alpha_": alphas[best], "best_score_": np.nanmax(scores, axis=0)}
        if scores.ndim == 1:
            return found | {"result_": self._solve(summed, Penalty(float(alphas[best])), X)}
        fits = {k: self._solve(summed, Penalty(alphas[k]), X) for k in set(best.tolist())}
        found["coef_"] = np.array([fits[k].coef[target] for target, k in enumerate(best)])
        found["intercept_"] = np.array([fits[k].intercept[target] for target, k in enumerate(best)])
        return found

    def _adopt(self, X: Any, learnt: dict[str, Any]) -> None:
        super()._adopt(X, learnt)
        for name in {"result_", "cv_results_"} - learnt.keys():
            self.__dict__.pop(name, None)

    def _leave_one_out(
        self, summed: Summed, given: Roles, alphas: Floats
    ) -> tuple[Floats, dict[str, Any]]:
        """The scores by penalty, and maybe by target; and `cv_results_`, if it is wanted."""
        moments = summed.moments
        rows, targets = given.terms.shape[0], moments.targets
        if moments.rows < 2:
            raise ValueError("leave-one-out needs two rows or more, but there is 1 sample")
        weights = np.ones(rows) if given.weights is None else np.ravel(given.weights).astype(float)
        by_row = self.store_cv_results or self.scoring is not None
        has_few_rows = moments.rows <= moments.terms + 1
        if moments.dropped and (by_row or has_few_rows):
            weights[_lacks_a_value(given)] = 0
        if has_few_rows:
            X, y = as_floats(given.terms), as_floats(given.targets).reshape(rows, -1)
            errors = leave_one_out.of_few_rows(X, y, weights, summed.intercept, alphas)
            sums = np.square(errors).sum(axis=0)
        else:
            sums, errors = leave_one_out.of_many_rows(
                summed, given, self._reading(), alphas, by_row
            )
        apart = self.alpha_per_target and targets > 1
        if self.scoring is None:
            scores = -(sums if apart else sums.mean(axis=1)) / (rows - moments.dropped)
            results = np.square(errors)
        else:
            y = as_floats(given.targets).reshape(rows, -1)
            counts = weights > 0
            results = (
                y[:, None] - errors / np.sqrt(np.where(counts, weights, np.nan))[:, None, None]
            )
            kept = None if given.weights is None else weights[counts]
            scores = self._scores(results[counts], y[counts], kept, apart)
        if not self.store_cv_results:
            return scores, {}
        return scores, {"cv_results_": results[..., 0] if targets == 1 else results.swapaxes(1, 2)}

    def _scores(self, predictions: Floats, y: Floats, weights: Any, apart: bool) -> Floats:
        scorer = check_scoring(self, self.scoring)
        weighted = {} if weights is None else {"sample_weight": weights}

        def score(k: int, target: Any) -> Any:
            return scorer(_AsGiven(), predictions[:, k, target], y[:, target], **weighted)

        tried, targets = map(range, predictions.shape[1:])
        if apart:
            return np.array([[score(k, target) for target in targets] for k in tried])
        return np.array([score(k, slice(None) if len(targets) > 1 else 0) for k in tried])

    def _on_splits(self, given: Roles, alphas: Floats) -> tuple[Summed, Floats]:
        """Scores of squared errors come from the moments. Others need the predictions."""
        reading = self._reading()
        if self.scoring in (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"):
            splits = Splits.read(self.cv, given, reading)
            self._check_rows(splits.whole)
            errors = splits.squared_errors(list(map(Penalty, alphas)), False, reading.threads)
            return splits.whole, _from_errors(errors, splits, self.scoring).mean(axis=(0, 2))
        ridge = Ridge(fit_intercept=self.fit_intercept, n_jobs=self.n_jobs, missing=self.missing)
        summed, cv = pose(given, None, reading).summed(None), self.cv
        if summed.moments.dropped:  # A scorer refuses their NaN.
            kept = np.where(_lacks_a_value(given), -1, np.arange(given.terms.shape[0]))
            listed = check_cv(cv).split(given.terms, given.targets)
            cv = [[kept[rows][kept[rows] >= 0] for rows in split] for split in listed]
        search = GridSearchCV(ridge, {"alpha": alphas}, scoring=self.scoring, cv=cv, refit=False)
        weighted = {} if given.weights is None else {"sample_weight": given.weights}
        search.fit(given.terms, given.targets, **weighted)
        return summed, search.cv_results_["mean_test_score"]


def _lacks_a_value(given: Roles) -> NDArray[np.bool_]:
    rows = given.terms.shape[0]
    parts = (x for x in (given.terms, given.targets, given.weights) if x is not None)
    gaps = [np.isnan(as_floats(values).reshape(rows, -1)).any(axis=1) for values in parts]
    return np.asarray(np.any(gaps, axis=0))


def _from_errors(errors: Floats, splits: Splits, scoring: str | None) -> Floats:
    """Scores by split, penalty and target."""
    if scoring in (None, "r2"):
        totals = np.array([test.squares()[test.terms :] for test in splits.tests])[:, None]
        if min(test.rows for test in splits.tests) < 2:
            raise ValueError("R² needs two rows in each test set: choose another scoring")
        # For a constant target scikit-learn gives 1 if it is predicted exactly, and else 0.
        return np.where(totals > 0, 1 - errors / np.where(totals > 0, totals, 1), errors == 0)
    means: Floats = errors / np.array([test.weight for test in splits.tests])[:, None, None]
    return -means if scoring == "neg_mean_squared_error" else -(means**0.5)


class _AsGiven(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer take predictions in the place of X."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions
