"""The figures of a robust fit, which its summary and its plot show."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.types import Floats
from gramian._core.inference import times_transpose
from gramian._data import Schema
from gramian._inference.significance import Inference

Method: TypeAlias = Literal["mm", "huber", "bisquare", "ransac", "lts", "lmeds"]
# The methods whose result is least squares on the rows that they select.
SELECTING = ("ransac", "lts", "lmeds")
# With fewer rows for each parameter, t-tests reject a true null far more often than they state.
LEAST_ROWS_TO_TEST = 4


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the core reports beside the last weighted solution: see robust::Result."""

    method: Method
    weights: Floats
    inliers: NDArray[np.bool_]
    outliers: NDArray[np.bool_]
    raw_params: Floats
    objective: float
    scale: float
    threshold: float
    rows: int
    h: int
    steps: int
    converged: bool
    covariance_root: Floats
    deviation: Floats
    df_resid: float


class RobustFigures(Inference):
    __slots__ = ("_outcome", "_schema", "_solution")

    def __init__(self, solution: _core.Solution, schema: Schema, outcome: Outcome) -> None:
        self._solution, self._schema, self._outcome = solution, schema, outcome

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients; a row for each target."""
        return self._by_target(self._solution.params(False))

    @property
    def _has_intercept(self) -> bool:
        return self._solution.intercept

    @property
    def _predictor(self) -> _core.Predictor:
        return self._solution.predictor

    def _by_target(self, values: Floats) -> Floats:
        return values[0] if self._schema.y.flat else values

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
        return self._by_target(self._outcome.raw_params.copy())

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

    @property
    def _t_degrees(self) -> float:
        enough = self.nobs >= LEAST_ROWS_TO_TEST * self._solution.rank
        return self.df_resid if enough else np.nan

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        norms = np.hypot.reduce(self._outcome.covariance_root, axis=1, initial=0)
        return self._by_target(np.outer(self._outcome.deviation, norms))

    def cov_params(self) -> Floats:
        """The covariance matrix of `params`; one for each target."""
        roots = np.multiply.outer(self._outcome.deviation, self._outcome.covariance_root)
        return self._by_target(np.array([times_transpose(root, root, 0) for root in roots]))
