"""The covariance of a least-squares solution, classical or a sandwich, and what follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gramian import _core
from gramian._base.caching import Cache
from gramian._base.types import Floats
from gramian._core.inference import Whitening, times_transpose
from gramian._core.sandwich import RowForms, covariance_matrices, wald_statistics, whole_middles
from gramian._data import Sample, Schema
from gramian._inference.covariance import SandwichCovariance
from gramian._inference.wald import Factored, Middles


class LeastSquaresCovariance:
    """It keeps what it computes: a wide model's whitening costs more than many rows do."""

    __slots__ = ("_cache", "sandwich", "schema", "solution")

    def __init__(
        self, solution: _core.Solution, schema: Schema, sandwich: SandwichCovariance | None
    ) -> None:
        self.solution, self.schema, self.sandwich = solution, schema, sandwich
        self._cache = Cache()

    @property
    def degrees(self) -> float:
        if self.sandwich and self.sandwich.groups:
            return self.sandwich.groups - 1
        return self.solution.df_resid

    def errors(self) -> Floats:
        if self.sandwich:
            return self.sandwich.bse
        return self._cache.made("errors", self.solution.bse, False)

    def matrices(self) -> Floats:
        if sandwich := self.sandwich:
            by_level = sandwich.omitted and self._checked(
                Whitening(self.solution, sandwich.omitted)
            )
            matrices = covariance_matrices(sandwich.arrays, by_level)
            return matrices[0][None] if len(matrices) == 1 else np.array(matrices)
        inverse = self._cache.made("inverse", self._inverse)
        with np.errstate(over="ignore"):
            return np.asarray(np.multiply.outer(self.solution.scale(False), inverse))

    def _inverse(self) -> Floats:
        root = self.solution.covariance_root()
        return times_transpose(root, root, 0)

    def factored(self) -> Factored:
        solution, whitening = self.solution, self.whitening(False)
        units = np.sqrt(solution.scale(False))
        if self.sandwich:
            units = np.where(np.isnan(units), np.nan, whitening.sigma())
        if solution.basis:  # The whitening is of other powers than the parameters'.
            return Factored(solution.covariance_root(), units, self._middles)
        centre = solution.moments.mean()[: solution.moments.terms]
        root = whitening.axes()
        root[:, 0] -= root[:, 1:] @ centre
        factored = Factored(root.T[int(not solution.intercept) :], units, self._middles)
        if self.sandwich and self.sandwich.clusters:
            factored = replace(factored, most_rank=self.sandwich.clusters - 1)
        if solution.collinear:
            return _with_dependences(factored, whitening.constraints(), solution)
        return factored

    def nested(self, tested: Sequence[int], given: Sequence[int]) -> tuple[Floats, int] | None:
        """Each target's Wald statistic of `Tester.term_test`, and its degrees, from smaller fits.

        None unless the covariance is the classical one, and the parameters are those of terms.
        """
        whole, first = self.solution, int(self.solution.intercept)
        if self.sandwich or whole.basis or whole.penalised or min([*tested, *given]) < first:
            return None

        def without(parameters: Sequence[int]) -> _core.Solution:
            kept = np.delete(np.arange(whole.moments.terms), np.subtract(parameters, first))
            moments = whole.moments.select(kept.tolist())
            return _core.Solution(moments, whole.intercept, 0, whole.frequency, None)

        larger, smaller = without(given) if given else whole, without([*tested, *given])
        gain = np.maximum(smaller.ssr(False) - larger.ssr(False), 0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return gain / whole.scale(False), larger.rank - smaller.rank

    def _middles(self, target: int) -> Middles:
        if not self.sandwich:
            return None, None
        whitening = self._checked(self.whitening(False))
        middle, blind = whole_middles(self.sandwich.arrays, whitening, target)
        return middle, blind if blind.size else None

    def wald(self) -> Floats:
        """A sandwich's F statistic, for each target."""
        return self._cache.made("wald", self._wald)

    def _wald(self) -> Floats:
        assert self.sandwich is not None
        return wald_statistics(self.sandwich.arrays, self._checked(self._whole_whitening()))

    def whitening(self, by_level: bool) -> Whitening:
        """For data that has every column, in the coordinates of the sandwich's middle.

        With `by_level` it is for the schema's sources `by_level` instead, if they omit dummies and
        that costs no digits: its own `by_level` tells.
        """
        if by_level and (omitted := self.schema.omitted):
            whitening = self._cache.made("by level", Whitening, self.solution, omitted)
            if not whitening.careful:
                return whitening
        return self._cache.made("whole", self._whole_whitening)

    def _whole_whitening(self) -> Whitening:
        return Whitening(self.solution, self.sandwich.omitted if self.sandwich else None, True)

    def _checked(self, whitening: Whitening) -> Whitening:
        """A stored fit is solved again, and other pivots would turn the axes under its middles."""
        assert self.sandwich is not None
        stored, omitted = self.sandwich.first_axes, self.sandwich.omitted
        own = Whitening(self.solution, omitted) if omitted and not whitening.by_level else whitening
        if stored is not None and not np.array_equal(stored, own.first_axes()):
            raise ValueError(
                "this fit was stored by a gramian that took its columns in another order. Its "
                "standard errors hold, but its robust F and intervals need a new fit"
            )
        return whitening

    def _row_forms(self, whitening: Whitening, threads: int) -> RowForms:
        assert self.sandwich is not None
        return RowForms(self.sandwich.arrays, self._checked(whitening), threads)

    def limits_go_by_level(self) -> bool:
        """Testing a row against a dependence takes all its columns."""
        if self.solution.collinear:
            return False
        if self.sandwich and self.sandwich.omitted != self.schema.omitted:
            return False
        return self.whitening(True).by_level

    def limits_task(
        self, critical: float, precisions: Floats | None, by_level: bool, threads: int
    ) -> Callable[[Sample], Floats]:
        """It gives rows by targets by two limits, `critical` standard errors to either side.

        They are those of the mean, or with `precisions` those of new observations.
        """
        whitening, noise = self.whitening(by_level), np.sqrt(self.solution.scale(False))
        forms, unit = None, noise
        if self.sandwich:
            forms = self._cache.made(("forms", by_level), self._row_forms, whitening, threads)
            unit = whitening.sigma()
        if precisions is None:
            noise, precisions = np.zeros_like(noise), np.ones(1)
        else:
            noise = critical * noise
        return partial(_limits, whitening, forms, critical * unit, noise, precisions, threads)


def _with_dependences(
    factored: Factored, constraints: Floats, solution: _core.Solution
) -> Factored:
    """`constraints` are the whitening's, about the columns' means. Their rounding is cleared."""
    moments = solution.moments
    centre = moments.mean()[: moments.terms]
    spreads = np.sqrt(moments.squares()[: moments.terms] / moments.weight)
    sizes = np.append(1, np.where(spreads > 0, spreads, np.where(centre != 0, abs(centre), 1)))
    slopes = constraints[:, 1:] * np.isin(np.arange(moments.terms), solution.collinear)
    largest = np.abs(slopes * sizes[1:]).max(axis=1, keepdims=True)
    slopes[np.abs(slopes * sizes[1:]) < 1e-7 * largest] = 0
    constant = constraints[:, 0] - slopes @ centre
    constant[np.abs(constant) < 1e-7 * largest[:, 0] + 1e-13 * np.abs(slopes) @ np.abs(centre)] = 0
    first = int(not solution.intercept)
    dependences = np.column_stack([constant, slopes]) * sizes / largest
    return replace(factored, dependences=dependences[:, first:], sizes=sizes[first:])


def _limits(
    whitening: Whitening,
    forms: RowForms | None,
    unit: Floats,
    noise: Floats,
    precisions: Floats,
    threads: int,
    sample: Sample,
) -> Floats:
    ends = whitening.limits(sample.data, forms, unit.tolist(), noise.tolist(), precisions, threads)
    return ends.reshape(len(ends), len(unit), 2)
