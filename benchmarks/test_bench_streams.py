"""Rows that arrive one at a time or in chunks."""

import json

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from fitting import shape
from harness import optional, peak_extra_megabytes
from synthetic import problem

river = optional("river.linear_model")
intelex = optional("sklearnex.linear_model")

ADDED = 20_000
ROW_FORMS = {
    "list": np.ndarray.tolist,
    "NumPy": list,
    "dict": lambda X: [{f"x{j}": value for j, value in enumerate(row)} for row in X.tolist()],
    "pandas Series": lambda X: [row for _, row in pd.DataFrame(X).add_prefix("x").iterrows()],
}


@pytest.mark.parametrize(
    ("count", "columns", "form", "target"),
    [
        (ADDED, 10, "list", 10),
        (ADDED, 10, "NumPy", 10),
        (ADDED, 10, "dict", None),
        (ADDED, 1, "list", None),
        (ADDED, 60, "list", None),
        (10, 7, "dict", 1),
        (1000, 7, "pandas Series", 1),
    ],
)
def test_add(bench, rng, count, columns, form, target):
    X, y = problem(rng, count, columns)
    rows, dicts, targets = ROW_FORMS[form](X), ROW_FORMS["dict"](X), y.tolist()

    def ours():
        acc = gm.Accumulator()
        for row, value in zip(rows, targets, strict=True):
            acc.add(row, value)
        return acc.fit().params

    def theirs():
        model = river.LinearRegression()
        given = map(pd.Series.to_dict, rows) if form == "pandas Series" else dicts
        for row, value in zip(given, targets, strict=True):
            model.learn_one(row, value)

    job = f"add, {count:,} {form} rows of {columns}"
    bench.race(job, ours, {"River learn_one": river and theirs}, target)


def chunks_of(X, y, size):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]


def updating(chunks, weights=None, **options):
    def job():
        acc = gm.Accumulator(**options)
        for chunk in chunks:
            acc.update(*chunk, weights)
        return acc.fit().params

    return job


def race_updates(bench, job, chunks, target, weights=None, **options):
    def theirs():
        model = intelex.IncrementalLinearRegression(copy_X=False)
        for chunk in chunks:
            model.partial_fit(*chunk)
        return model.coef_

    bench.race(job, updating(chunks, weights, **options), {"intelex": intelex and theirs}, target)


@pytest.mark.parametrize(
    ("rows", "columns", "size", "target"),
    [(2_000_000, 10, 1000, 20), (50_000, 4, 50, None), (20_000, 300, 64, None)],
)
def test_update(bench, rng, rows, columns, size, target):
    job = f"update, {shape(rows, columns)} in chunks of {size:,}"
    race_updates(bench, job, chunks_of(*problem(rng, rows, columns), size), target)


def test_weights_and_a_halflife(bench, rng):
    chunks = chunks_of(*problem(rng, 1_000_000, 7), 100_000)
    job = "update, 1e6 x 7 in chunks of 1e5, with weights and a halflife (peer: neither)"
    race_updates(bench, job, chunks, 2, rng.uniform(1, 2, 100_000), halflife=1e5)


def test_rows_sorted_by_category(bench, rng):
    """A chunk without the base category is collinear, and takes the careful kernel."""
    X, y = problem(rng, 300_000, 33)
    X[:, 1:] = np.arange(len(y))[:, None] * 33 // len(y) == np.arange(1, 33)
    job = "update, 3e5 x 33 dummies in chunks of 1e5, sorted by category"
    race_updates(bench, job, chunks_of(X, y, 100_000), 2)


@pytest.mark.parametrize(("halflife", "factor"), [(None, 1.3), (1e5, None)])
def test_long_chunks(bench, rng, halflife, factor):
    X, y = problem(rng, 2_000_000, 10)
    job = "update, 2e6 x 10 in chunks of 1e5" + (", with a halflife" if halflife else "")
    ours = updating(chunks_of(X, y, 100_000), halflife=halflife)
    bench.within(job, ours, lambda: gm.fit(X, y).params, factor, of="gm.fit")


# Chunk k is one block of integers, moved k steps along the plane y = 7 + 2 a - 3 b. The residuals
# come in pairs of opposite sign at the same X, so that plane is the exact answer.
STREAM_SETUP = """
import json
rng = np.random.default_rng(0)
X = np.tile(rng.integers(-1000, 1000, (2, 50_000)), 2).T.astype(float)
noise = rng.integers(-99, 99, 50_000)
y = 7 + 2 * X[:, 0] - 3 * X[:, 1] + np.concatenate([noise, -noise])
acc = gm.Accumulator().update(X, y)
"""
STREAM = """
for _ in range(9_999):
    X[:, 0] += 1
    y += 2
    acc.update(X, y)
fit = acc.fit()
found = [fit.nobs, *fit.params, fit.ssr / (20_000 * int(noise @ noise))]
pathlib.Path({path!r}).write_text(json.dumps(found))
"""


def test_a_billion_rows(bench, tmp_path):
    path = tmp_path / "found.json"
    megabytes = peak_extra_megabytes(STREAM_SETUP, STREAM.format(path=str(path)))
    error = np.abs(np.divide(json.loads(path.read_text()), [1e9, 7, 2, -3, 1]) - 1).max()
    bench.limit("stream of 1e9 x 2, memory gained after the first chunk", megabytes, 4, "MB")
    bench.limit("stream of 1e9 x 2, relative error of params and ssr", error * 1e12, 1, "× 1e-12")
