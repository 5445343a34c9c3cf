"""The keywords of `fit` that do not concern reading the data, checked."""

from dataclasses import dataclass
from typing import Any

from gramian._base.options import check_flag, check_ridge, check_threads, is_frequency
from gramian._inference.covariance import Cov, CovType, check_cov


@dataclass(frozen=True, slots=True)
class FitOptions:
    intercept: bool
    ridge: float
    frequency: bool
    threads: int
    cov: Cov | None  # None for the classical one.

    @staticmethod
    def check(
        intercept: bool,
        ridge: float,
        weight_kind: str,
        threads: int | None,
        cov: CovType | None,
        cluster: Any,
        lags: int | None,
        panel: Any = None,
        time: Any = None,
    ) -> "FitOptions":
        ridge = check_ridge(ridge)
        return FitOptions(
            check_flag("intercept", intercept),
            ridge,
            is_frequency(weight_kind),
            check_threads(threads),
            check_cov(cov, cluster, lags, ridge, panel, time),
        )
