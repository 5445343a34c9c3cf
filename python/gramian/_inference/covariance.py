"""Robust covariances: the choice of one, the passes that sum it, and what a fit keeps of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

from gramian import _core
from gramian._base.options import check_choice, check_integer
from gramian._base.types import Floats
from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich, suits_levels
from gramian._data import Sample, Schema, Source
from gramian._inference.clusters import by_cluster

CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "CR3", "HAC"]
# Gives the whitened sums of rows whose categories all come as codes, unless that loses digits.
Coded: TypeAlias = Callable[[Whitening, CovType], Sandwich | None]
# The core's Covariance, as a dict of arrays and numbers; and whether it has lost digits.
_Found: TypeAlias = tuple[dict[str, Any], bool]

MAX_LAGS = 10_000_000
_CLUSTERED = ("cluster", "CR3")


@dataclass(frozen=True, slots=True)
class Cov:
    """A choice of robust covariance."""

    kind: CovType
    lags: int = 0


def check_cov(cov: CovType, cluster: Any, lags: int | None, ridge: float) -> Cov | None:
    check_choice("cov", cov, get_args(CovType))
    for kinds, name, value in ((_CLUSTERED, "cluster", cluster), (("HAC",), "lags", lags)):
        if cov in kinds and value is None:
            raise ValueError(f'cov="{cov}" needs {name}=')
        if cov not in kinds and value is not None:
            choices = " or ".join(f'"{kind}"' for kind in kinds)
            raise ValueError(f'{name}= goes with cov={choices}, but cov is "{cov}"')
    if cov == "classical":
        return None
    if ridge:
        raise ValueError(f'a ridge fit is biased and has no standard errors: drop cov="{cov}"')
    return Cov(cov, 0 if lags is None else check_integer("lags", lags, 0, MAX_LAGS))


@dataclass(frozen=True, eq=False)
class SandwichCovariance:
    """A finished robust covariance: plain arrays and numbers."""

    kind: CovType
    lags: int
    # The dummies that were taken by level. With the solution, they fix the middles' coordinates.
    omitted: tuple[int, int] | None
    arrays: dict[str, Any]  # The fields of Covariance in inference/covariance.hpp.
    first_axes: Any  # Of the whitening that the middles are in; None if 0.3.0 stored them.

    @property
    def bse(self) -> Floats:
        """Targets by parameters."""
        return self.arrays["errors"]  # type: ignore[no-any-return]

    @property
    def clusters(self) -> int | None:
        return self.arrays["clusters"] or None

    @property
    def is_blind(self) -> bool:
        """Whether some combination of the terms rests on one row or one cluster alone."""
        return len(self.arrays["blind"]["shared"]) > 0


def sandwich(
    solution: _core.Solution,
    schema: Schema,
    source: Source,
    cov: Cov,
    threads: int,
    coded: Coded | None = None,
) -> SandwichCovariance:
    """The covariance of a solution, from its source: by the quickest way that keeps the digits."""
    if cov.lags >= (nobs := solution.nobs):
        raise ValueError(f"lags must be fewer than the {nobs:.15g} observations, not {cov.lags}")
    find = partial(by_cluster, cov.kind) if cov.kind in _CLUSTERED else partial(_by_row, cov)
    omitted = schema.omitted
    if omitted and suits_levels(whitening := Whitening(solution, omitted), cov.lags):
        rough = True
        if coded and cov.kind in ("HC0", "HC1") and (sums := coded(whitening, cov.kind)):
            arrays, rough, _ = sums.finish(whitening, None, threads)
        if rough:
            arrays, rough = find(whitening, schema.by_level(source), threads)
        if not rough:
            return SandwichCovariance(cov.kind, cov.lags, omitted, arrays, whitening.first_axes())
    whitening = Whitening(solution)
    arrays, _ = find(whitening, source, threads)
    return SandwichCovariance(cov.kind, cov.lags, None, arrays, whitening.first_axes())


def _by_row(cov: Cov, whitening: Whitening, source: Source, threads: int) -> _Found:
    def summed(coordinates: str) -> Sandwich:
        return source.reduce(partial(_sum_rows, whitening, cov, coordinates, threads), _join_rows)

    sums = summed("cheapest")
    arrays, rough, _ = sums.finish(whitening, None, threads)
    if rough and not sums.whitened:
        sums = summed("whitened")
        arrays, rough, _ = sums.finish(whitening, None, threads)
    if rough and not whitening.by_level:
        arrays, rough, _ = sums.finish(whitening, summed("parameters"), threads)
    return arrays, rough


def _sum_rows(
    whitening: Whitening, cov: Cov, coordinates: str, threads: int, sample: Sample
) -> Sandwich:
    return Sandwich(
        whitening, sample.data, cov.kind, cov.lags, coordinates, None, None, False, threads
    )


def _join_rows(first: Sandwich, second: Sandwich) -> Sandwich:
    return first + second
