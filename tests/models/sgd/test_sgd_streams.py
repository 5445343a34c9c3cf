"""`SGD.update`, textbook steps, and saving."""

import _thread
import itertools
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from layouts import LAYOUTS
from reference import textbook_sgd
from synthetic import design, problem

STORAGE = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
pytestmark = pytest.mark.filterwarnings("ignore::gramian.ConvergenceWarning")


def stream(sgd, X, y, size, first=1):
    edges = [0, *range(first, len(y), size), len(y)]
    for begin, end in itertools.pairwise(edges):
        sgd.update(X[begin:end], y[begin:end])
    return sgd


def assert_near_least(sgd, X, y, **options):
    """Within a few times the noise in the closed form's own coefficients."""
    best = gm.fit(X, y, **options)
    gap = np.mean((sgd.predict(X) - best.predict(X)) ** 2)
    assert gap < 4 * len(best.params) * best.ssr / len(y) ** 2


@STORAGE
@pytest.mark.parametrize("size", [7, 1000, 20_000])
@pytest.mark.parametrize(
    "kind", ["offset", "tiny at first", "constant at first", "growing", "shrinking", "trend"]
)
def test_streams_whose_start_is_unrepresentative(rng, store, size, kind):
    rows = 10_000
    X, ramp = design(rng, rows, 5), np.geomspace(1e-3, 1, rows)
    X[:, 0] = {
        "offset": 1.7e9 + X[:, 0],
        "tiny at first": X[:, 0] * np.where(ramp < 0.03, 1e-9, 1),
        "constant at first": np.where(ramp < 0.03, 3, X[:, 0]),
        "growing": X[:, 0] * ramp,
        "shrinking": X[:, 0] * ramp[::-1],
        "trend": np.linspace(0, 4, rows),
    }[kind]
    y = (X - X[0]) @ [3, 1, -1, 2, 0] + rng.standard_normal(rows)
    X *= [1, 1e6, 1e-6, 1, 1]
    assert_near_least(stream(gm.SGD(), store(X), y, size), X, y)


@STORAGE
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"ridge": 1.0}])
def test_one_row_at_a_time(rng, store, options):
    X, y = problem(rng, 2000, 3)
    sgd = stream(gm.SGD(**options), store(X + 1), y, 1)
    assert_near_least(sgd, X + 1, y, **options)
    assert (sgd.nobs, len(sgd.history), sgd.converged) == (2000, 2000, False)


@STORAGE
@pytest.mark.parametrize("ridge", [5e3, 1e5, 1e9])
@pytest.mark.parametrize(("condition", "size"), [(1, 500), (30, 50), (30, 5000)])
def test_ridge_is_added_once_to_the_rows_seen(rng, store, ridge, condition, size):
    X, y = problem(rng, 40_000, 3, condition)
    best = gm.fit(X, y, ridge=ridge).coef
    coef = stream(gm.SGD(ridge=ridge), store(X), y, size).coef
    assert np.linalg.norm(coef - best) < 0.04 * np.linalg.norm(best)


