"""Predictions and residuals, on each way that the kernels have of reading rows."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from layouts import LAYOUTS
from synthetic import problem

IDENTITY = gm.fit([-1, 1], [-1, 1])


@pytest.mark.parametrize("width", [1, 2, 3, 5, 8, 9, 12, 13, 16, 23, 300])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_every_width_length_and_layout(simd, rng, width, dtype):
    fit = gm.fit(*problem(rng, 2 * width + 5, width))
    for rows in [0, 1, 7, 8, 9, 31] + [4043, 4051] * (width < 20):
        X, y = rng.standard_normal((rows, width)).astype(dtype), rng.standard_normal(rows)
        expected = X @ fit.coef + fit.intercept
        for layout in LAYOUTS if rows else [np.asarray]:
            assert_allclose(fit.predict(layout(X)), expected, rtol=0, atol=1e-12, strict=True)
            assert_allclose(fit.residuals(layout(X), y), y - expected, rtol=0, atol=1e-12)


def test_runs_of_different_kinds_add_up(simd, rng):
    wide, narrow = rng.standard_normal((203, 17)), rng.standard_normal((203, 3)).astype("f4")
    packed = [rng.standard_normal(203).astype(kind) for kind in ["f8"] * 10 + ["f4", "f8"]]
    columns = [packed[0], *wide.T, *packed[1:], *narrow.T]
    table, y = {f"x{j}": column for j, column in enumerate(columns)}, rng.standard_normal(203)
    fit = gm.fit(table, y)
    expected = np.column_stack(columns) @ fit.coef + fit.intercept
    assert_allclose(fit.predict(table), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("targets", [1, 2, 4, 5, 9])
@pytest.mark.parametrize("width", [0, 1, 6])
def test_several_targets(simd, rng, width, targets):
    X, Y = rng.integers(-9, 9, (301, width)), rng.standard_normal((301, targets))
    fit = gm.fit(X, Y)
    expected = X @ fit.coef.T + fit.intercept
    assert_allclose(fit.predict(X), expected, rtol=0, atol=1e-13, strict=True)
    assert_allclose(fit.residuals(X, Y), Y - expected, rtol=0, atol=1e-13)
    for rows in [1, 11, 32, 33]:
        found = fit.predict(X[:rows].astype(float))
        assert_allclose(found, expected[:rows], rtol=0, atol=1e-13, strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_offsets_cost_wide_rows_no_digits(simd, rng, order):
    steps = rng.integers(-99, 99, (101, 21))
    y = steps @ np.arange(21.0)
    X = np.asarray(1e15 + steps, order=order)
    assert_allclose(gm.fit(X, y).predict(X), y, rtol=0, atol=1e-10)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("row", [0, 4040, 9002])
def test_faults_in_wide_rows(simd, rng, order, row):
    X, y = problem(rng, 9003, 15)
    fit, X = gm.fit(X, y), np.asarray(X, order=order)
    X[row, 7] = np.nan
    assert_allclose(fit.predict(X), X @ fit.coef + fit.intercept, rtol=0, atol=1e-13)
    X[row, 7] = np.inf
    with pytest.raises(ValueError, match=f"infinite value at row {row}, column 7"):
        fit.predict(X)


def test_bits_do_not_depend_on_threads(rng):
    X, y = problem(rng, 60_001, 20)
    fit = gm.fit(X, y)
    assert_array_equal(fit.predict(X), fit.predict(X, threads=1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_float16(simd, layout):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[~np.isinf(values)]
    with np.errstate(invalid="ignore"):
        assert_array_equal(IDENTITY.predict(layout(values)), values.astype(float))
    with pytest.raises(ValueError, match="infinite value at row 70"):
        IDENTITY.predict(layout(np.float16([1] * 70 + [-np.inf] + [1] * 70)))


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_long_integers_to_their_ends(simd, rng, dtype):
    info = np.iinfo(dtype)
    values = rng.integers(info.min, info.max, 200, dtype, endpoint=True)
    values[:4] = info.min, info.max, 0, 2**32
    assert IDENTITY.predict(values).tolist() == [float(Fraction(int(v))) for v in values]


def test_bitmaps_from_any_bit(simd, rng):
    flags = rng.random(90) < 0.5
    for start in range(9):
        for stop in range(81, 91):
            assert_array_equal(IDENTITY.predict(pa.array(flags)[start:stop]), flags[start:stop])


def test_a_frame_of_one_block_in_another_order(rng):
    X, y = problem(rng, 50, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fit = gm.fit(frame, y)
    for names in (["c", "b", "a"], ["b", "c", "a"]):
        assert_allclose(fit.predict(frame[names]), fit.predict(X), rtol=1e-13)
        assert_allclose(gm.fit(frame[names], y).coef, fit.coef[frame.columns.get_indexer(names)])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("share", [0.01, 0.6])
@pytest.mark.parametrize(("rows", "width"), [(5, 2), (203, 3), (9001, 3), (5003, 19)])
def test_missing_rows_hide_no_infinity(simd, rng, rows, width, share, order):
    fit = gm.fit(*problem(rng, 50, width))
    X = np.asarray(rng.standard_normal((rows, width)), order=order)
    X[rng.random(rows) < share, -1] = X[-1, -1] = np.nan
    assert_allclose(fit.predict(X), X @ fit.coef + fit.intercept, rtol=0, atol=1e-13)
    X[-1, 0] = np.inf
    with pytest.raises(ValueError, match=f"infinite value at row {rows - 1}, column 0"):
        fit.predict(X)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("width", [3, 17, 40])
def test_equal_rows_get_equal_bits(simd, rng, width, order):
    fit, row = gm.fit(*problem(rng, 99, width)), rng.standard_normal(width)
    for rows in [13, 4051]:
        assert np.ptp(fit.predict(np.asarray(np.tile(row, (rows, 1)), order=order))) == 0


@pytest.mark.parametrize("rows", [1, 7, 101])
def test_a_centre_between_two_doubles(simd, rng, rows):
    steps = rng.integers(0, 3, (101, 9))
    X, y = 2.0**46 + steps, steps @ np.arange(9.0)
    fit = gm.fit(X, y)
    assert_allclose(fit.predict(X[:rows]), y[:rows], rtol=0, atol=1e-12)
    assert_allclose(fit.residuals(X[:rows], y[:rows]), 0, rtol=0, atol=1e-12)
