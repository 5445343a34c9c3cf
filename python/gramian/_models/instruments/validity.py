"""Tests of the instruments: their strength, their agreement, and the need for them."""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core.inference import Whitening
from gramian._models.instruments.stages import Stages, solved_like
from gramian._models.result import ratio


class InstrumentTest(NamedTuple):
    """An F test, or without `df_denom` a chi-squared one. NaN if the data cannot give it."""

    name: str
    statistic: Any  # A number, or one for each target.
    pvalue: Any
    df_num: int
    df_denom: float | None = None


class Validity:
    """It works in the whitened coordinates of the first stage, apart from the exogenous terms."""

    def __init__(self, second: _core.Solution, stages: Stages) -> None:
        self._second, self._stages = second, stages
        self._tests, self._algebra = stages.tests, stages.algebra
        self._solution = solved_like(second, self._tests["regression"][0])
        self._endogenous = len(stages.places[1])
        # Dividing by each instrument's own size leaves a redundant one next to nothing.
        moments = stages.moments
        sizes = np.sqrt(moments.squares())
        if not stages.intercept:
            sizes = np.hypot(sizes, moments.mean() * math.sqrt(moments.weight))
        scaled = np.nan_to_num(ratio(self._tests["instruments"], sizes[stages.places[2], None]))
        self._excluded = np.linalg.svd(scaled, full_matrices=False)[2]
        self._excluded = self._excluded[: self._algebra.instrument_rank]

    def strength(self) -> InstrumentTest:
        """For each endogenous term. Of several, Sanderson and Windmeijer's conditional F."""
        count, sandwich = self._endogenous, self._stages.sandwich
        degrees = self._algebra.instrument_rank - max(self._algebra.endogenous_rank - 1, 0)
        first = count if count > 1 else 0
        walds = [self._wald(self._excluded, k) for k in range(first, first + count)]
        values = ratio(walds, degrees or math.nan)
        values[[j in self._second.collinear for j in self._stages.places[1]]] = math.nan
        groups = sandwich and sandwich.groups
        name = "Conditional first-stage F" if count > 1 else "First-stage F"
        return _f_test(name, values, degrees, groups - 1 if groups else self._solution.df_resid)

    def wu_hausman(self) -> InstrumentTest:
        """The classical F of the first stage's residuals, as further terms of least squares."""
        tests, degrees = self._tests, self._tests["controls"]
        left = self._second.df_resid - degrees
        explained = np.maximum(tests["without_controls"] - tests["with_controls"], 0)
        values = ratio(explained * left, tests["with_controls"] * degrees)
        values[:] = values if degrees > 0 and left > 0 else math.nan
        return _f_test("Wu-Hausman F", values, degrees, left)

    def overidentification(self) -> InstrumentTest:
        """Hansen's J of two-step GMM is the score test of what the fitted terms leave out."""
        from scipy.special import chdtrc

        second, sandwich, rank = self._second, self._stages.sandwich, self._algebra.endogenous_rank
        degrees, ssr = self._algebra.instrument_rank - rank, second.ssr(False)
        values = np.full(len(ssr), math.nan)
        targets = self._tests["targets"]
        first = len(targets) - len(ssr)
        if degrees > 0 and sandwich is None:
            explained = np.square(targets[first:]).sum(axis=1)
            values = (second.nobs - second.absorbed) * ratio(explained, ssr)
        elif degrees > 0 and sandwich:
            sizes = np.sqrt(self._stages.moments.squares()[self._stages.places[1], None])
            fitted = targets[: self._endogenous] @ self._excluded.T / np.where(sizes > 0, sizes, 1)
            spare = np.linalg.svd(fitted)[2][rank:] @ self._excluded
            values[:] = [self._wald(spare, k) for k in range(first, len(targets))]
            values *= sandwich.correction
        values[ssr == 0] = math.nan
        name = "Hansen J" if sandwich else "Sargan"
        return InstrumentTest(name, values, chdtrc(degrees, values), degrees)

    def _wald(self, directions: Floats, target: int) -> float:
        """Of a target's fitted values along these orthonormal rows."""
        fitted, sandwich = directions @ self._tests["targets"][target], self._stages.sandwich
        if sandwich is None or self._solution.ssr(False)[target] == 0:
            return float(ratio(fitted @ fitted, self._solution.scale(False)[target]))
        middle = directions @ sandwich.arrays["middles"][target]["shared"] @ directions.T
        blind = sandwich.arrays["blind"]["shared"]
        if not len(directions) or not np.isfinite(middle).all():
            return math.nan
        if len(blind) and np.trace(directions @ blind @ directions.T) > 1e-7:
            return math.nan
        values, vectors = np.linalg.eigh(middle)
        too_few = (sandwich.groups or math.inf) <= len(self._excluded)
        if too_few or values[0] <= 1e-12 * values[-1]:
            return math.nan
        fitted /= Whitening(self._solution).sigma()[target]
        return float(np.sum(np.square(fitted @ vectors) / values))


def _f_test(name: str, values: Floats, df_num: int, df_denom: float) -> InstrumentTest:
    from scipy.special import fdtrc

    return InstrumentTest(name, values, fdtrc(df_num, df_denom, values), df_num, df_denom)


def for_targets(test: InstrumentTest, flat: bool) -> InstrumentTest:
    if not flat:
        return test
    return test._replace(statistic=float(test.statistic[0]), pvalue=float(test.pvalue[0]))
