"""Updates by thousands of entries, fewer than the columns."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gramian as gm

ROWS, COLUMNS, FIRST = 500, 16_000, 100


@pytest.fixture
def data(rng):
    """Rare words, some on the edge of being common, a flag and a timestamp."""
    words = np.c_[
        np.arange(27) * 590 + rng.integers(30, 590, (ROWS, 27)), rng.integers(0, 20, ROWS)
    ]
    # Entries so alike leave the rare columns' shared scale no part to play.
    entries = rng.uniform(1, 1.2, words.size), words.ravel(), 28 * np.arange(ROWS + 1)
    X = sp.csr_array(entries, (ROWS, COLUMNS))
    flag, time = rng.random(ROWS) < 0.5, rng.standard_normal(ROWS)
    y = 100 + X @ rng.normal(1, 1, COLUMNS) + 3 * flag + 2 * time + rng.standard_normal(ROWS)
    X = sp.hstack([X, sp.csr_array(np.c_[flag, 1.7e9 + time])], "csr")
    X.sum_duplicates()
    return X, y


def started(X, y, **options):
    return gm.SGD(**options).update(X[:60], y[:60]).update(X[60:FIRST], y[60:FIRST])


@pytest.mark.parametrize("ridge", [0, 3])
def test_a_chunk_learns_as_much_as_its_rows_one_by_one(data, simd, ridge):
    X, y = data
    whole, single = (started(X, y, ridge=ridge) for _ in range(2))
    whole.update(X[FIRST:], y[FIRST:])
    for i in range(FIRST, ROWS):
        single.update(X[[i]], y[[i]])
    losses = [np.sum(m.residuals(X, y) ** 2) + ridge * m.coef @ m.coef for m in (whole, single)]
    assert losses[0] < 1.2 * losses[1]


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_the_level_and_the_loss_cover_every_column(data, rng, dtype):
    X, y = data[0].astype(dtype), data[1].copy()
    weights, y[100] = np.r_[np.ones(FIRST), rng.uniform(0.1, 3, ROWS - FIRST)], np.nan
    sgd = started(X, y, ridge=2, missing="drop").update(X[FIRST:], y[FIRST:], weights[FIRST:])
    assert (sgd.nobs, sgd.n_dropped) == (ROWS - 1, 1)
    misses, weights[100] = np.nan_to_num(sgd.residuals(X, y)), 0
    assert np.average(misses, weights=weights) == pytest.approx(0, abs=1e-10)
    loss = np.average(misses[FIRST:] ** 2, weights=weights[FIRST:])
    assert sgd.history[-1] == pytest.approx(loss + 2 * sgd.coef @ sgd.coef / weights.sum(), 1e-9)


def test_duplicates_are_summed_and_a_pickle_resumes(data):
    X, y = data[0][:, :-1], data[1]
    X.resize(ROWS, 3 * COLUMNS)
    halves = sp.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    kept = started(X, y).update(X, y)
    saved = pickle.loads(pickle.dumps(kept))
    assert_array_equal(saved.update(halves, y).params, kept.update(X, y).params)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "missing value.*row 499"), (1e200, "magnitude")]
)
def test_a_bad_chunk_changes_nothing(data, value, message):
    X, y = data
    sgd = started(X, y)
    before, X.data[-2] = pickle.dumps(sgd), value
    with pytest.raises(ValueError, match=message):
        sgd.update(X, y)
    assert pickle.dumps(sgd) == before


@pytest.mark.parametrize("common", [False, True])
def test_a_pickle_resumes_at_every_stage(data, common):
    X, y = data
    X, kept = X if common else X[:, 30:-2], gm.SGD()
    for _ in range(3):
        saved = pickle.loads(pickle.dumps(kept))
        assert_array_equal(saved.update(X, y).params, kept.update(X, y).params)


def test_entries_that_jump_in_size_do_no_harm(rng):
    sgd, coef = gm.SGD(ridge=1e6), rng.standard_normal(20_000)
    for unit in (1, 1, 1e6, 1e8):
        words = (50 * 400 ** rng.random(9000)).astype(int)
        X = sp.csr_array((rng.standard_normal(9000), words, 30 * np.arange(301)), (300, 20_000))
        y = X @ coef
        assert sgd.update(unit * X, y).history[-1] < 1.5 * y.var()
