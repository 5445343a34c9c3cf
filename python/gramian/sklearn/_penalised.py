"""What the lasso's estimators and RidgeCV share."""

from functools import partial
from typing import Any

from gramian._base.options import check_flag, check_threads
from gramian._base.penalty import Penalty
from gramian._models.fit import Fit, solve
from gramian._models.problem import ReadOptions, Summed
from gramian.sklearn._base import NO_ROWS, FlatRegressor
from gramian.sklearn._dummies import are_dummies


class PenalisedRegressor(FlatRegressor):
    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments under their own names."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _reading(self) -> ReadOptions:
        intercept = check_flag("fit_intercept", self.fit_intercept)
        return ReadOptions(
            intercept=intercept, missing=self.missing, threads=check_threads(self._threads())
        )

    def _check_rows(self, summed: Summed) -> None:
        if not summed.moments.rows:
            raise ValueError(NO_ROWS)

    def _solve(self, summed: Summed, penalty: Penalty, X: Any) -> Fit:
        self._check_rows(summed)
        moments, schema, threads = summed.moments, summed.schema, self._reading().threads
        one_hot = partial(are_dummies, X)
        return solve(
            moments, schema, summed.intercept, penalty, False, threads=threads, one_hot=one_hot
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
