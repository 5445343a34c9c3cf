"""An Accumulator gives the fit of its rows, however they are cut and merged."""

import datetime
import inspect
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import gramian as gm
from feeding import FEEDS, bits, by_row, in_chunks, short_chunks, whole
from hard_cases import HARD_CASES
from reference import assert_digits, exact_fit
from synthetic import problem


@cache
def solved(make):
    X, y, options = make(np.random.default_rng(1), 5001)
    return X, y, options, exact_fit(X, y, **options)


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("make", HARD_CASES)
def test_hard_cases_keep_their_digits(make, feed):
    X, y, options, exact = solved(make)
    options = dict(options)
    weights, ridge = options.pop("weights", None), options.pop("ridge", 0.0)
    acc = feed(X, y, weights, **options)
    assert_digits(acc.fit(ridge=ridge), exact)
    assert acc.nobs == exact.nobs


@given(st.lists(st.integers(0, 600), min_size=1, max_size=6).filter(any), st.integers(0, 8))
def test_any_cutting_keeps_the_digits(sizes, digits):
    X, y, exact = conditioned(digits)
    assert_digits(in_chunks(X, y, None, sizes).fit(), exact)


@cache
def conditioned(digits):
    X, y = problem(np.random.default_rng(digits), 2500, 3, condition=10.0**digits)
    return X + 100, y, exact_fit(X + 100, y)


@pytest.mark.parametrize("feed", FEEDS)
def test_statistics_match_statsmodels(rng, feed):
    X, y = problem(rng, 3000, 4)
    weights = rng.uniform(0.5, 2, 3000)
    fit, theirs = feed(X, y, weights).fit(), sm.WLS(y, sm.add_constant(X), weights).fit()
    for name in ("params", "bse", "rsquared_adj", "llf", "fvalue", "df_resid"):
        np.testing.assert_allclose(getattr(fit, name), getattr(theirs, name), rtol=1e-10)


@pytest.mark.parametrize("feed", FEEDS)
def test_wide_data_and_several_targets(rng, feed):
    X, Y = rng.standard_normal((900, 150)), rng.standard_normal((900, 2))
    np.testing.assert_allclose(feed(X, Y, None).fit().params, gm.fit(X, Y).params, atol=1e-13)


@pytest.mark.parametrize("feed", FEEDS)
def test_missing_values_and_zero_weights(rng, feed):
    X, y = problem(rng, 3000, 2)
    weights = rng.integers(0, 3, 3000).astype(float)
    X[::7, 1], y[::11], weights[5::13] = np.nan, np.nan, np.nan
    acc, batch = feed(X, y, weights, missing="drop"), gm.fit(X, y, weights=weights, missing="drop")
    assert (acc.nobs, acc.fit().n_dropped) == (batch.nobs, batch.n_dropped)
    np.testing.assert_allclose(acc.fit().bse, batch.bse, rtol=1e-12)


ROWS = {
    "list": lambda a, b: [a, b],
    "tuple": lambda a, b: (a, np.float64(b)),
    "NumPy scalars": lambda a, b: [np.int64(a), np.int16(b)],
    "strided": lambda a, b: np.array([b, 0, a])[::-2],
    "swapped": lambda a, b: np.array([a, b], ">i8"),
    "unsigned": lambda a, b: np.array([a, b], np.uint64),
    "objects": lambda a, b: np.array([a, float(b)], object),
    "one-row matrix": lambda a, b: np.array([[a, b]]),
    "dict": lambda a, b: {"a": a, "b": b} if b % 2 else {"b": b, "a": a},
    "Series": lambda a, b: pd.Series({"a": a, "b": b} if b % 2 else {"b": b, "a": a}),
    "unlabelled Series": lambda a, b: pd.Series([a, b]),
    "record": lambda a, b: np.array([(a, b)], "i8,f4")[0],
    "one-row frame": lambda a, b: pl.DataFrame({"a": [a], "b": [b]}),
}


@pytest.mark.parametrize("kind", ROWS)
def test_rows_keep_integers_past_2_to_the_53(kind):
    acc = gm.Accumulator()
    for i in range(12):
        acc.add(ROWS[kind](17 * 10**17 + 100 * i, (i + 1) ** 2), 2 * i + 3 * (i + 1) ** 2)
    np.testing.assert_allclose(acc.fit().coef, [0.02, 3], rtol=1e-13)


