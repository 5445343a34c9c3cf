"""Seeded regression problems."""

import numpy as np


def design(rng, rows, columns, condition=1.0):
    """Normal columns of spread near 1, whose singular values span a factor of `condition`."""
    X = rng.standard_normal((rows, columns))
    if condition == 1 or columns == 1:
        return X
    rotation = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    mixing = np.geomspace(1, 1 / condition, columns)[:, None] * rotation
    return X @ (mixing / np.linalg.norm(mixing, axis=0))


def response(rng, X, noise=1.0):
    """3 + effects of size near 1 + noise, whatever the offsets and units of X's columns."""
    X = np.asarray(X, np.float64).reshape(len(X), -1)
    sample = X[:: max(len(X) // 1000, 1)]
    spread = sample.std(axis=0)
    coef = rng.uniform(0.5, 2, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    coef /= np.where(spread > 0, spread, 1)
    return 3 + (X - sample.mean(axis=0)) @ coef + noise * rng.standard_normal(len(X))


def problem(rng, rows, columns, condition=1.0, noise=1.0):
    X = design(rng, rows, columns, condition)
    return X, response(rng, X, noise)


def large_rows(columns):
    """A row count past the size where the fast kernel starts, and no multiple of a tile."""
    return max(600_000 // (columns + 1) ** 2, 3000) | 1


def stream(sgd, X, y, size, weights=None):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        sgd.update(X[rows], y[rows], None if weights is None else weights[rows])
    return sgd
