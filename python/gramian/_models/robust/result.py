"""The result of a robust fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.options import check_threads
from gramian._base.text import count, number
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._display.outlier_plot import plot_outliers
from gramian._display.plots import ModelPlot
from gramian._display.report import Report
from gramian._display.selection import Patterns
from gramian._display.summary import Description, as_repr
from gramian._inference.estimate import Estimate
from gramian._models.fit_description import collinear_notes
from gramian._models.result import Result
from gramian._models.robust.outcome import (
    LEAST_ROWS_TO_TEST,
    SELECTING,
    Method,
    Outcome,
    RootCovariance,
)
from gramian._models.solved_state import restore_solved, store_solved
from gramian._storage.state import State, fields_of
from gramian._storage.stored import Saved

_TITLES = {
    "mm": "MM-estimate",
    "huber": "Huber M-estimate",
    "bisquare": "Bisquare M-estimate",
    "ransac": "RANSAC",
    "lts": "Least trimmed squares, reweighted",
    "lmeds": "Least median of squares, reweighted",
}


class RobustFit(Result, Saved):
    """A robust fit. It holds a weight and a flag for each row, but no reference to the data."""

    __slots__ = ("_outcome", "_schema", "_solution")
    __module__ = "gramian"
    _KIND = "robust fit"

    def __init__(self, solution: _core.Solution, schema: Schema, outcome: Outcome) -> None:
        self._solution, self._schema, self._outcome = solution, schema, outcome
        degrees = outcome.df_resid if outcome.rows >= LEAST_ROWS_TO_TEST * solution.rank else np.nan
        covariance = RootCovariance(outcome.covariance_root, outcome.deviation, degrees)
        self._estimate = Estimate.solved(solution, schema, covariance)

    def _state(self) -> State:
        return store_solved(self._solution, self._schema) | {"outcome": fields_of(self._outcome)}

    def _restore(self, state: State) -> None:
        RobustFit.__init__(self, *restore_solved(state), Outcome(**state["outcome"]))

    @property
    def method(self) -> Method:
        """The method's name."""
        return self._outcome.method

    @property
    def scale(self) -> float:
        """The noise's standard deviation, estimated robustly; 0 for an exact fit."""
        return self._outcome.scale

    @property
    def threshold(self) -> float:
        """The largest residual of an inlier."""
        return self._outcome.threshold

    @property
    def inliers(self) -> NDArray[np.bool_]:
        """For each row given, whether it took part and is within `threshold` of the fit."""
        return np.broadcast_to(self._outcome.inliers, self._outcome.inliers.shape)

    @property
    def outliers(self) -> NDArray[np.bool_]:
        """For each row given, whether it took part and is no inlier."""
        return np.broadcast_to(self._outcome.outliers, self._outcome.outliers.shape)

    @property
    def weights(self) -> Floats:
        """For each row given, the factor from 0 to 1 by which the method weighed it."""
        return np.broadcast_to(self._outcome.weights, self._outcome.weights.shape)

    @property
    def converged(self) -> bool:
        """Whether the last reweighting came to rest."""
        return self._outcome.converged

    @property
    def raw_params(self) -> Floats:
        """The search's own optimum, before the reweighting that gives `params`."""
        return self._estimate.by_target(self._outcome.raw_params.copy())

    @property
    def objective(self) -> float:
        """The value of what the method minimises."""
        return self._outcome.objective

    @property
    def h(self) -> int | None:
        """The rows that the objective of "lts" or "lmeds" covers."""
        return self._outcome.h or None

    @property
    def nobs(self) -> int:
        """The rows that took part, outliers included."""
        return self._outcome.rows

    @property
    def n_dropped(self) -> int:
        """The rows left out for a missing value."""
        return self._solution.moments.dropped

    @property
    def n_outliers(self) -> int:
        """The number of `outliers`."""
        return int(np.count_nonzero(self._outcome.outliers))

    @property
    def df_resid(self) -> int:
        """The degrees of freedom behind `bse`."""
        return int(self._outcome.df_resid)

    def summary(
        self, *, alpha: float = 0.05, keep: Patterns = None, drop: Patterns = None
    ) -> Report:
        """The regression table. The keywords are those of `Fit.summary`."""
        counts = [
            ("Observations", count(self.nobs)),
            ("Rows dropped", count(self.n_dropped)),
            ("Outliers", f"{self.n_outliers:,} ({self.n_outliers / self.nobs:.1%})"),
            ("Df residuals", count(self.df_resid)),
        ]
        figures = [
            ("Scale", number(self.scale)),
            ("Outlier threshold", number(self.threshold)),
            ("Objective" + (f" (h = {self.h:,})" if self.h else ""), number(self.objective)),
            ("Converged", "yes" if self.converged else "no"),
        ]
        description = Description(_TITLES[self.method], counts, figures, self._notes())
        return self._summary(description, alpha, keep, drop)

    def _notes(self) -> list[str]:
        notes = collinear_notes(self._solution, self.names)
        if self.scale == 0:
            notes.append("The inliers lie on the fit, to within rounding.")
        elif self.method in SELECTING and np.isnan(self._outcome.deviation).all():
            notes.append(
                "The threshold cuts so deep into the noise that there are no standard errors."
            )
        elif self.method in SELECTING:
            notes.append("The standard errors allow for the selection of the inliers.")
        if np.isnan(self._covariance.degrees):
            notes.append(
                f"With fewer than {LEAST_ROWS_TO_TEST} rows for each parameter, the standard "
                "errors are too unreliable for p-values or intervals."
            )
        return notes

    def plot(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        ax: Any = None,
        target: int | str = 0,
        threads: int | None = None,
    ) -> Any:
        """Draw the data that was fitted, with its outliers marked, the fit, and the ordinary one.

        With several predictors the target is drawn against its fitted values. The keywords are
        those of `Fit.plot`.
        """
        whole, threads = self._schema.sample(X, y, weights, drop=True), check_threads(threads)
        if whole.y is None or whole.x.rows != len(self.inliers):
            raise ValueError(
                f"plot takes the X and y that were fitted, of {len(self.inliers):,} rows, "
                f"but X has shape {whole.x.shape}" + ", and y is missing" * (whole.y is None)
            )
        source = self._schema.source(X, y, weights, drop=True) if y is None else whole
        plot = ModelPlot(self._estimate, source, target, False, threads)
        flags = self.inliers, self.outliers
        return plot_outliers(plot, whole, flags, ax, f"robust ({self.method})")

    def __repr__(self) -> str:
        counts = f"{self.nobs:,} rows, {self.n_outliers:,} outlier{'s' * (self.n_outliers != 1)}"
        head = f"RobustFit ({self.method}) of {counts}, scale {self.scale:.6g}"
        return as_repr(head, self._estimate.equations())
