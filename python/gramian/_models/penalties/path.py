"""The result of `fit_path`."""

from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.caching import Cache
from gramian._base.options import check_flag, check_ridge
from gramian._base.penalty import Penalty
from gramian._base.text import json_safe
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._formulas.stored import restore_schema, store_schema
from gramian._models.fit import Fit, solve
from gramian._storage.parts import restore_moments
from gramian._storage.state import State
from gramian._storage.stored import Saved

_FIGURES = ("penalties", "params", "cv_mean", "cv_se")


class Mixture(NamedTuple):
    """What is the same for all the penalties of a path."""

    l1_ratio: float
    positive: bool
    standardize: bool

    @staticmethod
    def check(l1_ratio: float, positive: bool, standardize: bool) -> "Mixture":
        if np.ndim(l1_ratio) != 0 or isinstance(l1_ratio, str | None) or not 0 <= l1_ratio <= 1:
            raise ValueError(f"l1_ratio must be one number from 0 to 1, not {l1_ratio!r}")
        flags = check_flag("positive", positive), check_flag("standardize", standardize)
        return Mixture(float(l1_ratio), *flags)

    def at(self, penalty: float) -> Penalty:
        ridge, lasso = penalty * (1 - self.l1_ratio), penalty * self.l1_ratio
        return Penalty(ridge, lasso, self.positive, self.standardize)


class PenaltyPath(Saved):
    """Fits for a descending sequence of penalties, with no reference to their data.

    Attributes:
        penalties: From the heaviest to the lightest.
        params: A row for each penalty: the intercept, if there is one, then the coefficients.
        cv_mean: For each penalty, the weighted mean squared error of the held-out rows.
        cv_se: Its standard error, from the spread of the folds. Both are NaN without folds.
        n_folds: The folds that had rows.
    """

    __module__ = "gramian"
    _KIND = "path"

    def __init__(
        self,
        *,
        schema: Schema,
        moments: _core.Moments,
        mixture: Mixture,
        intercept: bool,
        frequency: bool,
        penalties: Floats,
        params: Floats,
        cv_mean: Floats,
        cv_se: Floats,
        n_folds: int,
        threads: int,
    ) -> None:
        self._schema, self._moments, self._mixture = schema, moments, mixture
        self._intercept, self._frequency, self._threads = intercept, frequency, threads
        self.penalties, self.params, self.cv_mean, self.cv_se = penalties, params, cv_mean, cv_se
        self.n_folds = n_folds
        for name in _FIGURES:
            getattr(self, name).flags.writeable = False
        self._fits = Cache()

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each column of `params`."""
        return self._schema.parameter_names(self._intercept)

    @property
    def coef(self) -> Floats:
        """`params` without the intercepts."""
        return self.params[:, int(self._intercept) :]

    @property
    def l1_ratio(self) -> float:
        return self._mixture.l1_ratio

    @property
    def best_index(self) -> int:
        """The place of the least held-out error."""
        if not self.n_folds:
            raise ValueError("a path without folds has no best fit: choose one with at(penalty)")
        return int(np.argmin(self.cv_mean))

    @property
    def simplest_index(self) -> int:
        """The place of the heaviest penalty whose error is within a standard error of the least."""
        best = self.best_index
        return int(np.argmax(self.cv_mean <= self.cv_mean[best] + self.cv_se[best]))

    @property
    def best(self) -> Fit:
        """The fit of all the rows at `best_index`."""
        return self._fit_at(self.best_index)

    @property
    def simplest(self) -> Fit:
        """The fit of all the rows at `simplest_index`."""
        return self._fit_at(self.simplest_index)

    def at(self, penalty: float) -> Fit:
        """The fit of all the rows at any penalty, on the path or not. It is solved exactly."""
        penalty = check_ridge(penalty, "the penalty")
        nearest = int(np.argmin(np.abs(self.penalties - penalty)))
        return solve(
            self._moments,
            self._schema,
            self._intercept,
            self._mixture.at(penalty),
            self._frequency,
            threads=self._threads,
            start=self.params[nearest : nearest + 1],
        )

    def _fit_at(self, index: int) -> Fit:
        return self._fits.made(index, self.at, self.penalties[index])

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the coefficients against the penalty, and beside them the held-out error.

        Args:
            ax: A pair of matplotlib axes, or one without folds. They are returned.
        """
        from gramian._models.penalties.plot import plot_path

        squares = self._moments.squares()[: self._moments.terms]
        scales = np.sqrt(squares / self._moments.weight) if self._mixture.standardize else None
        return plot_path(self, scales, ax)

    def to_dict(self) -> dict[str, Any]:
        """The figures under their own names, safe for JSON: NaN becomes None."""
        return {
            "names": list(self.names),
            **self._mixture._asdict(),
            **{name: json_safe(getattr(self, name)) for name in _FIGURES},
            "n_folds": self.n_folds,
            "best_index": self.best_index if self.n_folds else None,
            "simplest_index": self.simplest_index if self.n_folds else None,
        }

    def __repr__(self) -> str:
        method, folds = self._mixture.at(1).method, f"{self.n_folds or 'no'} folds"
        lines = [f"{method}: {len(self.penalties)} penalties, {self._moments.rows:,} rows, {folds}"]
        chosen = {"best": self.best_index, "simplest": self.simplest_index} if self.n_folds else {}
        lines += [
            f"  {name + ':':9} penalty {self.penalties[k]:.4g}, "
            f"{np.count_nonzero(self.coef[k])} of {self.coef.shape[1]} terms, "
            f"held-out MSE {self.cv_mean[k]:.4g} ± {self.cv_se[k]:.4g}"
            for name, k in chosen.items()
        ]
        return "\n".join(lines)

    def _state(self) -> State:
        return {
            "schema": store_schema(self._schema),
            "moments": self._moments.state(),
            "mixture": self._mixture._asdict(),
            "intercept": self._intercept,
            "frequency": self._frequency,
            "n_folds": self.n_folds,
            **{name: np.ascontiguousarray(getattr(self, name)) for name in _FIGURES},
        }

    def _restore(self, state: State) -> None:
        PenaltyPath.__init__(
            self,
            schema=restore_schema(state["schema"]),
            moments=restore_moments(state["moments"]),
            mixture=Mixture.check(**state["mixture"]),
            intercept=check_flag("intercept", state["intercept"]),
            frequency=check_flag("frequency", state["frequency"]),
            n_folds=int(state["n_folds"]),
            threads=0,
            **{name: np.array(state[name], np.float64) for name in _FIGURES},
        )
        count, terms = len(self.penalties), self._moments.terms
        shapes = self.params.shape, self.cv_mean.shape, self.cv_se.shape, self._schema.x.width
        if shapes != ((count, terms + self._intercept), (count,), (count,), terms):
            raise ValueError("the path does not match the moments")
