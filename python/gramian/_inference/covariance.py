"""Robust covariances: the choice of one, the passes that sum it, and what a fit keeps of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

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


class Regression(NamedTuple):
    solution: _core.Solution
    # It makes the solution's columns of the source's: see inference/recast.hpp.
    recast: dict[str, Any] | None = None


def sandwiches(
    regressions: Sequence[Regression],
    schema: Schema,
    source: Source,
    cov: Cov,
    threads: int,
    absorbed: Absorbed | None = None,
) -> list[SandwichCovariance]:
    """The covariance of each regression of one source, by the quickest way that keeps the digits.

    They share a pass over the rows.
    """
    solution, recast = regressions[0]
    if recast and cov.kind in _BY_LEVERAGE:
        raise ValueError(
            f'cov="{cov.kind}" needs leverages, which a fit with instruments does not have: '
            'use "HC1" or "cluster"'
        )
    if cov.lags >= (nobs := solution.nobs):
        raise ValueError(f"lags must be fewer than the {nobs:.15g} observations, not {cov.lags}")
    solutions, found = [regression.solution for regression in regressions], []
    omitted = None if cov.timed or recast else schema.omitted
    if omitted and suits_levels(whitening := Whitening(solution, omitted), cov.lags):
        by_level = _uncorrected(solutions, [whitening], schema.by_level(source), cov, threads)
        found = [replace(each, omitted=omitted) for each, rough in by_level if not rough]
    if not found:
        whitenings = [Whitening(x.solution, recast=x.recast) for x in regressions]
        found = [each for each, _ in _uncorrected(solutions, whitenings, source, cov, threads)]
    nested = absorbed.parameters - absorbed.unnested if absorbed and cov.kind == "cluster" else 0
    return [
        _corrected(each, _correction(each, nobs, solution.df_resid, nested))
        for each, solution in zip(found, solutions, strict=True)
    ]


def _uncorrected(
    solutions: Sequence[_core.Solution],
    whitenings: Sequence[Whitening],
    source: Source,
    cov: Cov,
    threads: int,
) -> Iterator[tuple[SandwichCovariance, bool]]:
    """Each, and whether it has lost digits."""
    by_row = isinstance(source, Sample) and not solutions[0].frequency
    passes = [_first_pass(whitening, cov, by_row, threads) for whitening in whitenings]
    totals = source.reduce(partial(_sum_each, passes), partial(_join_each, passes))
    for solution, scores, total in zip(solutions, passes, totals, strict=True):
        about: dict[str, Any] = {}
        rough = False
        if isinstance(scores, _RowPass):
            arrays, rough = scores.settled(total, source)
        elif cov.timed:
            (keyed,) = scores.united(total).values()
            arrays, about = over_time(solution, scores, keyed, source, cov.lags, cov.kind == "HAC")
        elif len(sums := scores.united(total)) == 1:
            arrays, rough = settled(replace(scores, ways=(0,)), sums[0,], source)
        else:
            arrays, about = in_several_ways(solution, scores, sums, source)
        axes = scores.whitening.first_axes()
        yield SandwichCovariance(cov.kind, cov.lags, None, arrays, axes, **about), rough


@dataclass(frozen=True)
class _RowPass:
    """The sums for a covariance that takes no keys."""

    whitening: Whitening
    cov: Cov
    threads: int
    coordinates: str = "cheapest"

    def sum(self, sample: Sample) -> Sandwich:
        options = self.coordinates, None, None, False, self.threads
        return Sandwich(self.whitening, sample.data, self.cov.kind, self.cov.lags, *options)

    def join(self, first: Sandwich, second: Sandwich) -> Sandwich:
        return first + second

    def settled(self, sums: Sandwich, source: Source) -> Found:
        """Their covariance. The source is read again only where they have lost digits."""
        whitening, threads = self.whitening, self.threads

        def summed(coordinates: str) -> Sandwich:
            return source.reduce(replace(self, coordinates=coordinates).sum, self.join)

        arrays, rough, _ = sums.finish(whitening, None, threads)
        if rough and not sums.whitened:
            sums = summed("whitened")
            arrays, rough, _ = sums.finish(whitening, None, threads)
        if rough and not whitening.by_level:
            arrays, rough, _ = sums.finish(whitening, summed("parameters"), threads)
        return arrays, rough


_Pass: TypeAlias = _RowPass | ClusterPass


def _first_pass(whitening: Whitening, cov: Cov, by_row: bool, threads: int) -> _Pass:
    if cov.timed:
        ways = (0, 1) if cov.in_panel and cov.kind == "HAC" else (int(cov.in_panel),)
        return ClusterPass(whitening, "cluster", threads, ways, coordinates="whitened")
    if cov.kind in _CLUSTERED:
        return ClusterPass(whitening, cov.kind, threads, by_row=by_row)
    return _RowPass(whitening, cov, threads)


def _sum_each(passes: Sequence[_Pass], sample: Sample) -> list[Any]:
    return [scores.sum(sample) for scores in passes]


def _join_each(passes: Sequence[_Pass], first: list[Any], second: list[Any]) -> list[Any]:
    return [scores.join(a, b) for scores, a, b in zip(passes, first, second, strict=True)]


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
