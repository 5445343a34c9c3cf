"""F and t tests of restrictions on an estimate, and what they return."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian._base.caching import cached_property
from gramian._base.options import check_alpha
from gramian._base.types import Floats, PerTarget
from gramian._inference.estimate import Estimate
from gramian._inference.restrictions import independent_rows
from gramian._inference.wald import COLLINEAR, Factored, Untestable

_NO_DEGREES = "the fit has no degrees of freedom for a p-value"
_MANY_PARAMETERS = 200  # From so many on, a fit without them is quicker than their QR.


@dataclass(frozen=True, eq=False, repr=False)
class FTest:
    """A joint test of restrictions. With several targets, each has a statistic."""

    fvalue: PerTarget
    pvalue: PerTarget
    df_num: int  # The rank of the restrictions.
    df_denom: float
    reason: str | None  # Why a figure is NaN.

    def __repr__(self) -> str:
        figures = f"{_text(self.fvalue, 6)}, p = {_text(self.pvalue, 3)}"
        return f"F({self.df_num}, {self.df_denom:.15g}) = {figures}{_because(self.reason)}"


@dataclass(frozen=True, eq=False, repr=False)
class TTest:
    """A test of each restriction by itself. Several targets or restrictions add an axis each."""

    effect: PerTarget  # The combination of the parameters: R params, for `R params = q`.
    sd: PerTarget
    tvalue: PerTarget
    pvalue: PerTarget
    df_denom: float
    reason: str | None  # Why a figure is NaN.

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lower and upper limit, along a last axis, of each effect's 1 - alpha interval."""
        reach = critical_value(self.df_denom, alpha) * np.asarray(self.sd)
        return np.stack([self.effect - reach, self.effect + reach], axis=-1)

    def __repr__(self) -> str:
        return (
            f"effect {_text(self.effect, 6)}, sd {_text(self.sd, 4)}, t({self.df_denom:.15g}) = "
            f"{_text(self.tvalue, 4)}, p = {_text(self.pvalue, 3)}{_because(self.reason)}"
        )


def critical_value(degrees: float, alpha: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, check_alpha(alpha) / 2))


class Tester:
    """Tests of one estimate, which share the work of factoring its covariance."""

    def __init__(self, estimate: Estimate) -> None:
        covariance = estimate.covariance
        assert covariance is not None
        self._estimate, self._degrees = estimate, covariance.degrees

    @cached_property
    def _factored(self) -> Factored:
        covariance = self._estimate.covariance
        assert covariance is not None
        own: Callable[[], Factored] | None = getattr(covariance, "factored", None)
        return own() if own else Factored.of_matrices(covariance.matrices())

    def f_test(self, matrix: Floats, values: Floats) -> FTest:
        kept = independent_rows(matrix, values)
        if not kept:
            return self._untested(0, "the restrictions hold for any parameters")
        if not self._factored.estimable(matrix).all():
            return self._untested(len(kept), COLLINEAR)
        used = np.flatnonzero(matrix.any(axis=0))
        rows, effects = self._combined(used, matrix[kept][:, used])
        return self._joint(rows, effects - values[kept], 0)

    def term_test(self, tested: Sequence[int], containing: Sequence[int]) -> FTest:
        """Type II: what a term's parameters add to the statistic of the terms that contain it.

        Where columns are collinear, as with empty cells, it tests what can be estimated.
        """
        nested = getattr(self._estimate.covariance, "nested", None)
        is_large = len(tested) + len(containing) >= _MANY_PARAMETERS
        if nested and is_large and self._degrees > 0 and (found := nested(tested, containing)):
            wald, count = found
            return self._f(wald / count, count) if count > 0 else self._untested(0, COLLINEAR)
        matrix, given = self._factored.estimable_part(containing, tested)
        rows, effects = self._combined([*containing, *tested], matrix)
        if len(rows) == given:
            return self._untested(0, COLLINEAR)
        return self._joint(rows, effects, given)

    def t_test(self, matrix: Floats, values: Floats) -> TTest:
        from scipy.special import stdtr

        effects, errors = np.full((2, len(self._estimate.params), len(matrix)), np.nan)
        estimable = self._factored.estimable(matrix)
        reason = None if estimable.all() else COLLINEAR
        for target in range(len(effects)):
            middles = self._factored.middles(target)
            for k in np.flatnonzero(estimable):
                used = np.flatnonzero(matrix[k])
                rows, effect = self._combined(used, matrix[k, used][None])
                effects[target, k] = effect[target, 0]
                try:
                    errors[target, k] = self._factored.error(rows[0], target, middles)
                except Untestable as fault:
                    reason = fault.args[0]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            tvalues = (effects - values) / errors
        pvalues = 2 * stdtr(self._degrees, -np.abs(tvalues))
        columns = [x[:, 0] if len(matrix) == 1 else x for x in (effects, errors, tvalues, pvalues)]
        effect, sd, tvalue, pvalue = map(self._by_target, columns)
        return TTest(effect, sd, tvalue, pvalue, self._degrees, reason or self._reason(tvalues))

    def _combined(self, columns: Any, matrix: Floats | None) -> tuple[Floats, Floats]:
        """The root's rows and each target's values, for combinations of these parameters."""
        root, params = self._factored.root[columns], self._estimate.params[:, columns]
        return (root, params) if matrix is None else (matrix @ root, params @ matrix.T)

    def _joint(self, rows: Floats, gaps: Floats, given: int) -> FTest:
        count, reason = len(rows) - given, None
        values = np.full(len(gaps), np.nan)
        for target, own in enumerate(gaps):
            try:
                values[target] = self._factored.wald(rows, own, target, given) / count
            except Untestable as fault:
                reason = fault.args[0]
        return self._f(values, count, reason)

    def _f(self, values: Floats, count: int, reason: str | None = None) -> FTest:
        from scipy.special import fdtrc

        fvalue, pvalue = map(self._by_target, (values, fdtrc(count, self._degrees, values)))
        return FTest(fvalue, pvalue, count, self._degrees, reason or self._reason(values))

    def _untested(self, count: int, reason: str) -> FTest:
        values = self._by_target(np.full(len(self._estimate.params), np.nan))
        return FTest(values, values, count, self._degrees, reason)

    def _reason(self, statistics: Floats) -> str | None:
        if np.isnan(statistics).any():
            return "the restriction holds exactly, and has no error to be measured by"
        return _NO_DEGREES if math.isnan(self._degrees) else None

    def _by_target(self, values: Floats) -> PerTarget:
        values = self._estimate.by_target(values)
        return values if values.ndim else float(values)


def _text(values: Any, digits: int) -> str:
    return np.array2string(np.asarray(values), formatter={"all": f"{{:.{digits}g}}".format})


def _because(reason: str | None) -> str:
    return "" if reason is None else f": {reason}"
