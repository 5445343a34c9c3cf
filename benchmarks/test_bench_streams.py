"""Rows that arrive one at a time or in short chunks, and SGD."""

from itertools import cycle

import pytest
from sklearn.linear_model import SGDRegressor

import designs
import gramian as gm
import peers
from designs import FLIGHT_NUMBERS, flight_arrays
from harness import sizes
from peers import intelex

river = peers.optional("river.linear_model")


def standardised_flights(rows):
    """The peers' gradient steps diverge on columns as they come."""
    X, y = flight_arrays(rows)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@sizes(50_000, small=100)
def test_add(bench, rows):
    X, y = (array.tolist() for array in standardised_flights(rows))
    dicts = [dict(zip(FLIGHT_NUMBERS, row, strict=True)) for row in X]

    def ours():
        accumulator = gm.Accumulator()
        for row, value in zip(X, y, strict=True):
            accumulator.add(row, value)
        return accumulator.fit().params

    def theirs():
        model = river.LinearRegression()
        for row, value in zip(dicts, y, strict=True):
            model.learn_one(row, value)

    bench.race("`Accumulator.add`, a list at a time", ours, {"River": river and theirs}, 10)


@sizes(1_000_000)
def test_update(bench, rows):
    X, y = flight_arrays(rows)
    chunks = [(X[start : start + 1000], y[start : start + 1000]) for start in range(0, rows, 1000)]

    def ours():
        accumulator = gm.Accumulator()
        for chunk in chunks:
            accumulator.update(*chunk)
        return accumulator.fit().params

    def theirs():
        model = intelex.IncrementalLinearRegression(copy_X=False)
        for chunk in chunks:
            model.partial_fit(*chunk)
        return model.coef_

    job = "`Accumulator.update`, in chunks of 1,000"
    bench.race(job, ours, {"intelex": intelex and theirs}, 20)


def race_epoch(bench, job, X, y, shuffle, target):
    """Our epoch is a whole `fit`: it also finds the columns' scales and measures the loss."""
    peer = SGDRegressor(penalty=None, max_iter=1, tol=None, shuffle=shuffle)
    others = {"SGDRegressor": lambda: peer.fit(X, y)}
    bench.race(job, lambda: gm.SGD(epochs=1, shuffle=shuffle).fit(X, y), others, target)


@sizes(2_000_000)
def test_sgd_epoch(bench, rows):
    race_epoch(bench, "an SGD epoch, shuffled", *standardised_flights(rows), True, 8)


@pytest.mark.parametrize(("order", "target"), [("shuffled", 2), ("in row order", None)])
@sizes(1_000_000)
def test_sparse_sgd_epoch(bench, rows, order, target):
    X, y = designs.flight_indicators(rows, "tailnum", "flight", "time_hour", "carrier", "dest")
    job = f"an SGD epoch, 15,000 sparse indicators, {order}"
    race_epoch(bench, job, X, y, order == "shuffled", target)


@sizes(20_000, small=100)
def test_sgd_update_with_hashed_words(bench, rows):
    # The chunks differ, as a stream's do: one that came again would find its columns in the cache.
    chunks = cycle([designs.hashed_words(rows, seed) for seed in range(8)])
    sgd, peer = gm.SGD(), SGDRegressor()
    others = {"SGDRegressor": lambda: peer.partial_fit(*next(chunks))}
    job = "`SGD.update`, words hashed to 2²⁰ columns"
    bench.race(job, lambda: sgd.update(*next(chunks)), others, 2)