@pytest.mark.parametrize("feed", FEEDS)
def test_times_keep_their_nanoseconds(feed):
    i = np.arange(300)
    times = np.datetime64("2024-01-01", "ns") + 7 * i
    times[5] = np.datetime64("NaT", "ns")
    fit = feed(times, 14.0 * i, None, missing="drop").fit()
    assert fit.n_dropped == 1
    np.testing.assert_allclose(fit.coef, [2e9], rtol=1e-12)


TICKS = np.array([-40_001, -7, 0, 3, 12_345, 99_999])
MOMENTS = np.datetime64("1970-03-01", "us") + TICKS * 123_456_789_012
UNITS = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "5s"]
ZONES = [datetime.UTC, datetime.timezone(datetime.timedelta(hours=2))]
TIMES = [
    *(list(TICKS.astype(f"{kind}8[{unit}]")) for kind in "mM" for unit in UNITS),
    MOMENTS.tolist(),
    (MOMENTS - MOMENTS[3]).tolist(),
    *([time.replace(tzinfo=zone) for time in MOMENTS.tolist()] for zone in ZONES),
    list(pd.to_datetime(TICKS, unit="ns")),
]


@pytest.mark.parametrize("times", TIMES, ids=lambda times: repr(times[-1]))
@pytest.mark.parametrize("unit", ["second", "year"])
def test_single_times_are_read_as_columns_of_them_are(times, unit):
    y = [1, 4, 2, 8, 5, 7]
    fit, batch = by_row(times, y, None, time_unit=unit).fit(), gm.fit(times, y, time_unit=unit)
    np.testing.assert_allclose(fit.params, batch.params, rtol=1e-15)


def test_one_time_is_constant_whichever_way_it_comes():
    time = np.datetime64("2024-05-06T07:08:09.123456", "us")
    acc = gm.Accumulator(time_unit="year").update(np.full(200, time), np.arange(200))
    acc.add(time, 1)
    acc.add(time.item(), 2)
    with pytest.warns(gm.RankWarning):
        assert acc.fit().coef == 0
    with pytest.raises(TypeError, match="durations"):
        acc.add(time - time, 1)


def test_rows_of_python_times_beside_numbers():
    acc = gm.Accumulator(time_unit="day", missing="drop")
    for i in range(6):
        acc.add([datetime.datetime(2024, 1, 1 + i), i * i], 2 * i + i * i)
    for gap in (None, pd.NaT, np.nan):
        acc.add([gap, 1], 5)
    assert acc.fit().n_dropped == 3
    np.testing.assert_allclose(acc.fit().coef, [2, 1])
    with pytest.raises(TypeError, match="datetimes"):
        acc.add([1.0, 1.0], 5)


@pytest.mark.parametrize("form", [np.asarray, list])
def test_float32_rows_are_collinear_within_their_rounding(rng, form):
    acc = gm.Accumulator()
    acc.add([0.0, 0.0], 0.0)
    for a in rng.standard_normal(50):
        acc.add(form(np.float32([a, 1.1 * a])), a)
    with pytest.warns(gm.RankWarning):
        assert acc.fit().rank == 2


def test_masked_values_are_missing():
    acc = gm.Accumulator(missing="drop")
    for i in range(4):
        acc.add(i, 2 * i + 1)
    acc.add(np.ma.masked_all(1), -999)
    acc.add(4, np.ma.masked)
    acc.update([4, 5], np.ma.masked_less([9, -999], 0))
    acc.update(pa.chunked_array([[6], [None, 7]]), [13, -999, 15])
    assert (acc.nobs, acc.fit().n_dropped) == (7, 4)
    np.testing.assert_allclose(acc.fit().params, [1, 2])


def test_the_callers_buffer_may_be_reused(rng):
    X, y = problem(rng, 100, 2)
    acc, chunk = gm.Accumulator(), np.empty((10, 2))
    for begin in range(0, 100, 10):
        chunk[:] = X[begin : begin + 10]
        acc.update(chunk, y[begin : begin + 10])
    chunk[:] = np.nan
    assert_digits(acc.fit(), exact_fit(X, y))


def test_add_takes_its_arguments_like_any_method():
    acc = gm.Accumulator(weight_kind="frequency")
    acc.add(x=0, y=1)
    acc.add(1, 3, 2)
    acc.add(2, y=5, weight=3)
    acc.add(3, 7, weight=4)
    assert acc.nobs == 10
    assert list(inspect.signature(acc.add).parameters) == ["x", "y", "weight"]
    for args, keywords in [((1,), {}), ((1, 2, 3, 4), {}), ((1, 2), {"weights": 1})]:
        with pytest.raises(TypeError, match=r"Accumulator\.add\("):
            acc.add(*args, **keywords)


