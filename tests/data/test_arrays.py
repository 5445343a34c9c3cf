"""NumPy input of every dtype and layout, and plain Python sequences."""

import array

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from layouts import LAYOUTS
from reference import assert_digits, exact_fit
from synthetic import design, large_rows, problem, response

FLOATS = [np.float16, np.float32, np.float64, np.longdouble]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
DTYPES = [*FLOATS, *INTEGERS, np.bool]


def spanning(rng, shape, dtype):
    """Values over an integer dtype's whole range, where a careless subtraction overflows."""
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        values.flat[0], values.flat[-1] = limits.min, limits.max
        return values
    return rng.random(shape) < 0.5 if dtype is np.bool else rng.normal(1, 3, shape).astype(dtype)


@pytest.mark.parametrize(("rows", "columns"), [(41, 2), (60_001, 1), (5001, 9)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(simd, rng, dtype, rows, columns):
    X, y = spanning(rng, (rows, columns), dtype), spanning(rng, rows, dtype)
    exact = exact_fit(X, y)
    assert_digits(gm.fit(X, y), exact)
    assert_digits(gm.fit(np.asfortranarray(X), y), exact)


@pytest.mark.parametrize("dtype", DTYPES)
def test_weights_of_every_dtype(rng, dtype):
    X, y = problem(rng, 301, 2)
    weights = rng.uniform(0, 100, 301).round(-1).astype(dtype)
    assert_digits(gm.fit(X, y, weights=weights), exact_fit(X, y, weights=weights))


@pytest.mark.parametrize("columns", [1, 2, 4, 11])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_every_layout(simd, rng, weighted, large, dtype, columns):
    rows = large_rows(columns) if large else 37
    X, y = ((1000 * values).astype(dtype) for values in problem(rng, rows, columns))
    options = {"weights": rng.uniform(1, 9, rows).astype(dtype)} if weighted else {}
    exact = exact_fit(X, y, **options)
    for layout in LAYOUTS:
        laid_out = {name: layout(values) for name, values in options.items()}
        assert_digits(gm.fit(layout(X), layout(y), **laid_out), exact)


def test_columns_of_one_array(rng):
    table = design(rng, 30_001, 5)
    X, y, weights = table[:, 1:4], table[:, 0], table[:, 4] ** 2
    assert_digits(gm.fit(X, y, weights=weights), exact_fit(X, y, weights=weights))


def test_overlapping_rows_and_broadcast_weights(rng):
    series = rng.standard_normal(20_000)
    lags = np.lib.stride_tricks.sliding_window_view(series[:-1], 5)
    y = series[5:]
    weights = np.broadcast_to(2.0, y.shape)
    assert_digits(gm.fit(lags, y, weights=weights), exact_fit(lags, y, weights=weights))


def test_memory_map(rng, tmp_path):
    X, y = problem(rng, 30_001, 3)
    np.save(tmp_path / "X.npy", X)
    assert_digits(gm.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y), exact_fit(X, y))


def test_the_input_is_left_as_it_was(rng):
    X, y = problem(rng, 30_001, 3)
    X[7, 1] = np.nan
    arrays = [X, y, rng.random(len(y))]
    before = [values.copy() for values in arrays]
    gm.fit(X, y, weights=arrays[2], missing="drop").residuals(X, y)
    for values, original in zip(arrays, before, strict=True):
        assert_array_equal(values, original)


@pytest.mark.parametrize(
    "x",
    [[0, 1, 2], (0.0, 1, 2), range(3), [[0], [1], [2]], array.array("f", [0, 1, 2])],
    ids=["list", "tuple", "range", "rows", "buffer"],
)
def test_sequences(x):
    assert list(gm.fit(x, [1, 3, 5]).params) == [1, 2]


def test_long_doubles_keep_their_extra_digits(rng):
    step = rng.integers(0, 1000, 50)
    x = np.longdouble(2) ** (np.finfo(np.longdouble).nmant - 2) + step
    y = response(rng, step)
    assert_digits(gm.fit(x, y), exact_fit(x, y))


@pytest.mark.parametrize("rows", [50, 100_003])
@pytest.mark.parametrize("start", [np.int64(-(2**63)), np.int64(2**62), np.uint64(2**64 - 1000)])
def test_integers_far_from_zero(simd, rng, start, rows):
    x, y = start + rng.integers(0, 1000, (2, rows), start.dtype)
    assert_digits(gm.fit(x, y), exact_fit(x, y))


@pytest.mark.parametrize("kind", ["datetime64", "timedelta64"])
@pytest.mark.parametrize("resolution", ["W", "D", "h", "m", "s", "ms", "us", "ns", "15m"])
def test_times_count_seconds_at_any_resolution(rng, kind, resolution):
    x = (2000 + rng.integers(0, 500, 50)).astype(f"{kind}[{resolution}]")
    y = rng.standard_normal(50)
    assert_digits(gm.fit(x, y), exact_fit(x, y))


def test_nanosecond_timestamps(simd, rng):
    ticks = np.sort(rng.integers(0, 10**6, 100_003))
    x, y = np.datetime64("2024-05-01", "ns") + ticks, response(rng, ticks)
    assert_digits(gm.fit(x, y), exact_fit(x, y))


@pytest.mark.parametrize(("time_unit", "slope"), [("second", 1 / 1800), ("hour", 2), ("day", 48)])
def test_time_unit_holds_for_predictions_at_another_resolution(time_unit, slope):
    x = np.datetime64("2024-05-01T00", "h") + np.arange(5)
    fit = gm.fit(x, 2 * np.arange(5) + 1, time_unit=time_unit)
    assert_allclose(fit.coef, [slope], rtol=1e-14)
    assert_allclose(fit.predict(np.array(["2024-05-01T10:30"], "datetime64[ns]")), [22], rtol=1e-13)
