"""Lists and other Python values keep their own meaning, whatever stands beside them."""

import datetime
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm

K = np.arange(6)
DAYS = np.datetime64("2024-01-01") + K
Y = np.array([1.0, 2, 4, 5, 9, 7])


@pytest.mark.parametrize(
    ("first", "second"),
    [(K.astype("m8[D]"), K * K), (DAYS, (K * K).astype("m8[h]")), (DAYS, K * K / 2)],
    ids=["duration and integer", "date and duration", "date and float"],
)
def test_each_column_of_a_list_of_rows_keeps_its_kind(first, second):
    expected = gm.fit({"x1": first, "x2": second}, Y)
    found = gm.fit(list(zip(first, second, strict=True)), Y)
    assert_allclose(found.params, expected.params, 1e-14)
    assert str(found.summary()) == str(expected.summary())


@pytest.mark.parametrize("time", [datetime.timedelta(1), np.timedelta64(1, "D"), DAYS[0]])
def test_a_column_of_times_and_numbers_is_refused(time):
    with pytest.raises(TypeError, match="no common type"):
        gm.fit([time, 1, 2], [1, 2, 4])


def test_values_that_no_dtype_holds():
    with pytest.raises(ValueError, match="X has a value too large"):
        gm.fit([10**400, 1, 2], [1, 2, 4])
    with pytest.raises(ValueError, match="X has a value too large"):
        gm.fit([np.datetime64("1500-01-01"), np.datetime64(1, "ns"), DAYS[0]], [1, 2, 4])


def test_unsigned_long_integers_keep_their_digits():
    x = [2**63 + k for k in (1, 2, 4)]
    assert gm.fit(np.array(x, object), [1, 2, 4]).coef == 1
    assert gm.fit([*x, None], [1, 2, 4, 0], missing="drop").coef == 1


def test_rows_keep_their_masks():
    X = np.ma.masked_equal(np.column_stack([K, K * K]), 4)
    assert gm.fit(list(X), Y, missing="drop").n_dropped == 2


def test_rows_with_different_labels_are_refused():
    row = pd.Series({"a": 1.0, "b": 2.0})
    with pytest.raises(ValueError, match="rows of X have different labels"):
        gm.fit([row, row[::-1], row], [1, 2, 3])


BLANKS = [[None], [np.nan], [pd.NaT], pl.Series([None]), np.array(["NaT"], "m8[s]")]


@pytest.mark.parametrize("blank", BLANKS, ids=str)
def test_a_column_of_missing_values_is_of_any_kind(blank):
    expected = gm.fit(DAYS, Y)
    assert np.isnan(expected.predict(blank)).all()

    def of(*chunks):
        accumulator = gm.Accumulator(missing="drop")
        for x in chunks:
            accumulator.update(x, Y[: len(x)])
        return accumulator

    for stream in of(blank, DAYS), of(DAYS, blank), of(blank) + of(DAYS), of(DAYS) + of(blank):
        assert stream.fit().n_dropped == 1
        assert_allclose(stream.fit().predict(DAYS), expected.predict(DAYS), 1e-13)
        with pytest.raises(TypeError, match="holds numbers"):
            stream.update(K, Y)


def test_a_first_row_with_no_time_does_not_make_it_a_number():
    stream = gm.Accumulator(missing="drop")
    for day, square, y in zip([None, *DAYS[1:]], K * K, Y, strict=True):
        stream.add({"day": day, "square": square}, y)
    expected = gm.fit({"day": DAYS[1:], "square": K[1:] ** 2}, Y[1:])
    assert_allclose(stream.fit().params, expected.params, 1e-12)


def test_named_tuples_are_matched_by_name():
    stream = gm.Accumulator()
    stream.add({"a": 1.0, "b": 10.0}, 0)
    for fields, values in [("a b", (1, 10)), ("b a", (10, 1)), ("u v", (1, 10))]:
        stream.add(namedtuple("Row", fields)(*values), 0)
    assert_array_equal(stream.fit(ridge=1).mean, [1, 10, 0])


def test_single_rows_are_predicted():
    line, plane = gm.fit(K, Y), gm.fit({"a": K, "b": K * K}, Y)
    assert line.predict(np.array(3)) == line.predict(Decimal(3)) == line.predict([3])[0]
    row, table = {"b": 4, "a": 2.5}, {"a": [2.5], "b": [4]}
    assert_array_equal(plane.predict(row), plane.predict(table)[0], strict=True)
    assert_array_equal(plane.predict_interval(row), plane.predict_interval(table)[0], strict=True)
