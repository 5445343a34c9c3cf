"""The lasso and cross-validation, on columns with correlations of a third."""

import numpy as np
from sklearn import linear_model

import gramian as gm
from gramian.sklearn import RidgeCV
from harness import sizes


def correlated(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + np.sqrt(0.5) * rng.standard_normal((rows, 1))
    return X, X[:, :20] @ rng.standard_normal(20) + 3 * rng.standard_normal(rows)


@sizes(500_000)
def test_lasso(bench, rows):
    X, y = correlated(rows, 50)
    peer = linear_model.Lasso(0.05, precompute=True)
    peers = {"Lasso, precomputed": lambda: peer.fit(X, y)}
    bench.race("a lasso, 50 columns", lambda: gm.fit(X, y, lasso=0.1 * rows), peers, 4)


@sizes(200_000)
def test_cross_validated_path(bench, rows):
    X, y = correlated(rows, 50)
    peers = {"LassoCV": lambda: linear_model.LassoCV(cv=5).fit(X, y)}
    bench.race("a lasso path, 5 folds", lambda: gm.fit_path(X, y, folds=5).best, peers, 100)


@sizes(100_000)
def test_leave_one_out(bench, rows):
    X, y = correlated(rows, 50)
    alphas = np.geomspace(0.01, 1e4, 50)
    peers = {"RidgeCV": lambda: linear_model.RidgeCV(alphas).fit(X, y)}
    bench.race("`RidgeCV`, 50 penalties", lambda: RidgeCV(alphas).fit(X, y), peers, 30)


@sizes(1000, small=100)
def test_wide_lasso(bench, rows):
    X, y = correlated(rows, 10 * rows)
    peer = linear_model.Lasso(0.5, tol=1e-9, max_iter=100_000)
    peers = {"Lasso, tol=1e-9": lambda: peer.fit(X, y)}
    bench.race("a lasso, 10 columns a row", lambda: gm.fit(X, y, lasso=rows), peers, 1)
