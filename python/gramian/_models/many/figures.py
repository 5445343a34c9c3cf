"""What the core takes and returns for many fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import ConditionWarning, require, warn
from gramian._base.options import check_flag, check_integer, check_ridge, is_frequency
from gramian._base.types import Floats
from gramian._core import many
from gramian._data import Sample
from gramian._storage.state import State, fields_of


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
    # What the rounded `params` miss of each fit's predictions. None unless offsets are large.
    remainders: Floats | None

    @staticmethod
    def of(arrays: "many._Arrays", unit: str, window: int = 0) -> "Figures":
        params, bse, rsquared, nobs, ok, baselines, remainders, ill_conditioned = arrays
        if ill_conditioned:
            warn(
                f"in {ill_conditioned:,} of {ok.size:,} {unit}s the centred, scaled columns have a "
                "condition number above 1e9: they are nearly collinear, and the coefficients may "
                "have lost digits",
                ConditionWarning,
            )
        statistics = None if bse is None or rsquared is None else (bse, rsquared)
        counts = window if nobs is None else nobs
        return Figures(params, statistics, counts, ok, baselines, remainders)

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
        remainders = None if self.remainders is None else self.remainders[:, [k]]
        return Figures(self.params[:, [k]], statistics, nobs, ok, None, remainders)

    def take(self, fits: NDArray[np.intp]) -> "Figures":
        statistics = self.statistics and (self.statistics[0][fits], self.statistics[1][fits])
        baselines = None if self.baselines is None else self.baselines[fits]
        remainders = None if self.remainders is None else self.remainders[fits]
        nobs = self.counts()[fits]
        return Figures(self.params[fits], statistics, nobs, self.ok[fits], baselines, remainders)

    def state(self) -> State:
        return fields_of(self)

    @staticmethod
    def restore(state: State) -> "Figures":
        statistics = state["statistics"] and tuple(state["statistics"])
        optional = state.get("baselines"), state.get("remainders")
        return Figures(state["params"], statistics, state["nobs"], state["ok"], *optional)

    def reach(self, target: int, columns: list[int], alpha: float) -> Floats | None:
        """Half the width of some parameters' 1 - alpha intervals, if there are `bse`."""
        from scipy.special import stdtrit

        if self.statistics is None:
            return None
        parameters = np.isfinite(self.params[:, target]).sum(axis=1)
        degrees = self.by_target(self.counts())[:, target] - parameters
        distinct, which = np.unique(degrees, return_inverse=True)
        critical = -stdtrit(distinct, alpha / 2)[which]
        reach: Floats = critical[:, None] * self.statistics[0][:, target, columns]
        return reach

    def to_frame(self, terms: Sequence[str], targets: Sequence[str] | None) -> Any:
        """`targets` is None if they get no level of the columns."""
        pd = require("pandas", "tables")
        blocks, names = [self.params], list(terms)
        if self.statistics is not None:
            blocks += [self.statistics[0], self.statistics[1][..., None]]
            names += [*(f"bse_{name}" for name in terms), "rsquared"]
        floats = np.concatenate(blocks, axis=2).reshape(len(self.ok), -1)
        arrays = floats, self.by_target(self.counts()), self.by_target(self.ok)
        parts = [pd.DataFrame(array, copy=array is not floats) for array in arrays]
        frame = pd.concat(parts, axis=1, ignore_index=True)
        names += ["nobs", "ok"]
        if targets is None:
            frame.columns = names
        else:
            places = np.split(frame.columns.to_numpy(), [-2 * len(targets), -len(targets)])
            frame = frame[np.hstack([part.reshape(len(targets), -1) for part in places]).ravel()]
            frame.columns = pd.MultiIndex.from_product([targets, names])
        return frame
