"""What the estimators add to the native calls."""

import pytest
from sklearn import linear_model

import gramian as gm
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
