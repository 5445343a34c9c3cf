"""Columns with so few entries that their own scale is a poor guess."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gramian as gm

ENTRIES = {
    "uniform": lambda rng, count: rng.random(count),
    "normal": lambda rng, count: rng.standard_normal(count),
    "lognormal": lambda rng, count: rng.lognormal(size=count),
}


def hashed(rng, rows, columns, each, kind="normal"):
    places = np.repeat(np.arange(rows), each), rng.integers(0, columns, rows * each)
    return sp.csr_array((ENTRIES[kind](rng, rows * each), places), (rows, columns))


def stream(X, y, size):
    sgd = gm.SGD()
    for first in range(0, len(y), size):
        sgd.update(X[first : first + size], y[first : first + size])
    return sgd


def least_norm(X, y, new):
    dense = X.toarray()
    centre = dense.mean(axis=0)
    coef = np.linalg.lstsq(dense - centre, y - y.mean(), rcond=1e-10)[0]
    return new @ coef - centre @ coef + y.mean()


@pytest.mark.parametrize("kind", ENTRIES)
@pytest.mark.parametrize("unit", [1e-30, 1])
@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
def test_new_rows_are_predicted_as_by_the_least_norm(rng, kind, unit):
    X = hashed(rng, 2200, 1200, 10, kind) * unit
    y = X @ rng.standard_normal(1200) / unit + rng.standard_normal(2200)
    known, new = X[:200], X[200:]
    best = np.mean((least_norm(known, y[:200], new) - y[200:]) ** 2)
    models = [stream(known, y[:200], size) for size in (1, 20, 200)]
    models += [gm.SGD().fit(known, y[:200]), gm.SGD().fit(known.toarray(), y[:200])]
    for sgd in [*models, stream(known.toarray(), y[:200], 200)]:
        assert np.mean(sgd.residuals(new, y[200:]) ** 2) < 1.2 * best


def test_columns_in_other_units_are_learnt_beside_rare_ones(rng):
    words, dense = hashed(rng, 3000, 30_000, 4), rng.standard_normal((3000, 3))
    y = dense @ [5, 5, 5] + words @ rng.normal(0, 0.1, 30_000)
    X = sp.hstack([words, sp.csr_array(dense * [1e-9, 1e9, 1] + [0, 0, 1.7e9])], "csr")
    tall = X[:, -400:]
    for coef in (gm.SGD().fit(tall, y).coef, stream(tall, y, 100).coef):
        assert coef[-3:] == pytest.approx([5e9, 5e-9, 5], rel=0.05)
    wide = gm.SGD().fit(X[:1500], y[:1500])
    assert np.mean(wide.residuals(X[1500:], y[1500:]) ** 2) < 0.8 * y.var()


def test_rare_columns_in_units_of_their_own_reach_the_least_loss(rng):
    X = hashed(rng, 1000, 400, 1)[:, :60] @ sp.diags_array(np.geomspace(1e-20, 1e20, 60))
    X = X[:, np.unique(X.indices)]
    y = rng.standard_normal(1000)
    sgd = gm.SGD().fit(X, y)
    assert sgd.converged
    assert sgd.history[-1] == pytest.approx(gm.fit(X.toarray(), y).ssr / 1000, rel=1e-6)


@pytest.mark.parametrize("size", [2, 200])
def test_a_pickle_keeps_the_shared_scale(rng, size):
    X, y = hashed(rng, 402, 1000, 5), rng.standard_normal(402)
    kept = stream(X[:400], y[:400], size)
    saved = pickle.loads(pickle.dumps(kept))
    assert_array_equal(*(sgd.update(X[400:], y[400:]).params for sgd in (kept, saved)))


@pytest.mark.parametrize("dense", [False, True])
def test_a_stream_learns_rare_columns_in_units_of_their_own(rng, dense):
    X = hashed(rng, 400, 80, 1)
    y = X @ rng.standard_normal(80)
    X = X @ sp.diags_array(np.geomspace(1e-6, 1e6, 80))
    sgd = stream(X.toarray() if dense else X, y, 50)
    assert np.mean(sgd.residuals(X, y) ** 2) < 0.5 * y.var()
