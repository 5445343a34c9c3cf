"""`gm.SGD` beside scikit-learn's SGDRegressor.

Our epoch is a whole `fit(epochs=1)`: it also finds the columns' scales and measures the loss.
"""

from itertools import cycle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import SGDRegressor
from sklearn.preprocessing import StandardScaler

import gramian as gm
from fitting import shape
from harness import best_time, peak_extra_megabytes
from synthetic import problem

pytestmark = pytest.mark.filterwarnings("ignore::gramian.ConvergenceWarning")
ORDERS = pytest.mark.parametrize("order", ["unshuffled", "shuffled"])


def race_epoch(bench, job, X, y, order, target, rate="auto"):
    shuffle = order == "shuffled"
    steps = {} if rate == "auto" else {"learning_rate": "constant", "eta0": rate}
    peer = SGDRegressor(penalty=None, max_iter=1, tol=None, shuffle=shuffle, **steps)
    bench.race(
        f"{job}, {order}",
        lambda: gm.SGD(epochs=1, shuffle=shuffle, learning_rate=rate).fit(X, y),
        {"SGDRegressor": lambda: peer.fit(X, y)},
        target,
    )


@ORDERS
@pytest.mark.parametrize(("rows", "columns"), [(4_000_000, 10), (1_000_000, 50)])
def test_epoch(bench, rng, rows, columns, order):
    target = 8 if order == "shuffled" else 3
    race_epoch(
        bench, f"SGD epoch, {shape(rows, columns)}", *problem(rng, rows, columns), order, target
    )


@pytest.mark.parametrize(
    ("rows", "columns"), [(200, 3), (3_000_000, 2), (70_000, 300), (1000, 20_000)]
)
def test_epoch_of_other_shapes(bench, rng, rows, columns):
    race_epoch(
        bench, f"SGD epoch, {shape(rows, columns)}", *problem(rng, rows, columns), "shuffled", None
    )


@pytest.mark.parametrize("layout", ["Fortran order", "every other column"])
def test_epoch_of_other_layouts(bench, rng, layout):
    X, y = problem(rng, 10_000, 600)
    X = np.asfortranarray(X) if layout == "Fortran order" else np.repeat(X, 2, axis=1)[:, ::2]
    race_epoch(bench, f"SGD epoch, {shape(10_000, 600)}, {layout}", X, y, "shuffled", 2)


def sparse_problem(rng, rows, columns, each):
    band = columns // each
    indices = rng.integers(0, band, (rows, each), np.int32) + band * np.arange(each, dtype=np.int32)
    starts = np.arange(0, rows * each + 1, each, np.int32)
    X = sp.csr_array((rng.random(rows * each), indices.ravel(), starts), (rows, columns))
    return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


@ORDERS
def test_sparse_epoch(bench, rng, order):
    X, y = sparse_problem(rng, 1_000_000, 100_000, 20)
    race_epoch(bench, "sparse SGD epoch, 1e6 x 1e5, 20 entries a row", X, y, order, 2)


def test_short_epoch_of_hashed_features(bench, rng):
    X, y = sparse_problem(rng, 2000, 2**20, 50)
    race_epoch(bench, "sparse SGD epoch, 2,000 x 2^20, 50 entries a row", X, y, "shuffled", 1)


@ORDERS
@pytest.mark.parametrize(("rows", "columns"), [(1_000_000, 3), (500_000, 17), (100_000, 120)])
def test_textbook_epoch(bench, rng, rows, columns, order):
    job = f"textbook SGD epoch, {shape(rows, columns)}"
    race_epoch(bench, job, *problem(rng, rows, columns), order, 2, rate=1e-3)


@ORDERS
def test_sparse_textbook_epoch(bench, rng, order):
    X, y = sparse_problem(rng, 500_000, 100_000, 20)
    job = "sparse textbook SGD epoch, 5e5 x 1e5, 20 entries a row"
    race_epoch(bench, job, X, y, order, 2, rate=1e-3)


