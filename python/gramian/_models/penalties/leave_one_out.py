"""Each row's error under ridge fits of all the other rows: its residual over 1 - its leverage.

Errors are by row, penalty and target, and are multiplied by the roots of the weights.
"""

from functools import partial
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core import penalties as core
from gramian._data import Sample
from gramian._models.problem import Summed

# One factorisation serves penalties up to this many times its own, and loses as many digits.
_WIDEST_BAND = 1e7


def of_many_rows(
    summed: Summed, ridges: Floats, by_row: bool, threads: int
) -> tuple[Floats, Floats]:
    """The sums of squared errors, and if `by_row` the errors, from another pass."""
    moments, count = summed.moments, len(ridges)
    assert summed.source is not None
    task = partial(
        _of_sample,
        moments,
        *_leverages(summed, ridges, threads),
        _residuals(summed, ridges, threads),
        by_row,
        threads,
    )
    sums, errors = summed.source.reduce(task, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    shape = count, moments.targets
    return sums.reshape(shape), np.concatenate(errors).reshape(-1, *shape)


def _leverages(summed: Summed, ridges: Floats, threads: int) -> tuple[Floats, Floats]:
    """Axes, and for each penalty the weight of a row's square along each in its leverage.

    With Z Z' the inverse of the Gram matrix under the ridge r, and Z'Z = Q diag(m) Q' over the
    penalised terms, the inverse under r + d is Z Q diag(1 / (1 + d m)) Q' Z'. Z comes from the
    exact solver, so the columns' units cost no digits.
    """
    bands = np.floor(np.log(ridges / ridges.min()) / np.log(_WIDEST_BAND))
    axes, shrinkages = [], []
    for band in np.unique(bands):
        within = bands == band
        least = ridges[within].min()
        solution = _core.Solution(
            summed.moments, summed.intercept, least, False, None, None, threads
        )
        whitener = core.whitener(solution)
        values, vectors = np.linalg.eigh(whitener[1:].T @ whitener[1:])
        axes.append((whitener @ vectors).T)
        extra = np.where(within, ridges - least, 0)
        shrinkages.append(within[:, None] / (1 + np.outer(extra, values.clip(min=0))))
    return np.vstack(axes), np.hstack(shrinkages)


def _residuals(summed: Summed, ridges: Floats, threads: int) -> Floats:
    """Each fit's, as a combination of 1 and the centred variables."""
    moments, penalties = summed.moments, [(ridge, 0.0, False, False) for ridge in ridges.tolist()]
    (params,) = core.trace_paths([moments], [([0], -1, 1.0)], penalties, summed.intercept, threads)
    factors = np.hstack([-params[:, 1:], np.tile(np.eye(moments.targets), (len(ridges), 1))])
    means = np.zeros(len(factors)) if summed.intercept else factors @ moments.mean()
    return np.column_stack([means, factors])


def _of_sample(
    moments: _core.Moments,
    axes: Floats,
    shrinkage: Floats,
    residuals: Floats,
    by_row: bool,
    threads: int,
    sample: Sample,
) -> tuple[Floats, list[Floats]]:
    sums, errors = core.leave_one_out(
        sample.data, moments, axes, shrinkage, residuals, by_row, threads
    )
    return sums, [errors]


def of_few_rows(X: Floats, y: Floats, weights: Floats, intercept: bool, ridges: Floats) -> Floats:
    """With few rows 1 - leverage would cancel. But for H, the inverse of X X' + ridge, the errors
    are H y / diag(H) (Rifkin and Lippert, 2007).
    """
    counts = (weights > 0) & ~np.isnan(X).any(axis=1) & ~np.isnan(y).any(axis=1)
    X, y, weights = X[counts], y[counts], weights[counts]
    if intercept:
        X, y = (values - np.average(values, 0, weights) for values in (X, y))
    roots = np.sqrt(weights)[:, None]
    X, y = roots * X, roots * y
    # An intercept fits the direction of the roots exactly, so H is taken in the others.
    basis: Any = np.linalg.qr(roots, "complete")[0][:, 1:] if intercept else np.eye(len(y))
    values, vectors = np.linalg.eigh(basis.T @ (X @ X.T) @ basis)
    vectors, factors = basis @ vectors, 1 / (values.clip(min=0)[:, None] + ridges)
    solved = np.tensordot(vectors, factors[:, :, None] * (vectors.T @ y)[:, None], 1)
    errors = np.zeros((len(counts), *solved.shape[1:]))
    errors[counts] = solved / (np.square(vectors) @ factors)[:, :, None]
    return errors
