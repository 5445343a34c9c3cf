"""A fit with effects: sums by level, then the moments of what the effects leave, then as ever."""

from functools import partial

from gramian import _core
from gramian._data import Sample, Source
from gramian._inference.covariance import Absorbed
from gramian._models.absorbed.moments import judged
from gramian._models.absorbed.nesting import Nesting, find_nesting, merge_nesting
from gramian._models.absorbed.posing import FirstPass, first_pass
from gramian._models.absorbed.projection import (
    WithinRows,
    WithinSample,
)
from gramian._models.absorbed.result import AbsorbedFit
from gramian._models.fit_options import FitOptions
from gramian._models.problem import Problem, Summed

_NEED_LEVERAGE = ("HC2", "HC3", "CR3")


def fit_absorbed(problem: Problem, options: FitOptions) -> AbsorbedFit:
    if options.cov and options.cov.kind in _NEED_LEVERAGE:
        raise ValueError(
            f'cov="{options.cov.kind}" needs each row\'s leverage, which absorbed effects do not '
            'give: use "HC1" or "cluster", or write the effect as a term, as in + C(year)'
        )
    first = first_pass(problem, options.frequency)
    design, terms, threads = first.design, first.reader.terms, options.threads
    source = _within(first)

    clustered = options.cov is not None and options.cov.kind == "cluster"
    evident = {e for e, term in enumerate(terms) if clustered and first.ways.keys() & term.keys}
    doubtful = [e for e in range(len(terms)) if clustered and e not in evident]
    within, nesting = source.reduce(partial(_sum, doubtful, threads), partial(_merge, threads))
    nested = tuple(sorted(evident | {e for e, _ in nesting}))

    absorbed = Absorbed(design.count_parameters(), design.count_parameters(nested))
    fit = Summed(first.schema, judged(within, design), False, source, absorbed).fit(options)
    return AbsorbedFit.of(fit, terms, first.projection, design, nested)


def _within(first: FirstPass) -> Source:
    if first.cells is None:
        return WithinRows(first.source, first.reader, first.projection)
    assert isinstance(first.source, Sample)
    return WithinSample(first.source, first.cells, first.projection)


def _sum(doubtful: list[int], threads: int, sample: Sample) -> tuple[_core.Moments, Nesting]:
    assert isinstance(sample, WithinSample)
    pairs = [(e, way) for e in doubtful for way in range(len(sample.clusters))]
    return _core.Moments(sample.data, threads), find_nesting(sample, pairs, threads)


def _merge(
    threads: int, first: tuple[_core.Moments, Nesting], second: tuple[_core.Moments, Nesting]
) -> tuple[_core.Moments, Nesting]:
    return first[0] + second[0], merge_nesting(threads, first[1], second[1])