def test_further_sparse_epoch(bench, rng):
    X, y = sparse_problem(rng, 1_000_000, 100_000, 20)

    def further(make):
        return best_time(lambda: make(3).fit(X, y)) - best_time(lambda: make(1).fit(X, y))

    ours = further(lambda n: gm.SGD(epochs=n, shuffle=False))
    peer = further(lambda n: SGDRegressor(penalty=None, max_iter=n, tol=None, shuffle=False))
    job = "each further sparse SGD epoch, 1e6 x 1e5, unshuffled"
    bench.limit(job, ours / peer, 0.5, "× SGDRegressor")


def test_to_near_the_least_loss(bench, rng):
    X, y = problem(rng, 1_000_000, 20)
    X = X * np.geomspace(1e-4, 1e6, 20) + 1000
    enough = 1.001 * gm.fit(X, y).ssr

    def ours():
        return gm.SGD(tol=1e-3).fit(X, y)

    def peer():
        # Its quickest way there: one averaged pass, in the rows' own order.
        scaled = StandardScaler().fit_transform(X)
        model = SGDRegressor(penalty=None, max_iter=1, tol=None, shuffle=False, average=True)
        return model.fit(scaled, y), scaled

    model, scaled = peer()
    assert np.sum((model.predict(scaled) - y) ** 2) < enough
    assert np.sum(ours().residuals(X, y) ** 2) < enough
    job = "SGD to within 0.1% of the least loss, 1e6 x 20"
    bench.race(job, ours, {"StandardScaler + SGDRegressor": peer}, 10)
    bench.limit("SGD with defaults, 1e6 x 20", len(gm.SGD().fit(X, y).history), 3, "epochs")


@pytest.mark.parametrize("size", [1, 1000])
def test_update(bench, rng, size):
    X, y = problem(rng, size, 10)
    sgd, peer = gm.SGD(), SGDRegressor(penalty=None, shuffle=False)
    peers = {"SGDRegressor": lambda: peer.partial_fit(X, y)}
    bench.race(f"SGD update, {shape(size, 10)}", lambda: sgd.update(X, y), peers)


@pytest.mark.parametrize(("rows", "columns"), [(10_000_000, 4), (1000, 20_000)])
def test_memory(bench, rows, columns):
    setup = f"X = np.random.default_rng(0).random(({rows}, {columns}), np.float32); gm.SGD"
    megabytes = peak_extra_megabytes(setup, "gm.SGD(ridge=100).fit(X, X[:, 0])")
    bench.limit(f"extra memory, SGD, {shape(rows, columns)}", megabytes, 32, "MB")


def test_sparse_predict(bench, rng):
    X, y = sparse_problem(rng, 1000, 2**20, 50)
    sgd, peer = gm.SGD().update(X, y), SGDRegressor().partial_fit(X, y)
    job = "sparse SGD predict, 1,000 x 2^20, 50 entries a row"
    bench.race(job, lambda: sgd.predict(X), {"SGDRegressor": lambda: peer.predict(X)})


@ORDERS
@pytest.mark.parametrize("rows", [1, 100, 1000, 10_000, 100_000])
def test_update_with_hashed_features(bench, rng, rows, order):
    # The chunks differ, as a stream's do: one that came again would find its columns in the cache.
    chunks = cycle([sparse_problem(rng, rows, 2**20, 50) for _ in range(min(20, 100_000 // rows))])
    sgd, peer = gm.SGD(shuffle=order == "shuffled"), SGDRegressor(shuffle=order == "shuffled")
    bench.race(
        f"sparse SGD update, {rows:,} x 2^20, 50 entries a row, {order}",
        lambda: sgd.update(*next(chunks)),
        {"SGDRegressor": lambda: peer.partial_fit(*next(chunks))},
        target=1 if rows <= 1000 else 2,
    )
