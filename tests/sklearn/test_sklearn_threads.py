"""Threads that share an estimator."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from gramian.sklearn import LinearRegression, Ridge, SGDRegressor
from synthetic import problem

THREADS = 4


@pytest.fixture(autouse=True)
def _frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", [LinearRegression, Ridge, SGDRegressor])
def test_no_row_is_lost_and_no_result_is_stale(kind, store, rng):
    X, y = problem(rng, 8000, 3)
    start = threading.Barrier(THREADS)

    def feed(model, rows):
        start.wait()
        for chunk in np.split(rows, 4):
            model.partial_fit(store(X[chunk]), y[chunk])
            assert np.isfinite([*model.coef_, *model.predict(X[:2])]).all()

    for _ in range(5):
        model = kind()
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(feed, [model] * THREADS, np.split(np.arange(len(X)), THREADS)))
        assert model.result_.nobs == len(X)
        assert_array_equal(model.coef_, model.result_.coef)
        assert_array_equal(pickle.loads(pickle.dumps(model)).coef_, model.coef_)
        if kind is SGDRegressor:
            assert model.t_ == len(X) + 1
        else:
            assert_allclose(model.coef_, kind().fit(X, y).coef_, rtol=1e-11)
