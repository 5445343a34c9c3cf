"""The result of a least-squares fit."""

from typing import Any, Literal

from gramian import _core
from gramian._base.errors import ConditionWarning, RankWarning, listing, warn
from gramian._base.options import check_flag, check_threads
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._display import plots
from gramian._display.report import Report
from gramian._display.summary import as_dict, as_frame, summarise
from gramian._inference import intervals
from gramian._inference.diagnostics import Diagnostics, diagnose
from gramian._inference.statistics import Statistics


class Fit(Statistics):
    """A least-squares fit: small, immutable, and with no reference to its data.

    Methods that look at rows take them again. A fit made from a formula takes its data in place
    of `X, y`.
    """

    __slots__ = ()

    def predict_interval(
        self,
        X: Any,
        alpha: float = 0.05,
        kind: Literal["mean", "observation"] = "mean",
        *,
        weights: Any = None,
        threads: int | None = None,
    ) -> Floats:
        """The lower and upper limit, along a last axis, of a 1 - alpha interval for each row.

        Args:
            kind: "mean" for the expected value of y; "observation" for a new value of y.
            weights: The precisions of the new observations, or one for all; 1 if left out.
        """
        return intervals.predict_interval(self, X, alpha, kind, weights, check_threads(threads))

    def diagnostics(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        cluster: Any = None,
        influence: bool = False,
        threads: int | None = None,
    ) -> Diagnostics:
        """Tests of the residuals of the data that was fitted. Other data is refused.

        Args:
            weights: Those of the fit, if it had any.
            cluster: Needed only if the fit dropped rows for want of a cluster key.
            influence: Adds leverage, studentized residuals and Cook's distance for each row.
        """
        source = self._schema.source(X, y, weights, cluster=cluster)
        return diagnose(self, source, check_flag("influence", influence), check_threads(threads))

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        cluster: Any = None,
        alpha: float = 0.05,
        threads: int | None = None,
    ) -> Report:
        """The regression table, to print or to show in a notebook.

        Given the data, as `diagnostics` takes it, it includes the residual tests.
        """
        if X is None:
            if y is not None or weights is not None:
                raise TypeError("summary takes all of the data that was fitted, or none")
            return summarise(self, None, alpha)
        tests = self.diagnostics(X, y, weights=weights, cluster=cluster, threads=threads)
        return summarise(self, tests, alpha)

    def plot(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        ax: Any = None,
        target: int | str = 0,
        band: Literal["mean", "observation"] | None = "mean",
        alpha: float = 0.05,
        threads: int | None = None,
    ) -> Any:
        """Draw data with the fitted curve, or against its fitted values for several predictors.

        Args:
            weights: Rows of weight 0 are left out.
            ax: The matplotlib axes to draw on, which are returned; new ones if None.
            target: The position or name of the target to draw.
            band: The kind of 1 - alpha interval to shade about the curve.
        """
        source = self._schema.source(X, y, weights, drop=True)
        return plots.plot_fit(self, source, ax, target, band, alpha, check_threads(threads))

    def plot_residuals(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        ax: Any = None,
        target: int | str = 0,
        threads: int | None = None,
    ) -> Any:
        """Draw residuals against fitted values, and their normal Q-Q plot, on a pair of axes.

        Residuals are multiplied by the roots of precision weights. The rest is as in `plot`.
        """
        source = self._schema.source(X, y, weights, drop=True)
        weighted = weights is not None or self._schema.finds_weights
        options = self._solution.frequency, check_threads(threads), weighted
        return plots.plot_residuals(self, source, ax, target, *options)

    def to_frame(self, alpha: float = 0.05) -> Any:
        """The summary's table of terms, as a pandas DataFrame."""
        return as_frame(self, alpha)

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """The figures under their own names, safe for JSON: NaN and infinity become None."""
        return as_dict(self, alpha)

    def _repr_html_(self) -> str | None:
        """A notebook shows the summary, unless that would be very long."""
        return self.summary()._repr_html_() if self.params.size <= 100 else None

    def __repr__(self) -> str:
        equations = self._equations()
        rsquared = self._solution.rsquared(False)
        label = "R²" if self.centered else "uncentred R²"
        lines = [
            f"{text}  ({label} = {r:.6g})" for text, r in zip(equations[:8], rsquared, strict=False)
        ]
        if len(equations) > len(lines):
            lines.append(f"... ({len(equations) - len(lines)} more)")
        counts = f"{self.nobs:,.15g} row{'s' * (self.nobs != 1)}"
        if self.n_dropped:
            counts += f", {self.n_dropped:,} dropped"
        if self._robust is not None:
            counts += f", {self.cov_type} covariance"
        if self._solution.ridge:
            counts += f", ridge {self._solution.ridge:g}"
        return f"Fit of {counts}:" + ("\n  " if len(lines) > 1 else " ") + "\n  ".join(lines)


def solve(
    moments: _core.Moments,
    schema: Schema,
    intercept: bool,
    ridge: float,
    frequency: bool,
    nobs: float | None = None,
    threads: int = 1,
) -> Fit:
    """The fit of moments that were summed from data of this schema.

    `nobs` replaces their count of rows.
    """
    try:
        solution = _core.Solution(moments, intercept, ridge, frequency, schema.basis, nobs, threads)
    except _core.BadValue as fault:
        raise schema.explain(fault) from None
    return present(solution, schema)


def present(solution: _core.Solution, schema: Schema) -> Fit:
    """Wrap a solution, and warn of anything doubtful in it."""
    if solution.doubtful:
        _warn_of_doubts(solution, schema)
    return Fit(solution, schema)


def _warn_of_doubts(solution: _core.Solution, schema: Schema) -> None:
    if collinear := solution.collinear:
        names, rows = schema.term_names, solution.moments.rows
        parameters = len(names) + solution.intercept
        cause = f", with {rows} rows for {parameters} parameters" if rows < parameters else ""
        shown = names if len(collinear) == len(names) else [names[j] for j in collinear]
        warn(
            f"collinear or constant columns: {listing(shown)} "
            f"(rank {solution.rank} of {parameters}{cause}). Their coefficients are the ones of "
            "least norm, and have no standard errors",
            RankWarning,
        )
    if solution.ill_conditioned:
        warn(
            "the centred, scaled columns have a condition number above 1e9: they are nearly "
            "collinear, and the coefficients may have fewer than 12 correct digits",
            ConditionWarning,
        )
