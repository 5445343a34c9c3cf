"""R² of a model on any rows."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._data import Sample, Source


def score(source: Source, residuals: Callable[[Sample], Floats], threads: int) -> Floats:
    """For each target, about its mean in these rows. A row without a residual is left out."""
    sums: _core.Moments = source.reduce(partial(_sum, residuals, threads), operator.add)
    if sums.rows == 0:
        raise ValueError(
            "no rows to score: there are none that are complete and of positive weight"
        )
    mean, (errors, total) = sums.mean()[: sums.targets // 2], np.split(sums.squares(), 2)
    return 1 - (errors + sums.weight * mean**2) / np.where(total > 0, total, np.nan)


def _sum(residuals: Callable[[Sample], Floats], threads: int, sample: Sample) -> _core.Moments:
    """The moments of the residuals and the targets."""
    assert sample.y is not None
    weights, sample.weights = sample.weights, None
    columns = _core.View.join([residuals(sample), sample.y.view])
    sample.weights = weights
    no_terms = np.empty((sample.x.rows, 0))
    return _core.Moments(
        _core.Data(no_terms, columns, weights and weights.view, True, None), threads
    )
