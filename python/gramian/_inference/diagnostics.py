"""Tests of the residuals, and each row's influence. Definitions are those of statsmodels."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.text import json_safe
from gramian._base.types import Floats, PerTarget
from gramian._core.inference import Whitening, join_residuals, times_transpose
from gramian._data import Sample, Source
from gramian._inference.least_squares_covariance import LeastSquaresCovariance
from gramian._storage.state import State, fields_of
from gramian._storage.stored import Stored

_TESTS = (
    "omnibus",
    "omnibus_pvalue",
    "durbin_watson",
    "jarque_bera",
    "jarque_bera_pvalue",
    "skew",
    "kurtosis",
    "breusch_pagan",
    "breusch_pagan_pvalue",
)
_BY_TARGET = ("standardized_residuals", "studentized_residuals", "cooks_distance")


@dataclass(frozen=True, eq=False)
class Diagnostics(Stored):
    """Figures of the residuals, each times the root of its precision weight.

    The four of influence have an entry for each row given, NaN where it was not fitted, and are
    None unless `influence=True`.
    """

    __module__ = "gramian"
    _KIND = "diagnostics"

    omnibus: PerTarget
    omnibus_pvalue: PerTarget
    durbin_watson: PerTarget
    jarque_bera: PerTarget
    jarque_bera_pvalue: PerTarget
    skew: PerTarget
    kurtosis: PerTarget  # 3 for the normal distribution.
    leverage: Floats | None = field(default=None, repr=False)
    # Over their standard error; for the studentized, one estimated without the row itself.
    standardized_residuals: Floats | None = field(default=None, repr=False)
    studentized_residuals: Floats | None = field(default=None, repr=False)
    cooks_distance: Floats | None = field(default=None, repr=False)
    # Koenker's form: n R² of the squared residuals on the model's columns and a constant.
    breusch_pagan: PerTarget = math.nan
    breusch_pagan_pvalue: PerTarget = math.nan

    def to_dict(self) -> dict[str, Any]:
        """The tests, safe for JSON: NaN becomes None."""
        return {name: json_safe(getattr(self, name)) for name in _TESTS}

    def _state(self) -> State:
        return fields_of(self)

    def _restore(self, state: State) -> None:
        Diagnostics.__init__(self, **state)


def diagnose(
    covariance: LeastSquaresCovariance, source: Source, influence: bool, threads: int
) -> Diagnostics:
    solution, schema = covariance.solution, covariance.schema
    if influence and (solution.lasso or solution.positive):
        raise ValueError("a lasso or positive fit is not linear in y, and so has no leverage")
    # A whitening by level knows nothing of the penalty, which is part of the leverage.
    whitening = covariance.whitening(by_level=not (influence and solution.ridge))
    if whitening.by_level:
        source = schema.by_level(source)
    task = partial(_sum_residuals, whitening, threads)
    rows, weight, sums, products = source.reduce(task, join_residuals)
    _check_counts(solution.moments, rows, weight)
    s1, s2, s3, s4 = sums[:, :4].T / solution.nobs
    shift = whitening.shift()
    squares = s2 + shift * (2 * s1 + shift)  # 1, for the data that was fitted.
    norm, spread = np.sqrt(solution.ssr(False)), np.sqrt(solution.tss(False))
    exact = norm <= np.minimum(whitening.noise(), 1e-4 * spread)
    slack = 1e-4 * norm + 10 * whitening.noise() + 1e-12 * spread
    if not (solution.ill_conditioned or np.all(np.abs(np.sqrt(squares) - 1) * norm <= slack)):
        raise _other_data("its residuals have another sum of squares")

    with np.errstate(all="ignore"):
        m2 = s2 - s1**2
        m2[exact | (m2 < 1e-26)] = np.nan
        skew = (s3 - s1 * (3 * s2 - 2 * s1**2)) / m2**1.5
        kurtosis = (s4 - s1 * (4 * s3 - s1 * (6 * s2 - 3 * s1**2))) / m2**2
        omnibus = _omnibus(skew, kurtosis, solution.nobs)
        jarque_bera = solution.nobs / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
        durbin_watson = np.where(
            exact | _has_parts_of_rows(solution), np.nan, sums[:, 4] / (squares * solution.nobs)
        )
        # Both tests follow chi-squared with two degrees of freedom, whose tail is exp(-x / 2).
        tests = [omnibus, np.exp(-omnibus / 2), durbin_watson]
        tests += [jarque_bera, np.exp(-jarque_bera / 2), skew, kurtosis]
        # Of the squared residuals: the variance, which rounding leaves where they are all equal.
        second = 4 * shift * (shift * s2 + s3) + s4
        variance = second - (2 * shift * s1 + s2) ** 2
        variance[exact | (variance < 1e-12 * second)] = np.nan
        tests += _breusch_pagan(covariance, products, 2 * shift * s1 + s2, variance)
    values = [float(test[0]) if schema.y.flat else test for test in tests]
    figures: dict[str, Any] = dict(zip(_TESTS, values, strict=True))
    if influence:
        table = source.collect(partial(_influence, whitening, exact, threads))
        figures["leverage"] = table[:, 0]
        for k, name in enumerate(_BY_TARGET, 1):
            figures[name] = table[:, k] if schema.y.flat else table[:, k::3]
    return Diagnostics(**figures)


def _breusch_pagan(
    covariance: LeastSquaresCovariance, products: Floats, mean: Floats, variance: Floats
) -> list[Floats]:
    """The statistic and its p-value, given the squared residuals' mean and variance."""
    from scipy.special import chdtrc

    solution = covariance.solution
    if solution.penalised:
        solution = _core.Solution(
            solution.moments, solution.intercept, 0, solution.frequency, solution.basis
        )
    whitening = (
        Whitening(solution) if covariance.solution.penalised else covariance.whitening(False)
    )
    products[1:] -= np.outer(mean, products[0])
    # In whitened coordinates a regression is a projection.
    constant, *squares = times_transpose(products, whitening.axes(), 0)
    explained, degrees = np.square(squares).sum(axis=1), solution.rank - 1
    beyond = solution.nobs - constant @ constant  # What the columns leave of a constant.
    if beyond > 1e-6 * solution.nobs:
        explained, degrees = explained + (squares @ constant) ** 2 / beyond, solution.rank
    statistic = explained / variance if degrees > 0 else variance * np.nan
    return [statistic, chdtrc(degrees, statistic)]