def test_names_are_matched_in_chunks_and_merges(rng):
    X, y = problem(rng, 400, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    acc = gm.Accumulator().update(X[:100], y[:100])
    acc.update(frame[100:200], y[100:200]).update(frame[200:300][list("cab")], y[200:300])
    acc += gm.Accumulator().update(frame[300:][list("bca")], y[300:])
    assert acc.fit().names == ("const", "a", "b", "c")
    assert_digits(acc.fit(), exact_fit(X, y))


@pytest.mark.parametrize("columns", [["c", "a"], [2, 0], (-1, "a"), np.array([2, 0])], ids=str)
def test_a_subset_of_columns(rng, columns):
    X, y = problem(rng, 100, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    fit = whole(frame, y, None).fit(columns=columns, ridge=2.0)
    assert fit.names == ("const", "c", "a")
    assert_digits(fit, exact_fit(X[:, [2, 0]], y, ridge=2.0))
    np.testing.assert_array_equal(fit.predict(frame), fit.predict(X[:, [2, 0]]))


def test_one_column_or_none(rng):
    X, y = problem(rng, 100, 3)
    acc = whole(X, y, None)
    assert acc.fit(columns=1).names == acc.fit(columns="x2").names == ("const", "x2")
    np.testing.assert_allclose(acc.fit(columns=[]).params, [y.mean()])


def test_empty_is_the_identity(rng):
    X, y = problem(rng, 100, 2)
    acc, empty = by_row(X, y, None), gm.Accumulator().update([], []).update(np.empty((0, 5)), [])
    before = bits(acc)
    acc.update([], []).update(X[:0], y[:0]).update(np.array([]), ())
    assert bits(acc) == bits(acc + empty) == bits(empty + acc) == bits(sum([acc])) == before
    assert empty.nobs == 0


def test_adding_to_itself_doubles_the_weights(rng):
    X, y = problem(rng, 100, 2)
    acc = short_chunks(X, y, None)
    acc += acc
    assert_digits(acc.fit(), exact_fit(X, y, weights=np.full(100, 2), weight_kind="frequency"))


@pytest.mark.parametrize("halflife", [None, 900])
def test_looking_changes_no_later_bit(rng, halflife):
    X, y = problem(rng, 5000, 4)
    watched = gm.Accumulator(halflife=halflife)
    for i in range(5000):
        watched.add(X[i], y[i])
        if i % 700 == 50:
            assert watched.fit().nobs == watched.nobs < (watched + watched).nobs
    assert bits(watched) == bits(by_row(X, y, None, halflife=halflife))


def test_fewer_rows_than_parameters_are_collinear():
    with pytest.warns(gm.RankWarning, match="2 rows for 4 parameters"):
        gm.Accumulator().update([[1, 2, 3], [2, 1, 7]], [1, 2]).fit()


@pytest.mark.parametrize("dtype", ["?", *np.typecodes["AllInteger"]])
@pytest.mark.parametrize("form", [np.asarray, list, np.atleast_2d])
def test_rows_of_any_integer_type(rng, dtype, form):
    X = rng.integers(0, 2 if dtype == "?" else np.iinfo(dtype).max, (40, 2), dtype)
    y, acc = rng.normal(size=40), gm.Accumulator()
    for row, value in zip(X, y, strict=True):
        acc.add(form(row), value)
    np.testing.assert_allclose(acc.fit().params, gm.fit(X, y).params, rtol=1e-12)


def test_dicts_with_integer_keys_are_matched_by_name(rng):
    X, y, acc = rng.normal(size=(20, 2)), rng.normal(size=20), gm.Accumulator()
    for i, (a, b) in enumerate(X):
        acc.add([{7: a, 0: b}, {0: b, 7: a}, {"0": b, "7": a}][i % 3], y[i])
    np.testing.assert_allclose(acc.fit().params, gm.fit(X, y).params)
    with pytest.raises(ValueError, match="'7'"):
        acc.add({0: 1, 1: 2}, 3)


@pytest.mark.parametrize("default_first", [True, False])
def test_default_labels_of_a_series_are_matched_like_any_others(rng, default_first):
    frame, y = pd.DataFrame(rng.standard_normal((12, 2))), rng.standard_normal(12)
    first, second = (frame, frame[[1, 0]]) if default_first else (frame[[1, 0]], frame)
    stream = gm.Accumulator()
    for i in range(12):
        stream.add((first if i < 6 else second).iloc[i], y[i])
    np.testing.assert_allclose(stream.fit().params, gm.fit(first, y).params, rtol=1e-12)
