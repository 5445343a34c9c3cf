"""Robust covariances: the choice of one, the passes that sum it, and what a fit keeps of it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

from gramian import _core
from gramian._base.options import check_choice, check_integer
from gramian._base.types import Floats
from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich, suits_levels
from gramian._data import Sample, Schema, Source
from gramian._inference.clusters import ClusterPass, Found, settled
from gramian._inference.composite import Arrays, in_several_ways, over_time

CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "CR3", "HAC", "DK"]

MAX_LAGS = 10_000_000
_CLUSTERED, _LAGGED = ("cluster", "CR3"), ("HAC", "DK")
_BY_LEVERAGE = ("HC2", "HC3", "CR3")


@dataclass(frozen=True, slots=True)
class Cov:
    """A choice of robust covariance."""

    kind: CovType
    lags: int = 0
    # With a time, the rows' keys are that alone, or their panel and then that.
    timed: bool = False
    in_panel: bool = False


@dataclass(frozen=True, slots=True)
class Absorbed:
    """The parameters of fixed effects that were taken out of the columns, the constant included."""

    parameters: int
    unnested: int  # Without those of the effects that are nested in the clusters.


def check_cov(
    cov: CovType | None, cluster: Any, lags: int | None, penalised: bool, panel: Any, time: Any
) -> Cov | None:
    if cov is None:
        cov = "classical" if cluster is None else "cluster"
    check_choice("cov", cov, get_args(CovType))
    for name, value, kinds, needed in (
        ("cluster", cluster, _CLUSTERED, True),
        ("lags", lags, _LAGGED, True),
        ("panel", panel, _LAGGED, False),
        ("time", time, _LAGGED, cov == "DK" or panel is not None),
    ):
        if cov in kinds and needed and value is None:
            raise ValueError(f'cov="{cov}" needs {name}=')
        if cov not in kinds and value is not None:
            choices = " or ".join(f'"{kind}"' for kind in kinds)
            raise ValueError(f'{name}= goes with cov={choices}, but cov is "{cov}"')
    if cov == "classical":
        return None
    if penalised:
        raise ValueError(
            f'a lasso, positive or ridge fit is biased and has no standard errors: drop cov="{cov}"'
        )
    lags = 0 if lags is None else check_integer("lags", lags, 0, MAX_LAGS)
    return Cov(cov, lags, time is not None, panel is not None)


@dataclass(frozen=True, eq=False)
class SandwichCovariance:
    """A finished robust covariance: plain arrays and numbers."""

    kind: CovType
    lags: int
    # The dummies that were taken by level. With the solution, they fix the middles' coordinates.
    omitted: tuple[int, int] | None
    arrays: Arrays
    first_axes: Any  # Of the whitening that the middles are in; None if 0.3.0 stored them.
    ways: tuple[int, ...] = ()  # The clusters in each way, if there are several.
    clipped: bool = False  # Whether those had negative eigenvalues.
    periods: int | None = None  # If the rows had a time.
    in_panel: bool = False
    correction: float = math.nan  # The factor for the degrees of freedom, if it is known.

    def __post_init__(self) -> None:
        """A stored file has lists."""
        object.__setattr__(self, "omitted", self.omitted and tuple(self.omitted))
        object.__setattr__(self, "ways", tuple(self.ways))

    @property
    def bse(self) -> Floats:
        """Targets by parameters."""
        return self.arrays["errors"]  # type: ignore[no-any-return]

    @property
    def clusters(self) -> int | None:
        return self.arrays["clusters"] or None

    @property
    def groups(self) -> int | None:
        """The clusters or periods, if tests have one degree of freedom fewer than those."""
        return self.clusters or self.periods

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
    absorbed: Absorbed | None = None,
    recast: dict[str, Any] | None = None,
) -> SandwichCovariance:
    """The covariance of a solution, from its source: by the quickest way that keeps the digits.

    `recast` makes the solution's columns of the source's: see inference/recast.hpp.
    """
    if recast and cov.kind in _BY_LEVERAGE:
        raise ValueError(
            f'cov="{cov.kind}" needs leverages, which a fit with instruments does not have: '
            'use "HC1" or "cluster"'
        )
    if cov.lags >= (nobs := solution.nobs):
        raise ValueError(f"lags must be fewer than the {nobs:.15g} observations, not {cov.lags}")
    omitted, found = None if cov.timed else schema.omitted, None
    if omitted and suits_levels(whitening := Whitening(solution, omitted), cov.lags):
        found, rough = _uncorrected(
            solution, whitening, omitted, schema.by_level(source), cov, threads
        )
        found = None if rough else found
    if found is None:
        whitening = Whitening(solution, recast=recast)
        found, _ = _uncorrected(solution, whitening, None, source, cov, threads)
    nested = absorbed.parameters - absorbed.unnested if absorbed and cov.kind == "cluster" else 0
    return _corrected(found, _correction(found, nobs, solution.df_resid, nested))


def _uncorrected(
    solution: _core.Solution,
    whitening: Whitening,
    omitted: tuple[int, int] | None,
    source: Source,
    cov: Cov,
    threads: int,
) -> tuple[SandwichCovariance, bool]:
    """And whether it has lost digits."""
    about: dict[str, Any] = {}
    rough = False
    if cov.timed:
        ways = (0, 1) if cov.in_panel and cov.kind == "HAC" else (int(cov.in_panel),)
        scores = ClusterPass(whitening, "cluster", threads, ways)
        arrays, about = over_time(solution, scores, source, cov.lags, by_row=cov.kind == "HAC")
    elif cov.kind in _CLUSTERED:
        by_row = isinstance(source, Sample) and not solution.frequency
        scores = ClusterPass(whitening, cov.kind, threads, by_row=by_row)
        sums = scores.over(source)
        if len(sums) == 1:
            arrays, rough = settled(replace(scores, ways=(0,)), sums[0,], source)
        else:
            arrays, about = in_several_ways(solution, scores, sums, source)
    else:
        arrays, rough = _by_row(cov, whitening, source, threads)
    axes = whitening.first_axes()
    return SandwichCovariance(cov.kind, cov.lags, omitted, arrays, axes, **about), rough


def _correction(found: SandwichCovariance, nobs: float, df_resid: float, nested: int) -> float:
    """Those of statsmodels, and for several ways, periods and effects those of fixest."""
    groups = found.groups
    if not df_resid > 0 or groups == 1:
        return math.nan
    if groups is None:
        return nobs / df_resid if found.kind == "HC1" else 1
    if found.kind == "CR3":
        return (groups - 1) / groups
    return groups / (groups - 1) * (nobs - 1) / (df_resid + nested)


def _corrected(found: SandwichCovariance, factor: float) -> SandwichCovariance:
    arrays, root = found.arrays, math.sqrt(factor)
    arrays = arrays | {
        "errors": arrays["errors"] * root,
        "middles": [{name: x * factor for name, x in each.items()} for each in arrays["middles"]],
        "cells": arrays["cells"] | {"sums": arrays["cells"]["sums"] * root},
    }
    return replace(found, arrays=arrays, correction=factor)


def _by_row(cov: Cov, whitening: Whitening, source: Source, threads: int) -> Found:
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