def _has_parts_of_rows(solution: _core.Solution) -> bool:
    """Frequencies that are not whole make no series, as far as their sum shows them."""
    nobs = solution.nobs
    return nobs < solution.moments.rows or abs(nobs - round(nobs)) > 1e-12 * nobs


def _sum_residuals(
    whitening: Whitening, threads: int, sample: Sample
) -> tuple[int, float, Floats, Floats]:
    return whitening.sum_residuals(sample.data, threads)


def _influence(
    whitening: Whitening, exact: NDArray[np.bool_], threads: int, sample: Sample
) -> Floats:
    table = whitening.influence(sample.data, threads)
    for target in np.flatnonzero(exact):
        table[:, 1 + 3 * target : 4 + 3 * target] = np.nan
    return table


def _check_counts(moments: _core.Moments, rows: int, weight: float) -> None:
    weighted = moments.weight != moments.rows or moments.log_weight != 0
    hint = ". The fit was weighted: pass the same weights=" if weighted or weight != rows else ""
    if not weighted and hint:
        hint = ". The fit had no weights, or only zeros and ones"
    if rows != moments.rows:
        if not hint and rows > moments.rows:
            hint = ". If the fit had weights= or cluster=, pass them too"
        raise _other_data(f"it has {rows:,} rows that count, not {moments.rows:,}{hint}")
    if abs(weight - moments.weight) > 1e-9 * moments.weight:
        raise _other_data(f"its weights sum to {weight:.10g}, not {moments.weight:.10g}{hint}")


def _other_data(reason: str) -> ValueError:
    return ValueError(f"this is not the data that was fitted: {reason}")


def _omnibus(skew: Floats, kurtosis: Floats, nobs: float) -> Floats:
    """D'Agostino and Pearson's K²: the squares of two scores that are nearly standard normal.

    They are D'Agostino's (1970) for the skew, and Anscombe and Glynn's (1983) for the kurtosis.
    """
    if nobs < 8:
        return np.full_like(skew, np.nan)
    n = np.float64(nobs)
    standard = skew * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    # The excess kurtosis of the skew, and W² - 1, in forms that do not cancel as n grows.
    excess = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = 2 * excess / (np.sqrt(4 + 2 * excess) + 2)
    of_skew = np.arcsinh(standard * np.sqrt(w / 2)) / np.sqrt(np.log1p(w) / 2)

    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / lean * (2 / lean + np.sqrt(1 + 4 / lean**2))
    root = np.cbrt((1 - 2 / a) / (1 + standard * np.sqrt(2 / (a - 4))))
    of_kurtosis = (1 - 2 / (9 * a) - root) / np.sqrt(2 / (9 * a))
    return np.asarray(of_skew**2 + of_kurtosis**2)
