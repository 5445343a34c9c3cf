"""A million small calls of every kind, failing ones too, should leave no memory behind."""

import pytest

from harness import peak_extra_megabytes

SETUP = """
import pickle, warnings
import pandas as pd, polars as pl
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
X, y, by = rng.random((12, 2)), rng.random(12), np.arange(12) % 2
bad = np.where(X == X.max(), np.inf, X)
frame, table, names = pd.DataFrame(X), pl.DataFrame(X), pl.Series(by).cast(pl.String)
fit, acc = gm.fit(X, y), gm.Accumulator().update(X, y)
def failing(call, *arguments):
    try:
        call(*arguments)
    except (TypeError, ValueError):
        return
    raise AssertionError("it should have failed")
def repeat(calls, total):
    for _ in range(total // len(calls)):
        for call in calls:
            call()
calls = [{calls}]
repeat(calls, {total} // 5)  # Fills the buffers, and pages the code in.
"""
CALLS = {
    "a million calls": (
        10**6,
        "gm.fit(X, y).bse",
        "gm.polyfit(X[:, 0], y, 2).params",
        "fit.predict(X)",
        "acc.add([1.0, 2.0], 3.0)",
        "acc.update(X, y).fit()",
        "gm.fit_rolling(X, y, 5)",
    ),
    "a million failing calls": (
        10**6,
        "failing(gm.fit, bad, y)",
        "failing(gm.fit, X, y[1:])",
        "failing(gm.fit, names, y)",
        "failing(acc.add, [1.0, None], 3.0)",
        "failing(acc.update, bad, y)",
        "failing(gm.fit_rolling, bad, y, 5)",
    ),
    "1e5 calls with tables, keys and second passes": (
        10**5,
        "gm.fit(frame, y)",
        "gm.fit(table, y)",
        "gm.fit_groups(X, y, names)",
        "gm.fit(X, y, cov='cluster', cluster=by)",
        "fit.diagnostics(X, y, influence=True)",
        "pickle.loads(pickle.dumps(acc + acc))",
    ),
}


@pytest.mark.parametrize("kind", CALLS)
def test_leaks(bench, kind):
    total, *calls = CALLS[kind]
    setup = SETUP.format(total=total, calls=", ".join(f"lambda: {call}" for call in calls))
    bench.limit(
        f"memory after {kind}", peak_extra_megabytes(setup, f"repeat(calls, {total})"), 0.5, "MB"
    )
