"""Robust covariances: White's, clustered and Newey-West, with statsmodels' corrections.

Each is R M R', where R R' is the classical covariance at unit scale and M, the middle, sums
products of scores in whitened coordinates. Offsets have cancelled before any product is formed.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core.inference import Frame, join_windows, times_transpose
from gramian._input import Sample, Schema, Source
from gramian._matrices import congruent, pivoted_root
from gramian._options import check_choice, check_integer
from gramian._types import Floats

CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]
_Windows: TypeAlias = list[tuple[Floats, Floats, Floats]]
_Clusters: TypeAlias = tuple[NDArray[Any], Floats]

MAX_LAGS = 10_000_000
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


@dataclass(frozen=True, slots=True)
class Cov:
    """A choice of robust covariance."""

    kind: CovType
    lags: int = 0


def check_cov(cov: CovType, cluster: Any, lags: int | None, ridge: float) -> Cov | None:
    check_choice("cov", cov, get_args(CovType))
    for kind, name, value in (("cluster", "cluster", cluster), ("HAC", "lags", lags)):
        if cov == kind and value is None:
            raise ValueError(f'cov="{kind}" needs {name}=')
        if cov != kind and value is not None:
            raise ValueError(f'{name}= goes with cov="{kind}", but cov is "{cov}"')
    if cov == "classical":
        return None
    if ridge:
        raise ValueError(f'a ridge fit is biased and has no standard errors: drop cov="{cov}"')
    return Cov(cov, 0 if lags is None else check_integer("lags", lags, 0, MAX_LAGS))


@dataclass(frozen=True, slots=True)
class Robust:
    """A robust covariance. Arrays have a first axis for the targets."""

    kind: CovType
    lags: int
    clusters: int | None
    middle: Floats  # In whitened coordinates, over the mean squared residual.
    inner: Floats  # The covariance of the parameters, each in its own `units`.
    units: Floats

    @property
    def bse(self) -> Floats:
        return np.sqrt(np.diagonal(self.inner, axis1=1, axis2=2)) * self.units

    def matrix(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.inner * self.units[:, :, None] * self.units[:, None, :]

    def roots(self) -> list[Floats]:
        """For each target, a matrix B with B'B = middle."""
        return [pivoted_root(middle)[0] for middle in np.nan_to_num(self.middle)]

    def fvalues(self, solution: _core.Solution) -> Floats:
        """Wald's test that only the constant is needed; NaN if the middle is singular there."""
        frame, tested = Frame(solution), solution.rank - solution.centred
        values = np.full(len(self.middle), np.nan)
        if tested == 0:
            return values
        constant = frame.axes()[:, 0] * math.sqrt(solution.moments.weight) * solution.centred

        def without_constant(vectors: Floats) -> Any:
            return vectors - np.multiply.outer(np.einsum("...j,j", vectors, constant), constant)

        for target, explained in enumerate(frame.explained()):
            middle = np.nan_to_num(self.middle[target])
            others = without_constant(without_constant(middle).T)
            root, pivots = pivoted_root(others, without_constant(explained))
            if pivots[tested - 1] > 1e-12 * np.trace(middle):
                values[target] = np.mean(root[:tested, -1] ** 2)
        return values


