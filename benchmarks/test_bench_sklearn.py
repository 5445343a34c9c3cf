"""What the estimators add to the native calls."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn import linear_model

import gramian as gm
from fitting import shape
from gramian.sklearn import LinearRegression, Ridge, SGDRegressor
from synthetic import problem

PAIRS = {
    "LinearRegression": (LinearRegression(), gm.fit),
    "Ridge": (Ridge(), lambda X, y: gm.fit(X, y, ridge=1)),
    "SGDRegressor": (SGDRegressor(penalty=None, random_state=0), lambda X, y: gm.SGD().fit(X, y)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_fit(bench, rng, name):
    X, y = problem(rng, 2_000_000, 10)
    estimator, native = PAIRS[name]
    job = f"{name}.fit, 2e6 x 10"
    bench.within(job, lambda: estimator.fit(X, y), lambda: native(X, y), 1.1, "the native call")


def test_predict(bench, rng):
    X, y = problem(rng, 2_000_000, 10)
    estimator, fit = LinearRegression().fit(X, y), gm.fit(X, y)
    job = "LinearRegression.predict, 2e6 x 10"
    bench.within(job, lambda: estimator.predict(X), lambda: fit.predict(X), 1.1, "the native call")


def test_small_fit(bench, rng):
    X, y = problem(rng, 100, 3)
    peers = {"scikit-learn": lambda: linear_model.LinearRegression().fit(X, y)}
    bench.race("LinearRegression.fit, 100 x 3", lambda: LinearRegression().fit(X, y), peers)


def test_score(bench, rng):
    X, y = problem(rng, 2_000_000, 10)
    ours, theirs = Ridge().fit(X, y), linear_model.Ridge().fit(X, y)
    peers = {"scikit-learn": lambda: theirs.score(X, y)}
    bench.race("Ridge.score, 2e6 x 10", lambda: ours.score(X, y), peers, 2)


@pytest.mark.parametrize(
    ("rows", "columns", "entries"), [(1_000_000, 300, 5), (50_000, 1000, 10)], ids=str
)
@pytest.mark.parametrize("rival", ["exact", "iterative"])
def test_sparse_fit(bench, rng, rows, columns, entries, rival):
    """scikit-learn has only iterative solvers for this, which by default stop at four digits."""
    X = scipy.sparse.random_array((rows, columns), density=entries / columns, format="csr", rng=rng)
    y = X @ rng.standard_normal(columns) + rng.standard_normal(rows)

    def normal_equations():
        mean = X.mean(axis=0)
        gram = (X.T @ X).toarray() - rows * np.outer(mean, mean) + np.eye(columns)
        return scipy.linalg.solve(gram, X.T @ (y - y.mean()), assume_a="pos", check_finite=False)

    tol = 1e-12 if rival == "exact" else 1e-4
    peers = {
        f"Ridge, {name}, tol={tol:g}": partial(linear_model.Ridge(solver=name, tol=tol).fit, X, y)
        for name in ("sparse_cg", "lsqr")
    }
    if rival == "exact":
        peers["SciPy's XᵀX and Cholesky"] = normal_equations
    job = f"Ridge.fit, sparse {shape(rows, columns)}, {entries} entries a row, {rival} peers"
    bench.race(job, lambda: Ridge().fit(X, y), peers, 2 if columns < 1000 else 1)
