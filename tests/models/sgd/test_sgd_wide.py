"""Updates by chunks with fewer entries than columns, which leave the other columns alone."""

import _thread
import gc
import pickle
import time

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from synthetic import stream

ROWS, COLUMNS = 12_000, 1500


@pytest.fixture
def data(rng):
    """Words of Zipf's frequencies, a flag and a timestamp."""
    odds = 1 / np.arange(1, COLUMNS - 1)
    places = np.repeat(np.arange(ROWS), 6), rng.choice(COLUMNS - 2, 6 * ROWS, p=odds / odds.sum())
    words = sp.csr_array((rng.uniform(0.5, 2, 6 * ROWS), places), (ROWS, COLUMNS - 2))
    flag, time = rng.random(ROWS) < 0.5, rng.standard_normal(ROWS)
    y = 100 + words @ rng.normal(1, 1, COLUMNS - 2) + 3 * flag + 2 * time + rng.normal(size=ROWS)
    return sp.hstack([words, sp.csr_array(np.c_[flag, 1.7e9 + time])], "csr"), y


@pytest.mark.parametrize("ridge", [0, 10, 3000])
@pytest.mark.parametrize("constant", ["intercept", "none"])
def test_short_chunks_learn_as_much_as_one_long_one(data, ridge, constant):
    X, y = data
    if constant == "none":
        X, y = X[:, :-1], y - 100
    options = {"ridge": ridge, "intercept": constant == "intercept"}
    short, long = (stream(gm.SGD(**options), X, y, size) for size in (20, ROWS))
    losses = [np.sum(m.residuals(X, y) ** 2) + ridge * m.coef @ m.coef for m in (short, long)]
    assert losses[0] < 1.05 * losses[1]


def test_a_ridge_that_dominates(data):
    X, y = data
    best = gm.SGD(ridge=1e5).fit(X, y).coef
    coef = stream(gm.SGD(ridge=1e5), X, y, 20).coef
    assert coef @ best / (best @ best) == pytest.approx(1, abs=0.04)
    assert coef[100:-2].sum() == pytest.approx(best[100:-2].sum(), rel=0.15)


