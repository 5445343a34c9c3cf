"""An Accumulator rejects bad input whole, and can be shared by threads and interrupted."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from feeding import bits, by_row, whole
from reference import assert_digits, exact_fit
from synthetic import problem

BAD_ROWS = [
    (([1.0, np.nan], 1.0), ValueError, "missing value.*column 1"),
    (([1.0, None], 1.0), ValueError, "missing value"),
    (([1.0, 2.0], np.nan), ValueError, "y has a missing value"),
    (([1.0, 2.0], 1.0, np.nan), ValueError, "weights has a missing value"),
    ((np.array([np.inf, 2.0]), 1.0), ValueError, "infinite"),
    (([np.inf, 2.0], 1.0, 0), ValueError, "infinite"),
    (([1.0, 2.0], 1.0, np.inf), ValueError, "infinite"),
    (([1.0, 2.0], 1.0, -1), ValueError, "negative"),
    (([1e200, 2.0], 1.0), ValueError, "magnitude"),
    (([1e99, 2.0], 1.0, 1e99), ValueError, "magnitude"),
    (([1.0], 1.0), ValueError, "2 columns"),
    ((np.ones(3), 1.0), ValueError, "2 columns"),
    (([1.0, 2.0], [1.0, 2.0]), ValueError, "1 column"),
    ((np.ones((2, 2)), [1.0, 2.0]), ValueError, "use update"),
    (([[1.0, 2.0], [3.0, 4.0]], 1.0), ValueError, "use update"),
    (([1.0, "2"], 1.0), TypeError, "text"),
    (([1.0, 2j], 1.0), TypeError, "complex"),
    (({"a": 1.0, "c": 2.0}, 1.0), ValueError, "lacks the columns 'b'"),
    (({"a": 1.0, "b": 2.0, "c": 2.0}, 1.0), ValueError, "accumulator lacks: 'c'"),
]


def started(rng, **options):
    X, y = problem(rng, 20, 2)
    return by_row({"a": X[:, 0], "b": X[:, 1]}, y, None, **options)


@pytest.mark.parametrize("halflife", [None, 5])
@pytest.mark.parametrize(("row", "error", "message"), BAD_ROWS)
def test_a_bad_row_changes_nothing(row, error, message, halflife):
    acc, twin = (started(np.random.default_rng(0), halflife=halflife) for _ in "ab")
    with pytest.raises(error, match=message):
        acc.add(*row)
    for each in (acc, twin):
        each.add([1, 2], 3)
    assert bits(acc) == bits(twin)


@pytest.mark.parametrize("rows", [5, 5000])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_bad_chunk_changes_nothing(rng, rows, value):
    acc, (X, y) = started(rng), problem(rng, rows, 2)
    before, X[-1, 1] = bits(acc), value
    with pytest.raises(ValueError, match=r"column 1 \('b'\)"):
        acc.update(X, y)
    assert bits(acc) == before


def test_a_bad_first_chunk_does_not_fix_the_columns():
    acc = gm.Accumulator()
    with pytest.raises(ValueError, match="missing"):
        acc.update([[1, np.nan]], [1])
    with pytest.raises(ValueError, match="at most 10,000"):
        acc.add(np.zeros(10_001), 1)
    with pytest.raises(ValueError, match="no rows"):
        acc.fit()
    assert acc.update([1, 2], [3, 5]).fit().names == ("const", "x1")


def test_other_columns_change_nothing(rng):
    acc, y = started(rng), [1.0, 2.0]
    before, dates = bits(acc), np.array([1, 2], "M8[s]")
    for X in (
        np.ones((2, 3)),
        pd.DataFrame({"a": y, "c": y}),
        pd.DataFrame({"a": y, "b": y, "c": y}),
        pd.DataFrame({"a": y, "b": dates}),
    ):
        with pytest.raises((ValueError, TypeError), match="column"):
            acc.update(X, y)
        with pytest.raises((ValueError, TypeError), match="cannot merge"):
            acc += gm.Accumulator().update(X, y)
    with pytest.raises(ValueError, match="2 columns"):
        acc.update(np.ones((0, 3)), [])
    assert bits(acc) == before


@pytest.mark.parametrize(
    "option",
    [{"halflife": 3.0}, {"intercept": False}, {"weight_kind": "frequency"}, {"time_unit": "day"}],
)
def test_other_options_do_not_merge(rng, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        started(rng) + started(rng, **option)


def test_sums_that_would_overflow_do_not_merge():
    acc = gm.Accumulator().update([-6e144, 6e144], [1, 2])
    with pytest.raises(ValueError, match="magnitude"):
        acc += acc
    assert acc.fit().nobs == 2


def test_only_accumulators_merge(rng):
    for operation in (lambda a: a + 1, lambda a: 1 + a, lambda a: a + a.fit()):
        with pytest.raises(TypeError):
            operation(started(rng))


@pytest.mark.parametrize("halflife", [0, -1, np.nan, np.inf, "3", True, np.timedelta64(3, "s")])
def test_bad_halflives(halflife):
    with pytest.raises((ValueError, TypeError), match="halflife"):
        gm.Accumulator(halflife=halflife)


@pytest.mark.parametrize("columns", [["z"], [2], [-3], [0, "a"], [True, False], [0.0]], ids=str)
def test_bad_choices_of_columns(rng, columns):
    with pytest.raises((ValueError, TypeError), match="column"):
        started(rng).fit(columns=columns)


@pytest.mark.parametrize("halflife", [None, 20_000])
def test_the_thread_count_changes_no_bit(rng, halflife):
    X, y = problem(rng, 300_000, 5)
    one, many = (whole(X, y, abs(y), halflife=halflife, threads=n) for n in (1, 3))
    assert (bits(one), one.nobs) == (bits(many), many.nobs)


@pytest.mark.parametrize("columns", [2, 90])
def test_threads_lose_no_row(rng, columns):
    X, y = problem(rng, 24_000, columns)
    acc = gm.Accumulator()

    def work(task):
        rows = slice(task * 1000, (task + 1) * 1000)
        if task % 4 == 0:
            acc.update(X[rows], y[rows])
        elif task % 4 == 1:
            acc.__iadd__(whole(X[rows], y[rows], None))
        else:
            for i in range(rows.start, rows.stop, 2):
                acc.add(X[i], y[i])
                acc.update(X[i + 1 : i + 2], y[i + 1 : i + 2])
        return acc.fit().nobs, acc.__getstate__()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(24)))
    finally:
        sys.setswitchinterval(interval)
    assert acc.nobs == 24_000
    np.testing.assert_allclose(acc.fit().params, gm.fit(X, y).params, rtol=1e-12)


@contextmanager
def alarm(handler):
    if not hasattr(signal, "SIGALRM"):
        pytest.skip("needs a timer that sends signals")
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("halflife", [None, 1e9])
def test_an_interrupted_update_changes_nothing_and_its_handler_can_save(rng, tmp_path, halflife):
    acc = started(rng, halflife=halflife)
    before, endless = bits(acc), np.broadcast_to(1.0, (10**12, 2))

    def save_and_stop(*_):
        acc.save(tmp_path / "state")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), alarm(save_and_stop):
        acc.update(endless, endless[:, 0])
    assert bits(acc) == bits(gm.Accumulator.load(tmp_path / "state")) == before


def test_large_values_that_can_be_summed_are_taken(rng):
    X, y = problem(rng, 30, 2)
    X[10:20] *= 1e120
    assert_digits(by_row(X, y, None).fit(), exact_fit(X, y))


def test_an_accumulator_that_was_never_initialised_raises():
    raw = gm.Accumulator.__new__(gm.Accumulator)
    for call in (raw.add, raw.update):
        with pytest.raises(AttributeError):
            call([1.0], [2.0])


def test_initialising_again_starts_afresh(rng):
    X, y = problem(rng, 50, 3)
    reused = started(rng)
    reused.__init__(halflife=5)
    assert bits(reused.update(X, y)) == bits(gm.Accumulator(halflife=5).update(X, y))
