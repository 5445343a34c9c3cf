"""Correlated columns at their worst: few distinct rows, and noise that no column explains."""

import numpy as np

from synthetic import design


def rotated(rng, rows, columns, gap):
    return design(rng, rows, columns, 1 / gap)


def twins(rng, rows, columns, gap):
    X = design(rng, rows, columns)
    X[:, 1::2] = X[:, :-1:2] + gap * X[:, 1::2]
    return X


def factors(rng, rows, columns, gap):
    count = max(columns // 5, 1)
    return design(rng, rows, count) @ design(rng, count, columns) + gap * design(rng, rows, columns)


def lags(rng, rows, columns, gap):
    return design(rng, rows, 1) + gap * design(rng, rows, columns).cumsum(axis=1)


def a_rough_total(rng, rows, columns, gap):
    X = rng.lognormal(size=(rows, columns))
    X[:, -1] = X[:, :-1].sum(axis=1) + gap * np.sqrt(columns) * X[:, -1]
    return X


KINDS = [rotated, twins, factors, lags, a_rough_total]


def repeated_problem(rng, kind, columns, gap, distinct, rows, in_runs):
    """Each distinct row comes with both signs of its noise. The weak directions then have no
    chance effects, which would raise the size that errors are measured against."""
    X = kind(rng, distinct, columns, gap) + rng.choice([0, 3, 1000], columns)
    signal = (X[:, rng.integers(columns)] - X.mean()) / X.std(axis=0).max()
    signal *= rng.integers(2)
    noise = rng.standard_normal(distinct)
    X, y = np.vstack([X, X]), np.concatenate([signal + noise, signal - noise])
    order = np.tile(np.arange(len(y)), rows // len(y))
    if in_runs:
        order.sort()
    return X[order], y[order]
