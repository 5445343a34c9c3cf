"""Models of sparse rows that past versions pickled, in each layout. No fixture is ever remade."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import gramian as gm

FIXTURES = Path(__file__).parent / "fixtures"
ROWS, COLUMNS = 200, 320
STEPS = np.arange(ROWS)
PLACES = np.c_[0 * STEPS, 1 + STEPS % 7, 8 + STEPS**2 % 311]
VALUES = np.c_[np.cos(STEPS), 1 + np.sin(3 * STEPS) / 2, 1 + STEPS % 3 / 4]
X = sp.csr_array((VALUES.ravel(), PLACES.ravel(), 3 * np.arange(ROWS + 1)), (ROWS, COLUMNS))
Y = 5 + X @ np.sin(np.arange(1, COLUMNS + 1)) + np.cos(7 * STEPS) / 10


def stream(sgd, rows):
    for first in range(rows.start, rows.stop, 10):
        sgd.update(X[first : first + 10], Y[first : first + 10])
    return sgd


MODELS = {
    "short chunks": lambda: stream(gm.SGD(ridge=1), range(100)),
    "scaled": lambda: stream(gm.SGD(ridge=5, learning_rate=0.05), range(100)),
    "short fit": lambda: gm.SGD(ridge=1, tol=1e-12).fit(X[:15], Y[:15]),
    "long fit": lambda: gm.SGD(ridge=1, tol=1e-12).fit(X[:100], Y[:100]),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_it_opens_and_goes_on(name, version):
    stored, params, later = pickle.loads((FIXTURES / f"sgd-{version}.pickle").read_bytes())[name]
    assert (stored.__getstate__()["model"]["scale"] < 1) == (name == "scaled")
    assert_allclose(stored.params, params, rtol=1e-13)
    assert_allclose(stored.predict(X), X @ params[1:] + params[0], rtol=1e-13)
    fresh = MODELS[name]()
    assert (stored.nobs, stored.converged) == (fresh.nobs, fresh.converged)
    assert_allclose(stream(stored, range(100, 150)).update(X, Y).params, later, atol=1e-5)
