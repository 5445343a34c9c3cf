"""The keywords of `fit` that do not concern reading the data, checked."""

from dataclasses import dataclass
from typing import Any

from gramian._base.options import check_flag, check_threads, is_frequency
from gramian._base.penalty import Penalty
from gramian._inference.covariance import Cov, CovType, check_cov


@dataclass(frozen=True, slots=True)
class FitOptions:
    intercept: bool
    penalty: Penalty
    frequency: bool
    threads: int
    cov: Cov | None  # None for the classical one.

    @staticmethod
    def check(
        intercept: bool,
        penalty: Penalty,
        weight_kind: str,
        threads: int | None,
        cov: CovType | None,
        cluster: Any,
        lags: int | None,
        panel: Any = None,
        time: Any = None,
    ) -> "FitOptions":
        return FitOptions(
            check_flag("intercept", intercept),
            penalty,
            is_frequency(weight_kind),
            check_threads(threads),
            check_cov(cov, cluster, lags, penalty.applies, panel, time),
        )