@pytest.mark.parametrize("sizes", [[10], [1, 30, 900, 5, 5]])
def test_columns_left_out_still_count(data, rng, sizes):
    X, y = data
    sgd, end, weights = gm.SGD(ridge=2), 0, rng.uniform(0.1, 3, ROWS)
    for size in sizes * (40 // len(sizes)):
        rows, end = slice(end, end + size), end + size
        sgd.update(X[rows], y[rows], weights[rows])
        misses = sgd.residuals(X[:end], y[:end])
        assert np.average(misses, weights=weights[:end]) == pytest.approx(0, abs=1e-10)
        loss = np.average(misses[rows] ** 2, weights=weights[rows])
        penalty = 2 * sgd.coef @ sgd.coef / weights[:end].sum()
        assert sgd.history[-1] == pytest.approx(loss + penalty, rel=1e-9, abs=1e-20)
    assert_allclose(sgd.predict(X[:9].toarray()), X[:9] @ sgd.coef + sgd.intercept, atol=1e-4)
    end += 3
    state = sgd.update(X[end - 3 : end].toarray(), y[end - 3 : end], weights[end - 3 : end])
    dense = X[:end].toarray()
    squares = weights[:end] @ (dense - np.average(dense, 0, weights[:end])) ** 2
    assert_allclose(state._state()["ledger"]["squares"], squares, rtol=1e-6)


@pytest.mark.parametrize("ridge", [0, 5, 1000])
def test_textbook_steps_are_those_of_dense_rows(data, ridge):
    X, y = data[0][:200, :-1], data[1][:200]
    options = {"learning_rate": 0.01, "shuffle": False, "ridge": ridge}
    sparse, dense = (stream(gm.SGD(**options), rows, y, 10) for rows in (X, X.toarray()))
    assert_allclose(sparse.params, dense.params, rtol=1e-11)
    assert_allclose(sparse.history, dense.history, rtol=1e-9)


def test_textbook_decay_past_the_range_of_a_double(data):
    X, y = data[0][:2000, :-1], data[1][:2000]
    estimator = pytest.importorskip("gramian.sklearn").SGDRegressor
    options = {"alpha": 50, "learning_rate": "constant", "eta0": 0.01, "shuffle": False}
    sparse, dense = estimator(**options), estimator(**options).partial_fit(X.toarray(), y)
    for first in range(0, 2000, 20):
        sparse.partial_fit(X[first : first + 20], y[first : first + 20])
    assert_allclose(sparse.predict(X), dense.predict(X), rtol=1e-11)
    assert_allclose(sparse.coef_, dense.coef_, rtol=1e-9, atol=1e-250)


@pytest.mark.parametrize("ridge", [0, 2])
def test_threads_change_no_bit_of_a_wide_model(rng, ridge):
    columns, starts = rng.integers(0, 300_000, 400_000), np.arange(0, 400_001, 40)
    X = sp.csr_array((rng.random(400_000), columns, starts), (10_000, 300_000))
    y = X @ rng.standard_normal(300_000)
    one, three = (
        stream(gm.SGD(ridge=ridge, threads=threads), X, y, 2500).update(X, y) for threads in (1, 3)
    )
    assert_array_equal(one.params, three.params)
    assert_allclose(one.predict(X), X @ one.coef + one.intercept, atol=1e-12)
    assert one.residuals(X, y).mean() == pytest.approx(0, abs=1e-12)
    assert one.residuals(X, y).var() < y.var() / 2


@pytest.mark.parametrize("learning_rate", ["auto", 0.01])
@pytest.mark.filterwarnings("ignore::gramian.ConvergenceWarning")
def test_empty_columns_change_no_fit(data, learning_rate):
    X, y = data[0][:100, : COLUMNS - (learning_rate != "auto")], data[1][:100]
    used = np.unique(X.indices)
    options = {"learning_rate": learning_rate, "ridge": 1, "epochs": 5}
    wide, narrow = gm.SGD(**options).fit(X, y), gm.SGD(**options).fit(X[:, used], y)
    assert_array_equal(wide.coef[used], narrow.coef)
    assert_array_equal(wide.history, narrow.history)
    assert np.count_nonzero(wide.coef) == len(used)
    assert_allclose(wide.predict(X), narrow.predict(X[:, used]), rtol=1e-13)
    wide.update(X, y)
    assert_allclose(wide.predict(X), narrow.update(X[:, used], y).predict(X[:, used]), rtol=1e-6)


def test_a_constant_among_empty_columns_is_named():
    X = np.zeros((8, 1000))
    X[:, 500], X[:, 900] = 3, np.arange(8)
    with pytest.warns(gm.RankWarning, match=r"columns: 'x501'\. Their"):
        assert gm.SGD().fit(sp.csr_array(X), 2 * X[:, 900]).coef[900] == pytest.approx(2)
    with pytest.raises(ValueError, match="no rows to fit"):
        gm.SGD().fit(sp.csr_array(X), np.ones(8), np.zeros(8))


def test_a_row_is_predicted_alike_alone_and_among_others(data):
    X, y = data
    for sgd in (stream(gm.SGD(), X[:600], y[:600], 20), gm.SGD().update(X, y)):
        expected = sgd.predict(X[:20].toarray())
        assert_allclose(sgd.predict(X[:20]), expected, rtol=1e-14)
        assert_allclose([sgd.predict(X[[i]])[0] for i in range(20)], expected, rtol=1e-14)


@pytest.mark.parametrize("learning_rate", ["auto", 0.01])
def test_pickles_that_keep_their_rows_resume_exactly(data, learning_rate):
    X, y = data if learning_rate == "auto" else (data[0][:, :-1], data[1])
    kept = gm.SGD(ridge=1, learning_rate=learning_rate, keep_rows=True)
    saved = pickle.loads(pickle.dumps(stream(kept, X[:300], y[:300], 10)))
    for sgd in (kept, saved):
        stream(sgd, X[300:600], y[300:600], 10).update(X, y)
    assert_array_equal(saved.params, kept.params)
    assert_array_equal(saved.history, kept.history)


def test_ctrl_c_leaves_whole_updates(data, request):
    X, y = data[0][:100], data[1][:100]
    sgd = gm.SGD().update(X, y)
    gc.disable()  # A collector's callback would swallow the interrupt.
    request.addfinalizer(gc.enable)

    def interrupt_soon():
        time.sleep(0.002)
        _thread.interrupt_main()

    def update_for_ever():
        _thread.start_new_thread(interrupt_soon, ())
        while True:
            sgd.update(X, y)

    for _ in range(30):
        with pytest.raises(KeyboardInterrupt):
            update_for_ever()
        assert sgd.nobs == 100 * len(sgd.history)


def test_bad_and_empty_chunks_change_nothing(data):
    X, y = data
    sgd = stream(gm.SGD(), X[:50], y[:50], 10)
    before = pickle.dumps(sgd)
    for value, column, message in [
        (np.nan, 1400, "missing value.*row 0, column 1400"),
        (1e200, 1400, "column 1400.*magnitude|magnitude.*column 1400"),
        (1.0, COLUMNS, "malformed"),
    ]:
        chunk = sp.csr_array(([value], [0], [0, 1]), (1, COLUMNS))
        chunk.indices[0] = column
        with pytest.raises(ValueError, match=message):
            sgd.update(chunk, [1.0])
    for form in (X[:0], X[:5], X[:500], X[:0].toarray(), X[:5].toarray()):
        rows = form.shape[0]
        sgd.update(form, y[:rows], np.zeros(rows))
        assert pickle.dumps(sgd) == before
    assert sgd.update(sp.csr_array((3, COLUMNS)), y[:3]).nobs == 53


@pytest.mark.parametrize("learning_rate", ["auto", 0.01])
@pytest.mark.parametrize("size", [10, 1000])
def test_a_stream_may_start_with_missing_rows(data, learning_rate, size):
    X, y = data[0][:, :-1], data[1]
    plain, gapped = (gm.SGD(missing="drop", learning_rate=learning_rate) for _ in range(2))
    gapped = pickle.loads(pickle.dumps(gapped.update(X[:3], np.full(3, np.nan))))
    for sgd in (plain, gapped):
        stream(sgd, X[: 2 * size], y[: 2 * size], size)
    assert_array_equal(gapped.params, plain.params)
    assert gapped.n_dropped == 3


def test_a_long_chunk_of_missing_rows_is_only_counted(data):
    X, y = data
    plain, gapped = (stream(gm.SGD(missing="drop"), X[:50], y[:50], 10) for _ in range(2))
    assert gapped.update(X[:500], np.full(500, np.nan)).n_dropped == 500
    for sgd in (plain, gapped):
        sgd.update(X[50:60], y[50:60])
    assert_array_equal(gapped.params, plain.params)
