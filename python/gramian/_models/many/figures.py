"""What the core takes and returns for many fits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import ConditionWarning, warn
from gramian._base.options import check_flag, check_integer, check_ridge, is_frequency
from gramian._base.types import Floats
from gramian._core import many
from gramian._data import Sample


class ManyOptions(NamedTuple):
    intercept: bool
    ridge: float
    frequency: bool
    stats: bool
    min_rows: int

    @staticmethod
    def check(
        intercept: bool, ridge: float, weight_kind: str, stats: bool, min_rows: int | None
    ) -> "ManyOptions":
        return ManyOptions(
            check_flag("intercept", intercept),
            check_ridge(ridge),
            is_frequency(weight_kind),
            check_flag("stats", stats),
            1 if min_rows is None else check_integer("min_rows", min_rows, 1),
        )


def categories_of(sample: Sample) -> "many._Categories":
    """Only the sample of a formula knows which of its columns are dummies."""
    found = sample.dummy_levels() if hasattr(sample, "dummy_levels") else []
    return [(np.asarray(codes, np.int32), levels, relative) for codes, levels, relative in found]


@dataclass(frozen=True, slots=True)
class Figures:
    """Each array has an axis for the fits, and then one for the targets.

    The targets of release 0.3.0 shared their rows, so its `nobs` and `ok` have only the first.
    """

    params: Floats
    statistics: tuple[Floats, Floats] | None  # bse and R².
    nobs: NDArray[Any] | int  # The window's length, if every row counts.
    ok: NDArray[np.bool_]
    # For each category, the level that stands in for a baseline that the fit lacks; else 0.
    baselines: NDArray[np.int32] | None

    @staticmethod
    def of(arrays: "many._Arrays", unit: str, window: int = 0) -> "Figures":
        params, bse, rsquared, nobs, ok, baselines, ill_conditioned = arrays
        if ill_conditioned:
            warn(
                f"in {ill_conditioned:,} of {ok.size:,} {unit}s the centred, scaled columns have a "
                "condition number above 1e9: they are nearly collinear, and the coefficients may "
                "have lost digits",
                ConditionWarning,
            )
        statistics = None if bse is None or rsquared is None else (bse, rsquared)
        return Figures(params, statistics, window if nobs is None else nobs, ok, baselines)

    def counts(self) -> NDArray[Any]:
        """`nobs` as an array."""
        if not isinstance(self.nobs, int):
            return self.nobs
        rows = np.minimum(np.arange(1, len(self.ok) + 1), self.nobs)
        return np.repeat(rows, self.ok[0].size).reshape(self.ok.shape)

    def by_target(self, values: NDArray[Any]) -> NDArray[Any]:
        """`ok` or the counts, with an axis for the targets in any case."""
        return np.broadcast_to(values.reshape(len(values), -1), self.params.shape[:2])

    def of_target(self, k: int) -> "Figures":
        statistics = self.statistics and (self.statistics[0][:, [k]], self.statistics[1][:, [k]])
        nobs, ok = (self.by_target(values)[:, [k]] for values in (self.counts(), self.ok))
        return Figures(self.params[:, [k]], statistics, nobs, ok, None)

    def take(self, fits: NDArray[np.intp]) -> "Figures":
        statistics = self.statistics and (self.statistics[0][fits], self.statistics[1][fits])
        baselines = None if self.baselines is None else self.baselines[fits]
        return Figures(self.params[fits], statistics, self.counts()[fits], self.ok[fits], baselines)
