"""What every model with standard errors can do, however it was fitted."""

from functools import partial
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.named import NamedArray
from gramian._base.types import Floats
from gramian._display.anova import anova_table
from gramian._display.coefficient_plot import plot_coefficients
from gramian._display.report import Report
from gramian._display.selection import Patterns, select
from gramian._display.summary import Description, as_frame, summarise
from gramian._formulas.term_columns import terms_of
from gramian._inference.estimate import Covariance, Estimate
from gramian._inference.hypotheses import FTest, Tester, TTest, critical_value
from gramian._inference.linear_model import LinearModel
from gramian._inference.restrictions import read_restrictions
from gramian._models.compact import CompactFit
from gramian._models.paper_tables import PlugIn, TableColumn


class Result(LinearModel, PlugIn):
    __slots__ = ("_estimate",)

    _estimate: Estimate
    _solution: _core.Solution  # That of the last least-squares step.

    @property
    def _covariance(self) -> Covariance:
        assert self._estimate.covariance is not None
        return self._estimate.covariance

    @property
    def df_resid(self) -> float:
        raise NotImplementedError

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        estimate = self._estimate
        return estimate.named(estimate.by_target(self._covariance.errors()).copy())

    def cov_params(self) -> Floats:
        """The covariance matrix of `params`; one for each target."""
        estimate = self._estimate
        names = partial(estimate.schema.parameter_names, estimate.intercept)
        return estimate.named(estimate.by_target(self._covariance.matrices()), names)

    @property
    def tvalues(self) -> Floats:
        """`params / bse`."""
        return self._estimate.named(ratio(self.params, self.bse))

    @property
    def pvalues(self) -> Floats:
        """Two-sided, from Student's t."""
        from scipy.special import stdtr

        return self._estimate.named(
            np.asarray(2 * stdtr(self._covariance.degrees, -np.abs(self.tvalues)))
        )

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lower and upper limit, along a last axis, of each parameter's 1 - alpha interval."""
        reach = self._critical_value(alpha) * self.bse
        return self._estimate.named(np.stack([self.params - reach, self.params + reach], axis=-1))

    def to_frame(self, alpha: float = 0.05) -> Any:
        """The summary's table of terms, as a pandas DataFrame."""
        return as_frame(self._estimate, self._terms(alpha))

    def f_test(self, restrictions: Any) -> FTest:
        """Test linear restrictions together, under the fit's covariance.

        Args:
            restrictions: Text such as "a = 0, b = 2 * c", in which a category stands for all its
                parameters; or a matrix R, for `R params = 0`; or a pair (R, q), for `R params = q`.
        """
        matrix, values = self._restrictions(restrictions)
        return Tester(self._estimate).f_test(matrix, values)

    def t_test(self, restrictions: Any) -> TTest:
        """Estimate and test each restriction by itself. They are given as to `f_test`."""
        matrix, values = self._restrictions(restrictions)
        return Tester(self._estimate).t_test(matrix, values)

    def anova(self) -> Any:
        """A type II test of each term under the fit's covariance, as a pandas DataFrame.

        A category is one term. Each term is tested after all those that do not contain it.
        """
        return anova_table(self._estimate, getattr(self, "ssr", np.nan), self.df_resid)

    @property
    def vif(self) -> Floats:
        """For each of `coef`, 1 / (1 - R²) of its column on the others and a constant.

        It is infinite for a collinear column, and NaN for a constant one.
        """
        solution = self._solution
        moments, basis = solution.moments, solution.basis
        if solution.penalised or not solution.intercept:
            solution = _core.Solution(moments, True, 0, solution.frequency, basis)
        squares = (moments.in_plain_powers(basis) if basis else moments).squares()[: moments.terms]
        values = (np.hypot.reduce(solution.covariance_root()[1:], axis=1) * np.sqrt(squares)) ** 2
        values[solution.collinear] = np.inf
        values[squares == 0] = np.nan
        schema = self._estimate.schema
        return NamedArray.of(values, [lambda: schema.term_names], 0)

    def plot_coefficients(
        self,
        *,
        keep: Patterns = None,
        drop: Patterns = None,
        alpha: float = 0.05,
        target: int | str = 0,
        ax: Any = None,
    ) -> Any:
        """Draw the estimates with their 1 - alpha intervals, and return the matplotlib axes.

        The intercept and categories of many levels are left out, unless `keep` names them.
        """
        return plot_coefficients(self._estimate, self._terms(alpha), alpha, keep, drop, target, ax)

    def compact(self) -> CompactFit:
        """What `predict` needs, and no more: its size follows the columns, not their square."""
        return CompactFit(self._estimate)

    def to_list(self) -> list[TableColumn]:
        """The fit as columns of a `maketables.ETable`, which calls this: one for each target."""
        return [TableColumn(self, target) for target in range(len(self._estimate.params))]

    def _fit_and_target(self) -> tuple[Any, int]:
        return self, 0

    def _restrictions(self, given: Any) -> tuple[Floats, Floats]:
        terms = terms_of(self._estimate.schema, self._estimate.intercept)
        return read_restrictions(given, self.names, {term.name: term.columns for term in terms})

    def _critical_value(self, alpha: float) -> float:
        return critical_value(self._covariance.degrees, alpha)

    def _summary(
        self, description: Description, alpha: float, keep: Patterns = None, drop: Patterns = None
    ) -> Report:
        chosen = select(self._estimate, keep, drop)
        return summarise(self._estimate, description, self._terms(alpha), alpha, chosen)

    def _terms(self, alpha: float) -> Floats:
        """Targets by terms by the six columns of the summary's table."""
        columns = np.stack([self.params, self.bse, self.tvalues, self.pvalues], axis=-1)
        table = np.concatenate([columns, self.conf_int(alpha)], axis=-1)
        return table.reshape(*self._estimate.params.shape, 6)


def ratio(numerator: Any, denominator: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(numerator, denominator))
