"""`gm.fit_robust` on rows of which a fifth are gross outliers."""

from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import HuberRegressor, RANSACRegressor
from threadpoolctl import ThreadpoolController

import gramian as gm
from fitting import shape
from harness import peak_extra_megabytes

TARGETS = {"huber": 10, "ransac": 10, "mm": 2, "lts": 2, "lmeds": 2}
SAMPLING = ["ransac", "mm", "lts", "lmeds"]


@cache
def spoilt(rows, columns, seed=0, share=0.2, noise=1):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(rows, columns)), rng.uniform(1, 3, columns + 1)
    y = truth[0] + X @ truth[1:] + noise * rng.normal(size=rows)
    bad = rng.random(rows) < share
    y[bad] += rng.uniform(20, 60, bad.sum())
    return X, y, truth


def race(bench, method, rows, columns, target, share=0.2, noise=1):
    X, y, _ = spoilt(rows, columns, share=share, noise=noise)
    peer = HuberRegressor() if method == "huber" else RANSACRegressor(random_state=0)
    name = type(peer).__name__
    peers = {name: lambda: peer.fit(X, y)}
    # Their many small BLAS calls are often quicker without threads.
    peers[f"{name}, 1 thread"] = ThreadpoolController().wrap(limits=1)(peers[name])
    bench.race(
        f"robust, {method}, {shape(rows, columns)}" + f", {share:.0%} outliers" * (share != 0.2),
        lambda: gm.fit_robust(X, y, method).bse,
        peers,
        target,
    )


@pytest.mark.parametrize("columns", [1, 10])
@pytest.mark.parametrize("method", TARGETS)
def test_headline(bench, method, columns):
    race(bench, method, 1_000_000, columns, TARGETS[method])


@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (3000, 4), (70_000, 30)])
@pytest.mark.parametrize("method", ["huber", "ransac", "mm"])
def test_other_shapes(bench, method, rows, columns):
    race(bench, method, rows, columns, 1)


WORST = {
    "huber": [(1000, 120), (10_000, 120)],
    "lmeds": [(200, 1), (100, 7), (100, 17)],
    "lts": [(100, 17), (10_000, 7)],
    "ransac": [(10_000, 120)],
}


@pytest.mark.parametrize(("method", "size"), [(m, size) for m in WORST for size in WORST[m]])
def test_worst_shapes(bench, method, size):
    """With fewer outliers RANSACRegressor stops sooner."""
    race(bench, method, *size, 1, share=0.05)


@pytest.mark.parametrize("method", ["mm", "lts", "lmeds"])
def test_clean_rows(bench, method):
    """With little noise and no outliers, RANSACRegressor stops after its first draw."""
    race(bench, method, 100, 17, 1, share=0, noise=0.1)


@pytest.mark.parametrize("columns", [1, 10])
def test_error(bench, columns):
    """Over several data sets: on one, two efficient fits differ by luck alone."""
    errors = []
    for seed in range(5):
        X, y, truth = spoilt.__wrapped__(1_000_000, columns, seed)
        peer = RANSACRegressor(random_state=seed).fit(X, y).estimator_
        ours = [gm.fit_robust(X, y, method).params for method in SAMPLING]
        errors.append(np.array([[peer.intercept_, *peer.coef_], *ours]) - truth)
    theirs, *each = np.linalg.norm(errors, axis=(0, 2))
    job = f"robust, error of the worst sampling method, {shape(len(y), columns)}"
    bench.limit(job, max(each) / theirs, 1, "× RANSACRegressor's")


@pytest.mark.parametrize("method", TARGETS)
def test_ten_times_the_rows(bench, method):
    X, y, _ = spoilt(10_000_000, 1)
    bench.within(
        f"robust, {method}, 1e7 x 1",
        lambda: gm.fit_robust(X, y, method),
        lambda: gm.fit_robust(X[:1_000_000], y[:1_000_000], method),
        13,
        of="1e6 x 1",
    )


def test_peak_memory(bench):
    setup = "X = np.random.default_rng(0).normal(size=(4_000_000, 20)); y = X[::-1, 0].copy()"
    megabytes = peak_extra_megabytes(setup, "gm.fit_robust(X, y)")
    bench.limit("extra memory, robust, 4e6 x 20", megabytes / 32, 3, "vectors of n doubles")
