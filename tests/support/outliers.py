"""The robust methods, clean data for them, and ways to spoil it."""

import numpy as np

SAMPLING = ["mm", "lts", "lmeds", "ransac"]
METHODS = ["huber", "bisquare", *SAMPLING]


def clean(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    truth = np.arange(1.0, columns + 2)
    return X, truth[0] + X @ truth[1:] + rng.normal(size=rows), truth


def vertical(rng, X, y):
    count = int(0.4 * len(y))
    y[:count] += rng.normal(60, 5, count)
    return count


def leverage(rng, X, y):
    count = int(0.3 * len(y))
    X[:count] = rng.normal(15, 1, X[:count].shape)
    y[:count] = rng.normal(-100, 1, count)
    return count
