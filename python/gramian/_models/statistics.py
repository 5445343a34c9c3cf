"""The figures of a least-squares fit that follow from its moments alone.

Definitions are those of statsmodels. A figure that is undefined is NaN.
"""

import math
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import warn
from gramian._base.types import Floats, PerTarget
from gramian._data import Schema
from gramian._inference.covariance import CovType, SandwichCovariance
from gramian._inference.estimate import Estimate
from gramian._inference.least_squares_covariance import LeastSquaresCovariance
from gramian._models.instruments.stages import Stages, solved_like
from gramian._models.result import Result, ratio


class Statistics(Result):
    __slots__ = ("_least_squares", "_sandwich", "_schema", "_solution", "_stages")

    def __init__(
        self,
        solution: _core.Solution,
        schema: Schema,
        sandwich: SandwichCovariance | None = None,
        stages: Stages | None = None,
    ) -> None:
        self._stages = stages  # With instruments, the solution's moments are not the data's.
        self._solution, self._schema, self._sandwich = solution, schema, sandwich
        self._least_squares = LeastSquaresCovariance(solution, schema, sandwich)
        self._estimate = Estimate.solved(solution, schema, self._least_squares)

    def _per_target(self, values: Any) -> PerTarget:
        return float(values) if self._schema.y.flat else values

    # Counts

    @property
    def nobs(self) -> float:
        """The rows of positive weight, or the sum of the weights if they are frequencies."""
        return _count(self._solution.nobs)

    @property
    def n_dropped(self) -> int:
        """The rows left out for a missing value."""
        return self._solution.moments.dropped

    @property
    def rank(self) -> int:
        """The number of independent columns, the intercept's included."""
        return self._unpenalised().rank

    @property
    def df_model(self) -> float:
        """`rank`, less one if the model holds a constant."""
        solution = self._solution
        return math.nan if solution.penalised else solution.rank - solution.centred

    @property
    def df_resid(self) -> float:
        """`nobs - rank`."""
        return _count(self._solution.df_resid)

    # Quality

    @property
    def ssr(self) -> PerTarget:
        """The weighted sum of squared residuals."""
        return self._solution.ssr(self._schema.y.flat)

    @property
    def centered_tss(self) -> PerTarget:
        """The weighted sum of squares of y about its mean."""
        return self._of_data().centered_tss(self._schema.y.flat)

    @property
    def centered(self) -> bool:
        """Whether the model holds a constant, so that R² and F measure y about its mean."""
        return self._solution.centred

    @property
    def rsquared(self) -> PerTarget:
        """The explained fraction of y's sum of squares, which is about 0 unless `centered`."""
        if self._stages:
            total = self._of_data().tss(self._schema.y.flat)
            return self._per_target(1 - ratio(self.ssr, np.where(total > 0, total, np.nan)))
        return self._solution.rsquared(self._schema.y.flat)

    @property
    def rsquared_adj(self) -> PerTarget:
        """R², adjusted for the degrees of freedom."""
        total = self._of_data().tss(self._schema.y.flat)
        return self._per_target(1 - ratio(self.scale * (self.nobs - self.centered), total))

    @property
    def scale(self) -> PerTarget:
        """The unbiased residual variance, `ssr / df_resid`."""
        return self._solution.scale(self._schema.y.flat)

    @property
    def sigma_mle(self) -> PerTarget:
        """The maximum-likelihood standard deviation of the noise, at weight 1."""
        nobs = math.nan if self._solution.penalised or self._stages else self.nobs
        return self._per_target(np.sqrt(self.ssr / nobs))

    @property
    def llf(self) -> PerTarget:
        """The Gaussian log-likelihood at its maximum: infinite for a perfect fit."""
        solution = self._solution
        precision = 0 if solution.frequency else solution.moments.log_weight / 2
        with np.errstate(divide="ignore"):
            entropy = np.log(self.sigma_mle) + (math.log(2 * math.pi) + 1) / 2
        return self._per_target(precision - self.nobs * entropy)

    @property
    def aic(self) -> PerTarget:
        """Akaike's information criterion."""
        return 2 * self._solution.rank - 2 * self.llf

    @property
    def bic(self) -> PerTarget:
        """The Bayesian information criterion."""
        return math.log(self.nobs) * self._solution.rank - 2 * self.llf

    @property
    def condition_number(self) -> float:
        """Of the weighted design as given, with its constant: neither centred nor scaled."""
        solution, moments = self._unpenalised(), self._plain_moments()
        if solution.collinear or solution.rank == 0:
            return math.inf
        first, end = int(not solution.intercept), 1 + moments.terms
        mean = np.append(1.0, moments.mean())[:end] * math.sqrt(moments.weight)
        gram = np.outer(mean, mean)
        gram[1:, 1:] += moments.cross(moments.terms)
        # The least singular value is found as the largest of the inverse, which keeps its digits.
        largest = math.sqrt(_largest_singular_value(gram[first:, first:]))
        return largest * _largest_singular_value(solution.covariance_root())

    # Inference

    @property
    def cov_type(self) -> CovType:
        """The `cov` that the standard errors, tests and intervals come from."""
        return "classical" if self._sandwich is None else self._sandwich.kind

    @property
    def n_clusters(self) -> int | None:
        """With `cov="cluster"` or `"CR3"`, the clusters that have a row that counts."""
        return None if self._sandwich is None else self._sandwich.clusters

    @property
    def fvalue(self) -> PerTarget:
        """The F statistic against a model of the constant alone, or of nothing.

        With a robust `cov` it is the Wald statistic over `df_model`.
        """
        explained = self._solution.ess(self._schema.y.flat)
        value = ratio(explained, self.scale * (self.df_model or math.nan))
        if self._sandwich is not None:
            wald = self._estimate.by_target(self._least_squares.wald())
            value = np.where((self.ssr > 0) | self._sandwich.is_blind, wald, value)
        return self._per_target(value)

    @property
    def f_pvalue(self) -> PerTarget:
        """The p-value of `fvalue`. Clusters leave its denominator `n_clusters - 1` degrees."""
        from scipy.special import fdtrc

        return self._per_target(fdtrc(self.df_model, self._covariance.degrees, self.fvalue))

    # From the moments

    @property
    def mean(self) -> Floats:
        """The weighted means of the columns of [X, y]."""
        return self._plain_moments().mean()

    @property
    def std(self) -> Floats:
        """Their sample standard deviations, with `nobs - 1` degrees of freedom."""
        moments = self._plain_moments()
        correction = self.nobs / (self.nobs - 1) if self.nobs > 1 else math.nan
        return np.sqrt(moments.squares() / moments.weight * correction)

    @property
    def corr(self) -> Floats:
        """Their correlation matrix. Past 50 targets, those between two targets are NaN."""
        moments = self._plain_moments()
        if not moments.paired:
            warn(
                f"a fit of more than {_core.MOST_PAIRED} targets does not correlate them with "
                "each other: those entries of corr are NaN. np.corrcoef(y.T) gives them",
                RuntimeWarning,
            )
        cross = moments.cross()
        norms = np.sqrt(np.diag(cross))
        corr = np.clip(ratio(cross, np.outer(norms, norms)), -1, 1)
        np.fill_diagonal(corr, ratio(norms, norms))
        return corr

    def _plain_moments(self) -> _core.Moments:
        moments, basis = self._of_data().moments, self._solution.basis
        return moments if basis is None else moments.in_plain_powers(basis)

    def _of_data(self) -> _core.Solution:
        """A solution that has the moments of the actual terms and targets."""
        return solved_like(self._solution, self._stages.actual) if self._stages else self._solution

    def _unpenalised(self) -> _core.Solution:
        s = self._of_data()
        return _core.Solution(s.moments, s.intercept, 0, s.frequency, s.basis) if s.penalised else s


def _largest_singular_value(matrix: Floats) -> float:
    """Past a small size LAPACK would start threads, and then hold off Ctrl-C: Lanczos does not."""
    if min(matrix.shape) <= 64:
        return float(np.linalg.norm(matrix, 2))
    from scipy.sparse.linalg import LinearOperator, eigsh

    scale, size = float(np.abs(matrix).max()), matrix.shape[1]

    def times_gram(vector: Floats) -> Any:
        return np.einsum("ij,i->j", matrix, np.einsum("ij,j->i", matrix, vector) / scale) / scale

    start = np.random.default_rng(0).standard_normal((size,))
    gram: Any = LinearOperator((size, size), times_gram, dtype=float)
    return scale * math.sqrt(eigsh(gram, 1, v0=start, tol=1e-10, return_eigenvectors=False)[0])


def _count(value: float) -> float:
    return int(value) if value.is_integer() else value
