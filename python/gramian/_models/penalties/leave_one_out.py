"""Each row's error under ridge fits of all the other rows: its residual over 1 - its leverage.

Errors are by row, penalty and target, and are multiplied by the roots of the weights.
"""

from functools import partial
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.penalty import Penalty
from gramian._base.types import Floats
from gramian._core import penalties as core
from gramian._data import Roles, Sample
from gramian._models.penalties.folds import MAX_FOLD_ENTRIES, Assignment, sum_by_fold
from gramian._models.problem import ReadOptions, Summed

# One factorisation serves penalties up to this many times its own, and loses as many digits.
_WIDEST_BAND = 1e7
_MOST_REFITS_IN_A_PASS = 64


def of_many_rows(
    summed: Summed, given: Roles, reading: ReadOptions, ridges: Floats, by_row: bool
) -> tuple[Floats, Floats]:
    """The sums of squared errors, and if `by_row` the errors, from another pass."""
    sums, errors = _by_leverage(summed, ridges, by_row, reading.threads)
    if not np.isnan(sums).any():
        return sums, errors
    if not by_row:
        errors = _by_leverage(summed, ridges, True, reading.threads)[1]
    unknown = np.isnan(errors.sum(axis=2))
    rows, light = np.flatnonzero(unknown.any(axis=1)), np.flatnonzero(unknown.any(axis=0))
    room = MAX_FOLD_ENTRIES // summed.moments.terms**2 - 1
    for some in np.array_split(rows, -(-len(rows) // min(room, _MOST_REFITS_IN_A_PASS))):
        errors[np.ix_(some, light)] = _by_refitting(
            given, reading, ridges[light], some, len(errors)
        )
    return np.einsum("ikt,ikt->kt", errors, errors), errors


def _by_refitting(
    given: Roles, reading: ReadOptions, ridges: Floats, rows: Any, length: int
) -> Floats:
    """For rows that alone decide some coefficient. Each is a fold, and the rest are one more."""
    folds = list(range(len(rows) + 1))
    codes = np.full(length, len(rows), np.int32)
    codes[rows] = folds[:-1]
    parts = list(sum_by_fold(given, Assignment(folds, codes), reading)[1].values())
    splits = [([j for j in folds if j != k], -1, 1.0) for k in folds[:-1]]
    penalties = [Penalty(ridge) for ridge in ridges.tolist()]
    paths = core.trace_paths(parts, splits, penalties, reading.intercept, reading.threads)
    errors = []
    for row, params in zip(parts[:-1], paths, strict=True):
        x, y = np.split(row.mean(), [row.terms])
        predicted = (params @ np.r_[1, x]).reshape(len(ridges), -1)
        errors.append(np.sqrt(row.weight) * (y - predicted))
    return np.array(errors)


def _by_leverage(
    summed: Summed, ridges: Floats, by_row: bool, threads: int
) -> tuple[Floats, Floats]:
    """NaN where a leverage is too near 1."""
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
    moments, penalties = summed.moments, [Penalty(ridge) for ridge in ridges.tolist()]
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
    are H y / diag(H) (Rifkin and Lippert, 2007). Only rows of positive weight are read.
    """
    counts = weights > 0
    X, y, weights = X[counts], y[counts], weights[counts]
    if intercept:
        X, y = (values - np.average(values, 0, weights) for values in (X, y))
    roots = np.sqrt(weights)[:, None]
    X, y = roots * X, roots * y
    # An intercept fits the direction of the roots exactly, so H is taken in the others.
    basis: Any = np.linalg.qr(roots, "complete")[0][:, 1:] if intercept else np.eye(len(y))
    values, vectors = np.linalg.eigh(basis.T @ (X @ X.T) @ basis)
    if values[-1] > _WIDEST_BAND * (values[0] + ridges.min()):
        # The products have rounded the small directions away. A QR of the columns, from the
        # largest down, keeps them.
        columns = (X.T @ basis)[np.argsort(-np.abs(X).max(axis=0))]
        _, singular, axes = np.linalg.svd(np.linalg.qr(columns, "r"))
        values, vectors = np.pad(singular**2, (0, len(axes) - len(singular))), axes.T
    vectors, factors = basis @ vectors, 1 / (values.clip(min=0)[:, None] + ridges)
    # A row that is no combination of the others has no part in a null direction. A light ridge
    # would magnify what rounding gives it.
    vectors[(abs(vectors) < 1e-12) & (values < 1e-28 * values.max())] = 0
    solved = np.tensordot(vectors, factors[:, :, None] * (vectors.T @ y)[:, None], 1)
    errors = np.zeros((len(counts), *solved.shape[1:]))
    errors[counts] = solved / (np.square(vectors) @ factors)[:, :, None]
    return errors
