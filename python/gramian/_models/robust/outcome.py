"""What a robust method reports beside its last weighted solution."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.types import Floats
from gramian._core.inference import times_transpose
from gramian._inference.wald import Factored

Method: TypeAlias = Literal["mm", "huber", "bisquare", "ransac", "lts", "lmeds"]
# The methods whose result is least squares on the rows that they select.
SELECTING = ("ransac", "lts", "lmeds")
# With fewer rows for each parameter, t-tests reject a true null far more often than they state.
LEAST_ROWS_TO_TEST = 4


@dataclass(frozen=True, slots=True)
class Outcome:
    """The fields of Result in robust/fit.hpp."""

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


@dataclass(frozen=True, slots=True, eq=False)
class RootCovariance:
    """Target y has the covariance (d R)(d R)', where R is `root` and d is `deviation[y]`."""

    root: Floats
    deviation: Floats
    degrees: float

    def errors(self) -> Floats:
        return np.outer(self.deviation, np.hypot.reduce(self.root, axis=1, initial=0))

    def factored(self) -> Factored:
        return Factored(self.root, self.deviation)

    def matrices(self) -> Floats:
        roots = np.multiply.outer(self.deviation, self.root)
        return np.array([times_transpose(root, root, 0) for root in roots])
