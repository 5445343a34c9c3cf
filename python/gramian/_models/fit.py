"""The result of a least-squares fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from gramian import _core
from gramian._base.errors import ConditionWarning, RankWarning, listing, warn
from gramian._base.options import check_choice, check_flag, check_threads
from gramian._base.penalty import Penalty
from gramian._base.text import json_safe
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._display.plots import ModelPlot, plot_residuals
from gramian._display.report import Report
from gramian._display.selection import Patterns, select
from gramian._display.summary import Description, as_repr, time_notes
from gramian._inference.covariance import Regression, SandwichCovariance
from gramian._inference.diagnostics import Diagnostics, diagnose
from gramian._inference.intervals import predict_interval
from gramian._models.fit_description import CLIPPED, absorbed_terms, describe
from gramian._models.instruments.first_stage import FirstStage, as_figures, with_instruments
from gramian._models.instruments.stages import Stages, WithInstruments
from gramian._models.instruments.validity import InstrumentTest, Validity, for_targets
from gramian._models.solved_state import restore_solved, store_solved
from gramian._models.statistics import Statistics
from gramian._storage.state import State, fields_of
from gramian._storage.stored import Saved

_FIGURES = (
    *("params", "bse", "tvalues", "pvalues", "cov_type", "n_clusters", "fvalue", "f_pvalue"),
    *("ssr", "centered_tss", "centered", "rsquared", "rsquared_adj", "scale", "llf", "aic", "bic"),
    *("condition_number", "nobs", "n_dropped", "rank", "df_model", "df_resid"),
)
_HOW_TO_TEST = (
    "For the residual tests, pass the data that was fitted: summary(X, y), "
    "or summary(data) after a formula."
)


class Fit(Statistics, Saved):
    """A least-squares fit: small, immutable, and with no reference to its data.

    Methods that look at rows take them again. A fit made from a formula takes its data in place
    of `X, y`.
    """

    __slots__ = ()
    __module__ = "gramian"
    _KIND = "fit"

    def _state(self) -> State:
        covariance = self._sandwich and fields_of(self._sandwich)
        stages = {"stages": self._stages.state()} if self._stages else {}
        return store_solved(self._solution, self._schema) | {"covariance": covariance} | stages

    def _restore(self, state: State) -> None:
        sandwich = state["covariance"] and SandwichCovariance(**state["covariance"])
        stages = Stages.restore(state["stages"]) if "stages" in state else None
        Fit.__init__(self, *restore_solved(state), sandwich, stages)

    @property
    def first_stage(self) -> FirstStage | None:
        """The regression of the endogenous terms on the instruments, if the fit has any."""
        return FirstStage(self._solution, self._stages) if self._stages else None

    @property
    def wu_hausman(self) -> InstrumentTest | None:
        """With instruments, the test that least squares would do as well."""
        if self._stages is None:
            return None
        test = Validity(self._solution, self._stages).wu_hausman()
        return for_targets(test, self._schema.y.flat)

    @property
    def overidentification(self) -> InstrumentTest | None:
        """Sargan's test that spare instruments agree; with a robust `cov`, Hansen's."""
        if self._stages is None:
            return None
        test = Validity(self._solution, self._stages).overidentification()
        return for_targets(test, self._schema.y.flat)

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
        critical, threads = self._critical_value(alpha), check_threads(threads)
        return predict_interval(self._least_squares, X, critical, kind, weights, threads)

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
        influence, covariance = check_flag("influence", influence), self._least_squares
        if self._stages and influence:
            raise ValueError("a fit with instruments has no leverage: drop influence=True")
        if self._stages and y is None:  # A formula drops the rows that lack an instrument.
            covariance = WithInstruments(self._solution, self._stages)
        source = covariance.schema.source(X, y, weights, cluster=cluster)
        return diagnose(covariance, source, influence, check_threads(threads))

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        cluster: Any = None,
        alpha: float = 0.05,
        keep: Patterns = None,
        drop: Patterns = None,
        threads: int | None = None,
    ) -> Report:
        """The regression table, to print or to show in a notebook.

        Given the data, as `diagnostics` takes it, it includes the residual tests. A category of
        many levels gets one line, with its F test.

        Args:
            keep: The terms to list, by name or by regular expression. It unfolds a category.
            drop: The terms to leave out, likewise.
        """
        if X is None:
            if y is not None or weights is not None:
                raise TypeError("summary takes all of the data that was fitted, or none")
            return self._summary(self._describe(_HOW_TO_TEST), alpha, keep, drop)
        tests = self.diagnostics(X, y, weights=weights, cluster=cluster, threads=threads)
        return self._summary(self._describe(tests), alpha, keep, drop)

    def _describe(self, tests: Diagnostics | str) -> Description:
        about = describe(self, self._least_squares, tests)
        return with_instruments(about, self._solution, self._stages) if self._stages else about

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
        if band is not None:
            check_choice("band", band, ("mean", "observation"))
        critical, threads = self._critical_value(alpha), check_threads(threads)
        plot = ModelPlot(self._estimate, source, target, self._solution.frequency, threads)
        ax = plot.draw(ax, {"C0": plot.cloud})
        if plot.curved and band is not None:
            plot.shade(ax, self._least_squares, band, critical, alpha)
        return ax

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
        return plot_residuals(self._estimate, source, ax, target, *options)

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """The figures under their own names, safe for JSON: NaN and infinity become None."""
        return {
            "targets": list(self._schema.target_names),
            "names": list(self.names),
            **{name: json_safe(getattr(self, name)) for name in _FIGURES},
            "conf_int": json_safe(self.conf_int(alpha)),
            "alpha": float(alpha),
            "lags": self._sandwich.lags
            if self._sandwich and self.cov_type in ("HAC", "DK")
            else None,
            **Penalty.of(self._solution)._asdict(),
            "collinear": [self._schema.term_names[j] for j in self._solution.collinear],
            "time_unit": self._schema.time_unit if time_notes(self._schema) else None,
            **(as_figures(self._solution, self._stages) if self._stages else {}),
        }

    def _repr_html_(self) -> str | None:
        """A notebook shows the summary, unless that would be very long."""
        rows = len(select(self._estimate, None, None).shown) * self._schema.y.width
        return self.summary()._repr_html_() if rows <= 100 and len(self.names) <= 1000 else None

    def __repr__(self) -> str:
        label = "R²" if self.centered else "uncentred R²"
        targets = zip(self._estimate.equations(), np.atleast_1d(self.rsquared), strict=True)
        lines = [f"{equation}  ({label} = {rsquared:.6g})" for equation, rsquared in targets]
        return as_repr(f"Fit of {self._counts()}", lines)

    def _counts(self) -> str:
        counts = f"{self.nobs:,.15g} row{'s' * (self.nobs != 1)}"
        if self.n_dropped:
            counts += f", {self.n_dropped:,} dropped"
        if self._sandwich is not None:
            counts += f", {self.cov_type} covariance"
        if self._solution.penalised:
            counts += f", {Penalty.of(self._solution)}"
        return counts


def summary_of(fit: Fit, tests: Diagnostics | str, alpha: float = 0.05) -> Report:
    """`tests` may be a note that stands in for them."""
    return fit._summary(fit._describe(tests), alpha)


def moments_of(fit: Fit) -> _core.Moments:
    return fit._solution.moments


# Whether these terms of the moments are dummies, and so are collinear by design.
OneHot = Callable[[_core.Moments, list[int]], bool]


def solve(
    moments: _core.Moments,
    schema: Schema,
    intercept: bool,
    penalty: Penalty,
    frequency: bool,
    nobs: float | None = None,
    threads: int = 1,
    second_pass: Callable[[list[Regression]], list[SandwichCovariance]] | None = None,
    absorbed: int = 0,
    start: Floats | None = None,
    one_hot: OneHot | None = None,
) -> Fit:
    """The fit of moments that were summed from data of this schema.

    `nobs` replaces their count of rows. `absorbed` counts the parameters of fixed effects.
    `start` is a lasso's guess of the parameters. `one_hot` can excuse collinear terms.
    """
    ridge, lasso, positive, standardize = penalty
    stages, recast = None, None
    try:
        if schema.stages:
            if penalty.applies:
                raise ValueError("lasso, positive or ridge does not go with instruments")
            _core.Solution(moments, intercept, 0, frequency, None)  # It checks the moments.
            stages = Stages(schema, moments, intercept, threads)
            stages.check_identified()
            (moments, recast), schema = stages.algebra.second_stage(), schema.without_instruments()
        solution = _core.Solution(
            *(moments, intercept, ridge, frequency, schema.basis, nobs, threads, absorbed),
            *(lasso, positive, standardize, start),
        )
    except _core.BadValue as fault:
        raise schema.explain(fault) from None
    warn_of_doubts(solution, schema, one_hot)
    sandwich = None
    if second_pass and stages:
        sandwich, of_tests = second_pass([Regression(solution, recast), stages.tested(solution)])
        stages = replace(stages, sandwich=of_tests)
    elif second_pass:
        (sandwich,) = second_pass([Regression(solution)])
    if sandwich and sandwich.clipped:
        warn(f"{CLIPPED}. Its errors may be unreliable: try fewer ways", RuntimeWarning)
    return Fit(solution, schema, sandwich, stages)


def warn_of_doubts(solution: _core.Solution, schema: Schema, one_hot: OneHot | None = None) -> None:
    if schema.y.width > 1 and solution.moments.uneven:
        warn(
            "some targets lost rows to the gaps of others, because one joint model needs every "
            "target in a row. To fit each on all of its own rows, call gm.fit_groups without by=",
            UserWarning,
        )
    if absorbed := absorbed_terms(solution):
        lost = listing(schema.term_names[j] for j in absorbed)
        warn(f"the effects absorb {lost}, which thus have no coefficients", RankWarning)
    if not solution.doubtful:
        return
    collinear = sorted(set(solution.collinear).difference(absorbed))
    if collinear and not (one_hot and one_hot(solution.moments, collinear)):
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
