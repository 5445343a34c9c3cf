"""A fit with effects: sums by level, then the moments of what the effects leave, then as ever."""

from dataclasses import replace
from functools import partial

import numpy as np

from gramian import _core
from gramian._data import Sample, Source
from gramian._inference.covariance import Absorbed
from gramian._inference.linear_model import estimate_of
from gramian._models.absorbed.effects import Effects
from gramian._models.absorbed.moments import judged
from gramian._models.absorbed.nesting import Nesting, find_nesting, merge_nesting
from gramian._models.absorbed.posing import FirstPass, first_pass
from gramian._models.absorbed.projection import (
    Design,
    Projection,
    WithinRows,
    WithinSample,
    project,
)
from gramian._models.absorbed.result import AbsorbedFit
from gramian._models.fit_options import FitOptions
from gramian._models.problem import Problem, Summed

_NEED_LEVERAGE = ("HC2", "HC3", "CR3")
_LEAST_LEFT = 1e-4


def fit_absorbed(problem: Problem, options: FitOptions) -> AbsorbedFit:
    if options.cov and options.cov.kind in _NEED_LEVERAGE:
        raise ValueError(
            f'cov="{options.cov.kind}" needs each row\'s leverage, which absorbed effects do not '
            'give: use "HC1" or "cluster", or write the effect as a term, as in + C(year)'
        )
    first, projection, design = _projected(first_pass(problem), options)
    sums, terms, threads = first.sums, first.reader.terms, options.threads
    source = _within(first, projection)

    clustered = options.cov is not None and options.cov.kind == "cluster"
    evident = {e for e, term in enumerate(terms) if clustered and first.ways.keys() & term.keys}
    doubtful = [e for e in range(len(terms)) if clustered and e not in evident]
    within, nesting = source.reduce(partial(_sum, doubtful, threads), partial(_merge, threads))
    nested = tuple(sorted(evident | {e for e, _ in nesting}))

    moments = judged(within, design.squares, sums.centre, sums.rounding, sums.dropped)
    if sums.uneven:
        moments = moments.from_state(moments.state() | {"uneven": True})
    absorbed = Absorbed(design.count_parameters(), design.count_parameters(nested))
    fit = Summed(first.schema, moments, False, source, absorbed).fit(options)
    return AbsorbedFit.of(
        fit, Effects.of(terms, projection, design, nested, estimate_of(fit).params)
    )


def _projected(first: FirstPass, options: FitOptions) -> tuple[FirstPass, Projection, Design]:
    """Singletons are subtracted from the sums. If that leaves little, the rest is summed anew."""
    sums = first.sums
    projection, design = project(sums, options.frequency, options.threads)
    if not design.singletons or np.all(
        design.squares >= _LEAST_LEFT * sums.squares[sums.variables]
    ):
        return first, projection, design
    lone = [x.take(weights == 0) for x, weights in zip(sums.levels, design.weights, strict=True)]
    first = first.without(lone)
    projection, again = project(first.sums, options.frequency, options.threads)
    return first, projection, replace(again, singletons=design.singletons)


def _within(first: FirstPass, projection: Projection) -> Source:
    if first.cells is None:
        return WithinRows(first.source, first.reader, projection)
    assert isinstance(first.source, Sample)
    return WithinSample(first.source, first.cells, projection)


def _sum(doubtful: list[int], threads: int, sample: Sample) -> tuple[_core.Moments, Nesting]:
    assert isinstance(sample, WithinSample)
    pairs = [(e, way) for e in doubtful for way in range(len(sample.clusters))]
    return _core.Moments(sample.data, threads), find_nesting(sample, pairs, threads)


def _merge(
    threads: int, first: tuple[_core.Moments, Nesting], second: tuple[_core.Moments, Nesting]
) -> tuple[_core.Moments, Nesting]:
    return first[0] + second[0], merge_nesting(threads, first[1], second[1])