@STORAGE
def test_streams_that_rest_on_a_few_rows_do_not_diverge(rng, store):
    for _ in range(150):
        rows, columns, size = rng.integers(10, 120), rng.integers(1, 15), rng.choice([2, 3, 10])
        X = design(rng, rows, columns) * np.geomspace(1, 0.01, rows)[:, None]
        y, weights = rng.standard_normal(rows), np.exp(rng.choice([0, 5]) * rng.normal(size=rows))
        sgd = gm.SGD()
        for part in np.array_split(np.arange(rows), rows // size):
            sgd.update(store(X[part]), y[part], weights[part])
        flat = y - np.average(y, weights=weights)
        assert weights @ sgd.residuals(X, y) ** 2 < 1.2 * weights @ flat**2


def test_a_long_stream_follows_a_difference_of_correlated_columns(rng):
    a, b, noise = rng.standard_normal((3, 100_000))
    X, y = np.column_stack([a, a + 0.1 * b]), b + 0.1 * noise
    assert_allclose(stream(gm.SGD(), X, y, 200).coef, [-10, 10], rtol=0.1)


def test_a_model_that_a_chunk_proves_worse_than_the_mean_is_dropped(rng):
    X, y = problem(rng, 20, 5)
    X, y, weights = np.r_[X, X], np.r_[1e4 * y, y], np.repeat([1e-12, 1], 20)
    sgd = gm.SGD().update(X[:20], y[:20], weights[:20]).update(X[20:], y[20:], weights[20:])
    assert np.mean(sgd.residuals(X[20:], y[20:]) ** 2) < 1.01 * y[20:].var()


def test_a_column_of_ones_stands_in_for_the_intercept(rng):
    x = rng.standard_normal(5000)
    X, y = np.column_stack([1e9 + x, np.ones(5000)]), 2 * x + rng.standard_normal(5000)
    assert_near_least(stream(gm.SGD(intercept=False), X, y, 100), X, y, intercept=False)


@STORAGE
def test_chunks_with_no_usable_row(rng, store):
    X, y = problem(rng, 100, 2)
    sgd = (
        gm.SGD(missing="drop")
        .update([], [])
        .update(store(X[:0]), y[:0])
        .update(store(X), y * np.nan)
    )
    sgd.update(store(X), y).update(store(X), y, np.zeros(100))
    assert_array_equal(sgd.params, gm.SGD().update(store(X), y).params)
    assert (sgd.nobs, sgd.n_dropped, len(sgd.history)) == (100, 100, 1)


@STORAGE
@pytest.mark.parametrize("batch_size", [1, 4, 290])
@pytest.mark.parametrize("intercept", [True, False])
def test_textbook_steps(rng, simd, store, batch_size, intercept):
    X, y = problem(rng, 301, 5)
    X *= rng.random(X.shape) < 0.6
    weights = rng.uniform(0.5, 2, len(y))
    options = {"batch_size": batch_size, "intercept": intercept, "ridge": 20.0}
    sgd = gm.SGD(learning_rate=0.02, epochs=3, shuffle=False, **options).fit(store(X), y, weights)
    expected = textbook_sgd(X, y, 0.02, 3, weights=weights, **options)
    assert_allclose(sgd.params, expected[int(not intercept) :], rtol=1e-11)
    total = weights @ sgd.residuals(X, y) ** 2 + 20 * sgd.coef @ sgd.coef
    assert sgd.history[-1] == pytest.approx(total / weights.sum(), rel=1e-11)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_textbook_steps_over_long_rows(rng, simd, dtype):
    X, y = problem(rng, 300, 37)
    X, weights = X.astype(dtype), rng.uniform(0.5, 2, 300)
    options = {"learning_rate": 0.005, "epochs": 2}
    sgd = gm.SGD(shuffle=False, **options).fit(X, y, weights)
    expected = textbook_sgd(X.astype(float), y, 0.005, 2, weights=weights)
    assert_allclose(sgd.params, expected, atol=1e-11)
    shuffled = [gm.SGD(**options).fit(store(X), y).params for store in (np.asarray, sp.csr_array)]
    assert_allclose(*shuffled, atol=1e-11)


@pytest.mark.parametrize("layout", [*LAYOUTS, sp.csr_array])
@pytest.mark.parametrize("columns", [3, 8, 21])
@pytest.mark.parametrize("batch_size", [1, 7, 280])
def test_shuffled_textbook_steps_take_whole_batches(rng, layout, columns, batch_size):
    X, y = problem(rng, 601, columns)
    weights = rng.uniform(0.5, 2, 601)
    options = {"epochs": 1, "batch_size": batch_size}
    # A row's own coefficient shrinks at each later step, which shows its place in the order.
    probe = gm.SGD(learning_rate=1e-3, ridge=601, intercept=False, **options)
    sizes = np.minimum(batch_size, 601 - np.arange(601) // batch_size * batch_size)
    order = np.argsort(probe.fit(np.eye(601), sizes).coef, kind="stable")
    coef, intercept = np.zeros(columns), 0.0
    for batch in np.split(order, np.flatnonzero(np.diff(order // batch_size)) + 1):
        pulls = 0.01 * weights[batch] * (X[batch] @ coef + intercept - y[batch]) / len(batch)
        coef, intercept = coef * (1 - 0.05 / 601) - pulls @ X[batch], intercept - pulls.sum()
    sgd = gm.SGD(learning_rate=0.01, ridge=5, **options).fit(layout(X), y, weights)
    assert_allclose(sgd.params, np.r_[intercept, coef], atol=1e-12)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("batch_size", [1, 5])
@pytest.mark.parametrize("kind", ["nan", "masked", "mixed", "half", "sparse", "long sparse"])
def test_textbook_steps_skip_missing_rows(rng, simd, kind, batch_size, shuffle):
    X = rng.integers(-2, 3, (300, 11)).astype(float)
    y, weights, gaps = rng.standard_normal(300), rng.uniform(0.5, 2, 300), X.copy()
    gaps[5, 10] = y[290] = weights[17] = np.nan
    stored = {
        "nan": lambda: gaps,
        "masked": lambda: np.ma.array(X.astype(np.int16), mask=np.isnan(gaps)),
        "mixed": lambda: pd.DataFrame(gaps).astype({0: "i1", 3: "f4", 4: "m8[s]", 10: "Int64"}),
        "half": lambda: gaps.astype(np.float16),
        "sparse": lambda: sp.csr_array(gaps.astype(np.float32)),
        "long sparse": lambda: sp.csr_array(gaps.astype(np.longdouble)),
    }[kind]()
    options = {"learning_rate": 0.01, "batch_size": batch_size, "shuffle": shuffle, "ridge": 3}
    sgd = gm.SGD(missing="drop", **options).update(stored, y, weights)
    weights[[5, 17, 290]] = 0
    expected = gm.SGD(**options).update(X, np.nan_to_num(y), weights)
    assert_allclose(sgd.params, expected.params, atol=1e-13)
    assert sgd.n_dropped == 3


@pytest.mark.parametrize("columns", [0, 40])
def test_threads_change_no_textbook_step(rng, columns):
    X, y = rng.standard_normal((30_000, columns)), rng.standard_normal(30_000)
    one, three = (gm.SGD(learning_rate=1e-3, threads=t).update(X, y).params for t in (1, 3))
    assert_array_equal(one, three)
    in_order = gm.SGD(learning_rate=1e-3, shuffle=False, threads=3).update(X, y)
    assert_allclose(in_order.params, textbook_sgd(X, y, 1e-3, 1), atol=1e-13)


def test_textbook_updates_match_after_every_step(rng):
    X, y = problem(rng, 30, 3)
    sgd = gm.SGD(learning_rate=0.05, batch_size=1, shuffle=False)
    for i in range(30):
        sgd.update(X[i : i + 1], y[i : i + 1])
        assert_allclose(sgd.params, textbook_sgd(X[: i + 1], y[: i + 1], 0.05, 1), rtol=1e-12)


def test_textbook_steps_are_those_of_scikit_learn(rng):
    peer = pytest.importorskip("sklearn.linear_model").SGDRegressor(
        alpha=0.1, learning_rate="constant", eta0=0.01, shuffle=False, max_iter=4, tol=None
    )
    X, y = problem(rng, 200, 4)
    sgd = gm.SGD(ridge=0.1 * 200, learning_rate=0.01, shuffle=False, epochs=4).fit(X, y)
    assert_allclose(sgd.params, np.r_[peer.fit(X, y).intercept_, peer.coef_], rtol=1e-10)


@pytest.mark.parametrize("rows", [1, 2, 3, 16, 17, 100])
def test_a_shuffle_takes_each_row_once(rows):
    options = {"learning_rate": 0.5, "epochs": 1, "intercept": False}
    assert_array_equal(gm.SGD(**options).fit(np.eye(rows), np.ones(rows)).coef, 0.5)


def test_textbook_converges_only_where_its_noise_allows(rng):
    X, y = problem(rng, 200, 3)
    assert not gm.SGD(learning_rate=0.05).fit(X, y).converged
    assert not gm.SGD(learning_rate=1e-9).fit(X, y).converged
    sgd = gm.SGD(learning_rate=0.5, batch_size=200).fit(X, y)
    assert sgd.converged
    assert sgd.history[-1] == pytest.approx(gm.fit(X, y).ssr / 200, rel=1e-6)


@STORAGE
@pytest.mark.parametrize("method", ["fit", "update"])
def test_divergence_is_an_error_that_changes_nothing(store, method):
    x = np.arange(100.0, 900, 100)[:, None]
    sgd = gm.SGD(learning_rate=0.01).update(x / 1000, x[:, 0])
    before = pickle.dumps(sgd)
    with pytest.raises(ValueError, match=r"diverged with learning_rate=0\.01"):
        getattr(sgd, method)(store(x), 2 * x[:, 0] + 1)
    assert pickle.dumps(sgd) == before


@pytest.mark.parametrize("learning_rate", ["auto", 0.01])
def test_pickles_resume_exactly(rng, learning_rate):
    X, y = problem(rng, 900, 4)
    kept = gm.SGD(seed=5, ridge=2, learning_rate=learning_rate)
    saved = pickle.loads(pickle.dumps(kept))
    for method, rows in [("fit", slice(300)), ("update", slice(300, 600)), ("update", slice(900))]:
        getattr(kept, method)(X[rows], y[rows])
        saved = pickle.loads(pickle.dumps(getattr(saved, method)(X[rows], y[rows])))
        assert_array_equal(saved.params, kept.params)
        assert_array_equal(saved.history, kept.history)
        assert saved.converged == kept.converged


def test_foreign_states_are_refused(rng):
    sgd = gm.SGD().fit(*problem(rng, 50, 2))
    with pytest.raises(ValueError, match="99"):
        gm.SGD().__setstate__((99, *sgd.__getstate__()[1:]))
    state = sgd._state()
    with pytest.raises(ValueError, match="wrong size for peak"):
        gm.SGD._from_state(state | {"ledger": state["ledger"] | {"peak": np.zeros(1)}})


def test_updates_from_several_threads_lose_no_row(rng):
    X, y = problem(rng, 2000, 3)
    sgd = gm.SGD()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sgd.update(X, y), range(40)))
    assert sgd.nobs == 80_000


@pytest.mark.parametrize("learning_rate", ["auto", 0.01])
def test_ctrl_c_changes_nothing(rng, learning_rate):
    X, y = problem(rng, 10, 3)
    sgd = gm.SGD(learning_rate=learning_rate).update(X, y)
    before, start = pickle.dumps(sgd), time.monotonic()
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sgd.update(np.broadcast_to(X[0], (10**11, 3)), np.broadcast_to(y[0], 10**11))
    assert time.monotonic() - start < 5
    assert pickle.dumps(sgd) == before