def sandwich(
    solution: _core.Solution, schema: Schema, source: Source, cov: Cov, threads: int
) -> Robust:
    """The covariance of a solution, from a second pass over its source."""
    nobs, df = solution.nobs, solution.df_resid
    if cov.lags >= nobs:
        raise ValueError(f"lags must be fewer than the {nobs:.15g} observations, not {cov.lags}")
    frame = Frame(solution)
    root = solution.covariance_root()
    sizes = np.abs(root).max(axis=1)  # NaN for what cannot be estimated.
    outer = np.nan_to_num(root / sizes[:, None])
    whiten = frame.needs_whitening or cov.kind in _LEVERAGE_POWERS
    axes = np.eye(root.shape[1]) if whiten else frame.axes()
    rows = outer if whiten else times_transpose(outer, axes.T, threads)
    brief = source if whiten or frame.careful or cov.lags else schema.by_level(source)
    correction, clusters = 1.0 if df > 0 else math.nan, None
    if cov.kind == "cluster":
        keys, sums = brief.reduce(partial(_sum_clusters, frame, whiten, threads), _join_clusters)
        clusters = len(keys)
        correction *= _fraction(clusters, clusters - 1) * _fraction(nobs - 1, df)
        middle, inner = (_outer_products(sums, each, threads) for each in (axes, rows))
    else:
        if cov.kind == "HC1":
            correction *= _fraction(nobs, df)
        summed = partial(_summed_windows, frame, cov, whiten, threads)
        products = summed(brief, None)
        middle = products if whiten else congruent(axes, products, threads)
        inner = congruent(rows, products, threads)
        # Where the noise differs vastly between rows, a variance can be a small difference of
        # large sums. Scores in the parameters' own coordinates make it a sum of squares.
        parts = times_transpose(np.diagonal(products, axis1=1, axis2=2), rows * rows, threads)
        if np.any(np.diagonal(inner, axis1=1, axis2=2) < 1e-5 * parts):
            inner = summed(source, rows)
    units = np.outer(frame.sigma(), sizes)
    inner = (inner + inner.mT) / 2
    return Robust(cov.kind, cov.lags, clusters, middle * correction, inner * correction, units)


def _fraction(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else math.nan


def _summed_windows(
    frame: Frame, cov: Cov, whiten: bool, threads: int, source: Source, rotation: Floats | None
) -> Floats:
    task = partial(_sum_windows, frame, cov, whiten, rotation, threads)
    pieces = source.reduce(task, partial(_join_windows, cov.lags))
    return np.array([join_windows([p], cov.lags, True)[0] for p in pieces]) / (cov.lags + 1)


def _sum_windows(
    frame: Frame, cov: Cov, whiten: bool, rotation: Floats | None, threads: int, sample: Sample
) -> _Windows:
    power = _LEVERAGE_POWERS.get(cov.kind, 0)
    return frame.sum_windows(sample.data, whiten, rotation, power, cov.lags, threads)


def _join_windows(lags: int, first: _Windows, second: _Windows) -> _Windows:
    return [join_windows(pair, lags, False) for pair in zip(first, second, strict=True)]


def _sum_clusters(frame: Frame, whiten: bool, threads: int, sample: Sample) -> _Clusters:
    assert sample.clusters is not None
    sums, seen = frame.sum_clusters(sample.data, whiten, sample.clusters.coder, threads)
    keys = sample.clusters.values
    return (keys, sums) if seen.all() else (keys[seen], sums[seen])


def _join_clusters(first: _Clusters, second: _Clusters) -> _Clusters:
    parts = [part for part in (first, second) if len(part[0])]
    if len(parts) < 2:
        return parts[0] if parts else first
    # NumPy would round long integers to join them with floats.
    dtype = None if first[0].dtype.kind == second[0].dtype.kind else object
    joined = np.concatenate([first[0], second[0]], dtype=dtype)
    keys, places = np.unique(joined, return_inverse=True)
    sums = np.zeros((len(keys), *first[1].shape[1:]))
    sums[places[: len(first[0])]] = first[1]
    sums[places[len(first[0]) :]] += second[1]
    return keys, sums


def _outer_products(sums: Floats, rows: Floats, threads: int) -> Floats:
    """For each target, the sum over the clusters of (rows @ sum)(rows @ sum)'."""
    total = np.zeros((sums.shape[1], len(rows), len(rows)))
    for start in range(0, len(sums), 2048):
        for target, products in enumerate(total):
            scores = times_transpose(rows, sums[start : start + 2048, target], threads)
            products += times_transpose(scores, scores, threads)
    return total
