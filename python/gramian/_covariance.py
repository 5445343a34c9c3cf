"""Robust covariances: White's, clustered and Newey-West, with statsmodels' corrections.

Each is R M R', where R R' is the classical covariance at unit scale and M, the middle, sums
products of scores in whitened coordinates. Offsets have cancelled before any product is formed.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gramian import _core
from gramian._clusters import sum_clusters
from gramian._core.inference import Frame, join_windows, outer_products, times_transpose
from gramian._input import Sample, Schema, Source
from gramian._keeper import Keeper
from gramian._level_middle import (
    Coded,
    LevelMiddle,
    cluster_middle,
    coded_middle,
    lagged_middle,
    white_middle,
)
from gramian._matrices import congruent, inverse_form_across, is_balanced
from gramian._options import check_choice, check_integer
from gramian._types import Floats

CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]
# Whether rows are whitened, their quadratic forms, and in a frame by level each level's last row.
Forms: TypeAlias = tuple[bool, Floats | None, Floats | None]
_Windows: TypeAlias = list[tuple[Floats, Floats, Floats]]

MAX_LAGS = 10_000_000
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
# A variance below this fraction of its parts is a difference of large sums, and has lost digits.
_LEAST_REMAINDER = 1e-5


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
class Robust(Keeper):
    """A robust covariance. Arrays have a first axis for the targets."""

    kind: CovType
    lags: int
    clusters: int | None
    middle: Floats  # In whitened coordinates, over the mean squared residual.
    inner: Floats  # The covariance of the parameters, each in its own `units`.
    units: Floats

    @property
    def bse(self) -> Floats:
        return np.sqrt(_diagonals(self.inner)) * self.units

    def matrix(self) -> Floats:
        return _in_units(self.inner, self.units)

    @property
    def omitted(self) -> tuple[int, int] | None:
        """With a solution, it gives the Frame of the middle's coordinates."""
        return None

    def whole_middle(self) -> Floats:
        return self.middle

    def forms(self, frame: Frame, threads: int) -> Forms:
        """The middles, for intervals in a frame of their coordinates."""
        middles = self.whole_middle()
        # Leaving whitened coordinates mixes the rounding of a middle's large parts into its small.
        if frame.needs_whitening or not all(map(is_balanced, middles)):
            return True, _folded(middles), None
        return False, _folded(congruent(frame.axes().T.copy(), middles, threads)), None

    def fvalues(self, solution: _core.Solution) -> Floats:
        """Wald's test that only the constant is needed; NaN if the middle is singular there."""
        return self._keep("fvalues", self._wald, solution)

    def _wald(self, solution: _core.Solution) -> Floats:
        tested = solution.rank - solution.centred
        # The clusters' scores add up to zero, which leaves the middle one rank fewer than them.
        if not 0 < tested < (self.clusters or math.inf):
            return np.full(len(self.middle), np.nan)
        frame = Frame(solution, self.omitted, True)
        constant = frame.mean_row() * (math.sqrt(solution.moments.weight) * solution.centred)
        pairs = zip(self.whole_middle(), frame.explained(), strict=True)
        return np.array([inverse_form_across(constant, *pair, tested) / tested for pair in pairs])


@dataclass(frozen=True, slots=True)
class LevelRobust(Robust):
    """One in a frame by level. `middle` is only the shared block, and `inner` only the diagonal.

    The covariance's root has the columns `shared`, and then the dummies' `gains` on a diagonal.
    """

    blocks: LevelMiddle
    shared: Floats
    gains: Floats
    dummies: slice  # Among the parameters.
    place: tuple[int, int]

    @property
    def bse(self) -> Floats:
        return np.sqrt(self.inner) * self.units

    def matrix(self) -> Floats:
        gains, dummies = self.gains[:, None], self.dummies
        half = congruent(self.shared, self.middle, 0) / 2
        half[:, dummies] += [times_transpose(gains * a, self.shared, 0) for a in self.blocks.across]
        half[:, dummies, dummies] += self.blocks.dummies() * gains * (gains.T / 2)
        return _in_units(half + half.mT, self.units)

    @property
    def omitted(self) -> tuple[int, int]:
        return self.place

    def whole_middle(self) -> Floats:
        return self.blocks.whole()

    def forms(self, frame: Frame, threads: int) -> Forms:
        if not frame.by_level:
            return Robust.forms(self, frame, threads)
        last_rows = np.dstack([2 * self.blocks.across, self.blocks.own])
        shared = np.pad(_folded(self.middle), [(0, 0), (0, 1), (0, 1)])
        return True, shared, np.pad(last_rows, [(0, 0), (1, 0), (0, 0)])


def _diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=1, axis2=2)


