"""`gm.fit_robust` on flights, of which a tenth have a gross error in their delay."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import HuberRegressor, RANSACRegressor
from threadpoolctl import ThreadpoolController

import gramian as gm
from designs import flight_arrays
from harness import sizes

TARGETS = {"huber": 10, "ransac": 10, "mm": 2, "lts": 2, "lmeds": 2}


@pytest.mark.parametrize("method", TARGETS)
@sizes(200_000, small=200)
def test_robust(bench, rows, method):
    X, y = flight_arrays(rows)
    X = (X - X.mean(axis=0)) / X.std(axis=0)  # HuberRegressor converges far sooner so.
    y[np.random.default_rng(0).random(rows) < 0.1] += 24 * 60
    peer = HuberRegressor() if method == "huber" else RANSACRegressor(random_state=0)
    name, theirs = type(peer).__name__, partial(peer.fit, X, y)
    # Their many small BLAS calls are often quicker without threads.
    others = {name: theirs, f"{name}, 1 thread": ThreadpoolController().wrap(limits=1)(theirs)}
    job = f"`fit_robust`, {method}"
    bench.race(job, lambda: gm.fit_robust(X, y, method).bse, others, TARGETS[method])
