"""The memory that a call takes beyond its input."""

import numpy as np
import pandas as pd
import pytest

from designs import flight_arrays, flight_table
from harness import peak_extra_megabytes, scaled
from results import Memory

ROWS = 4_000_000  # 352 MB
LOAD = """
import scipy.special
X, y, planes = np.load({path!r}).values()
"""
SECOND_PASSES = """
gm.fit(X, y, cov="cluster", cluster=planes).summary(X, y)
gm.fit(X, y, cov="HC3"), gm.fit(X, y, cov="HAC", lags=20)
"""
# Each has a label, a statement and a limit in MB.
CALLS = {
    "fit": ("`gm.fit`", "gm.fit(X, y).bse", 32),
    "inference": ("clustered, HC3 and HAC errors, and the summary", SECOND_PASSES, 32),
    "groups": ("`fit_groups`, one column, by plane", "gm.fit_groups(X[:, 4], y, planes)", 32),
    "sgd": ("`SGD.fit`", "gm.SGD(epochs=2).fit(X, y)", 32),
    "robust": ("`fit_robust`, allowed 3 doubles a row", "gm.fit_robust(X, y)", 24 * ROWS / 1e6),
}


def saved_flights(folder, rows):
    """The code that loads flights into a fresh process, which then has no freed memory to reuse."""
    path = folder / "flights.npz"
    np.savez(path, *flight_arrays(rows), pd.factorize(flight_table(rows, "tailnum").tailnum)[0])
    return LOAD.format(path=str(path))


@pytest.mark.parametrize("call", CALLS)
def test_memory_of_a_call(record, folder, call):
    (job, statement, limit), rows = CALLS[call], scaled(ROWS)
    record(Memory(job, rows, peak_extra_megabytes(saved_flights(folder, rows), statement), limit))


STREAM = """
for _ in range({chunks} - 1):
    accumulator.update(X, y)
assert np.allclose(accumulator.fit().params, first.params, rtol=1e-12, atol=0)
"""


def test_memory_of_a_stream(record, folder):
    rows, chunks = 100_000, scaled(2000)
    setup = saved_flights(folder, rows)
    setup += "accumulator = gm.Accumulator().update(X, y); first = accumulator.fit()"
    megabytes = peak_extra_megabytes(setup, STREAM.format(chunks=chunks))
    record(Memory("an `Accumulator`, after its first chunk", rows * chunks, megabytes, 4))


SMALL_CALLS = """
import contextlib, pickle
import pandas as pd, polars as pl
X, keys = X[:, 4:6].copy(), pl.Series(np.arange(len(y)) % 2).cast(pl.String)
frame, table, bad = pd.DataFrame(X), pl.DataFrame(X), np.where(X == X.max(), np.inf, X)
accumulator = gm.Accumulator()
def calls(rounds):
    for _ in range(rounds):
        gm.fit(frame, y).predict(X), gm.fit(table, y).bse, gm.fit(X, y, cov="cluster", cluster=keys)
        gm.fit_groups(X, y, keys), gm.fit_rolling(X, y, 5), gm.polyfit(X[:, 0], y, 2)
        accumulator.add([1.0, 2.0], 3.0), pickle.loads(pickle.dumps(accumulator.update(X, y)))
        for wrong in (bad, X[1:], keys):
            with contextlib.suppress(TypeError, ValueError):
                gm.fit(wrong, y)
calls(2000)  # Fills the buffers, and pages the code in.
"""


def test_memory_after_many_small_calls(record, folder):
    rows, rounds = 20, scaled(10_000)
    megabytes = peak_extra_megabytes(saved_flights(folder, rows) + SMALL_CALLS, f"calls({rounds})")
    record(Memory(f"{rounds:,} rounds of small calls, failing ones too", rows, megabytes, 0.5))