def _in_units(inner: Floats, units: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return inner * units[:, :, None] * units[:, None, :]


def _folded(middles: Floats) -> Floats:
    """Lower triangles with the same quadratic forms."""
    return np.tril(middles) + np.tril(middles, -1)


def sandwich(
    solution: _core.Solution,
    schema: Schema,
    source: Source,
    cov: Cov,
    threads: int,
    coded: Coded | None = None,
) -> Robust:
    """The covariance of a solution, from a second pass over its source."""
    if cov.lags >= (nobs := solution.nobs):
        raise ValueError(f"lags must be fewer than the {nobs:.15g} observations, not {cov.lags}")
    if omitted := schema.omitted:
        brief = schema.by_level(source)
        if robust := _sandwich_by_level(solution, omitted, brief, cov, threads, coded):
            return robust
    frame = Frame(solution)
    root = solution.covariance_root()
    sizes = np.abs(root).max(axis=1)  # NaN for what cannot be estimated.
    outer = np.nan_to_num(root / sizes[:, None])
    whiten = frame.needs_whitening or cov.kind in _LEVERAGE_POWERS
    axes = None if whiten else frame.axes()
    rows = outer if axes is None else times_transpose(outer, axes.T, threads)
    if cov.kind == "cluster":
        sums = sum_clusters(frame, source, whiten, threads).sums
        clusters = len(sums)
        middle, inner = (outer_products(sums, each, threads) for each in (axes, rows))
    else:
        summed = partial(_summed_windows, frame, cov, whiten, threads, source)
        clusters, products = None, summed(None)
        middle = products if axes is None else congruent(axes, products, threads)
        inner = congruent(rows, products, threads)
        # Where the noise differs vastly between rows, a variance can be a small difference of
        # large sums. Scores in the parameters' own coordinates make it a sum of squares.
        parts = times_transpose(_diagonals(products), rows * rows, threads)
        if np.any(_diagonals(inner) < _LEAST_REMAINDER * parts):
            inner = summed(rows)
    units = np.outer(frame.sigma(), sizes)
    inner, correction = (inner + inner.mT) / 2, _correction(solution, cov, clusters)
    return Robust(cov.kind, cov.lags, clusters, middle * correction, inner * correction, units)


def _sandwich_by_level(
    solution: _core.Solution,
    omitted: tuple[int, int],
    source: Source,
    cov: Cov,
    threads: int,
    coded: Coded | None,
) -> LevelRobust | None:
    """None where all the dummies' columns are needed for the digits, or would be quicker."""
    frame, clusters = Frame(solution, omitted), None
    if frame.careful:
        return None
    if coded and cov.kind in ("HC0", "HC1"):
        blocks, sizes = coded_middle(frame, coded, omitted, threads)
        if np.all(_diagonals(blocks.shared) >= _LEAST_REMAINDER * sizes) and (
            robust := _level_robust(frame, omitted, cov, None, blocks, sizes, threads)
        ):
            return robust
    if cov.kind == "cluster":
        sums = sum_clusters(frame, source, True, threads)
        clusters, blocks = len(sums.sums), cluster_middle(sums, omitted[1] + 1, threads)
    elif cov.lags == 0:
        blocks = white_middle(frame, source, _LEVERAGE_POWERS.get(cov.kind, 0), threads)
    else:
        shared, params = frame.level_root().shape[1], solution.moments.terms + solution.intercept
        pairs_cost = (shared + 2) * (cov.lags + shared / 3)  # Both in nanoseconds a row.
        if solution.frequency or pairs_cost > params * (2 + params / 60):
            return None
        blocks = lagged_middle(frame, source, cov.lags, threads)
    return _level_robust(frame, omitted, cov, clusters, blocks, _diagonals(blocks.shared), threads)


def _level_robust(
    frame: Frame,
    omitted: tuple[int, int],
    cov: Cov,
    clusters: int | None,
    blocks: LevelMiddle,
    summed: Floats,
    threads: int,
) -> LevelRobust | None:
    """`summed` is the size of the sums behind the shared diagonal. None if digits are lost."""
    solution = frame.solution
    root, gains = frame.level_root()[int(not solution.intercept) :], frame.level_gains()[1:]
    blocks = blocks.times(correction := _correction(solution, cov, clusters))
    first = omitted[0] - 1 + solution.intercept
    dummies, sizes = slice(first, first + len(gains)), np.abs(root).max(axis=1)
    sizes[dummies] = np.maximum(sizes[dummies], gains)
    if solution.collinear:
        sizes[np.isnan(solution.covariance_root()[:, 0])] = np.nan
    root, gains = np.nan_to_num(root / sizes[:, None]), np.nan_to_num(gains / sizes[dummies])
    inner = np.array(
        [(times_transpose(root, m, threads) * root).sum(axis=1) for m in blocks.shared]
    )
    parts = times_transpose(summed * correction, root * root, threads)
    parts[:, dummies] += (own := gains * gains * blocks.own)
    inner[:, dummies] += own + 2 * gains * (blocks.across * root[dummies]).sum(axis=2)
    if np.any(inner < _LEAST_REMAINDER * parts):
        return None
    common = cov.kind, cov.lags, clusters, blocks.shared, inner, np.outer(frame.sigma(), sizes)
    return LevelRobust(*common, blocks, root, gains, dummies, omitted)


def _correction(solution: _core.Solution, cov: Cov, clusters: int | None) -> float:
    nobs, df = solution.nobs, solution.df_resid
    if clusters is not None:
        return _fraction(clusters, clusters - 1) * _fraction(nobs - 1, df)
    return _fraction(nobs if cov.kind == "HC1" else df, df)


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
