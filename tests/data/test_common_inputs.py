"""The quick ways in for common input give what the general way gives."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian.sklearn import LinearRegression
from layouts import LAYOUTS
from reference import assert_digits, exact_fit
from synthetic import problem


@pytest.fixture
def table(rng):
    counts, flags = rng.integers(-9, 9, (2, 50)), rng.random(50) < 0.5
    return {"a": rng.random(50), "b": counts[0], "c": rng.random(50), "d": flags, "e": counts[1]}


def matrix(table):
    return np.column_stack(list(table.values()))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_whole_frames_of_mixed_types(rng, table, make):
    X, y = matrix(table), rng.random(50)
    fit = gm.fit(make(table), y)
    assert_digits(fit, exact_fit(X, y))
    reordered = dict(reversed(table.items())) | {"text": ["t"] * 50}
    for given in [table, reordered]:
        assert_allclose(fit.predict(make(given)), fit.predict(X), rtol=0, atol=1e-14)
        assert_allclose(fit.predict(make(given)[3:44]), fit.predict(X[3:44]), rtol=0, atol=1e-14)
        assert_allclose(fit.residuals(make(given), y), fit.residuals(X, y), rtol=0, atol=1e-14)
        assert fit.predict(make(given)[:0]).shape == (0,)


@pytest.mark.parametrize("shape", [(50,), (50, 2)])
def test_one_row_by_name(rng, table, shape):
    fit = gm.fit(table, rng.random(shape))
    row, expected = (
        {"a": 0.5, "b": 2, "c": 0.25, "d": 1, "e": -3},
        fit.predict(np.array([[0.5, 2, 0.25, 1, -3]])),
    )
    for given in [row, dict(reversed(row.items()))]:
        assert_allclose(fit.predict(given), expected[0], rtol=0, atol=1e-14, strict=True)
    assert_allclose(
        fit.predict({name: [x] for name, x in row.items()}),
        expected,
        rtol=0,
        atol=1e-14,
        strict=True,
    )


def test_polars_columns_whose_chunks_do_not_line_up(rng):
    X, y = problem(rng, 60, 2)
    fit = gm.fit(X, y)
    X[7, 1] = np.nan
    pieces = [
        [pl.Series(part, nan_to_null=True) for part in np.split(x, n)]
        for x, n in zip(X.T, [3, 5], strict=True)
    ]
    frame = pl.DataFrame({f"x{j}": pl.concat(p, rechunk=False) for j, p in enumerate(pieces)})
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(fit.predict, [frame] * 64):
            assert_allclose(found, X @ fit.coef + fit.intercept, rtol=0, atol=1e-14)
    assert frame.n_chunks("all") == [3, 5]  # To join them would take Polars' threads, and a copy.


@pytest.mark.parametrize("rows", [1, 6, 7, 40])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pl.DataFrame])
@pytest.mark.parametrize("offset", [0, 2**53 - 9, 2**62])
def test_predictions_of_a_few_integers_are_exact(simd, rng, rows, form, offset):
    steps = rng.integers(0, 20, (40, 13))
    y = steps @ np.arange(13)
    fit, new = gm.fit(steps + offset, y), form(steps[:rows] + offset)
    assert_allclose(fit.predict(new), y[:rows], rtol=1e-14)
    assert_allclose(fit.residuals(new, y[:rows] + 3), 3, rtol=1e-12)


@pytest.mark.parametrize("rows", [2, 20])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_polars_nulls_are_missing(rng, rows, names):
    X, y = problem(rng, 20, 2)
    fit = gm.fit({"a": X[:, 0], "b": X[:, 1]}, y)
    X[1, 1] = np.nan
    frame = pl.DataFrame(X[:rows], ["a", "b"]).fill_nan(None).select(*names)
    assert_allclose(fit.predict(frame), X[:rows] @ fit.coef + fit.intercept, rtol=0, atol=1e-14)


@pytest.mark.parametrize("rows", [2, 20])
@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128, pl.Decimal(10, 2)])
def test_polars_numbers_that_numpy_lacks(rng, rows, dtype):
    X, y = rng.integers(0, 99, (20, 2)), rng.random(20)
    frame = pl.DataFrame(X, ["a", "b"]).cast({"a": dtype})
    fit = gm.fit(frame, y)
    assert_digits(fit, exact_fit(X, y))
    assert_allclose(fit.predict(frame[:rows]), X[:rows] @ fit.coef + fit.intercept, 1e-13)


@pytest.mark.parametrize("rows", [2, 20])
def test_polars_columns_of_other_types_are_refused_at_any_length(rng, rows):
    fit = gm.fit(rng.random(9), rng.random(9))
    far = pl.Series([10**8] * rows)  # Past the last of Python's dates.
    for column in far.cast(pl.Date), pl.Series([0.5] * rows, dtype=pl.Object):
        with pytest.raises(TypeError, match="of X holds"):
            fit.predict(column.to_frame("a"))


@pytest.mark.parametrize("chunks", [1, 2, 7, 8, 9, 30])
def test_arrow_tables_of_few_and_many_batches(rng, chunks):
    X, y = problem(rng, 60, 2)
    table = pa.table({"a": pa.chunked_array(np.array_split(X[:, 0], chunks)), "b": X[:, 1]})
    assert_array_equal(gm.fit(table, y).params, gm.fit(X, y).params)


@pytest.mark.parametrize("values", [["u", "v"], [object(), object()], [[1], [2]]])
def test_polars_columns_of_other_things_are_named(values):
    frame = pl.DataFrame({"a": [1.0, 2], "b": values})
    with pytest.raises(TypeError, match="column 'b' of X"):
        gm.fit(frame, [1, 2])


@pytest.mark.parametrize(
    "labels",
    [
        pd.MultiIndex.from_product([["a"], [1, 2]]),
        pd.CategoricalIndex(["b", "a"]),
        pd.date_range("2020", periods=2),
        pd.interval_range(0, 2),
        pd.Index([4, 2], dtype="int64[pyarrow]"),
    ],
)
def test_every_kind_of_pandas_labels(rng, labels):
    X, y = problem(rng, 20, 2)
    frame, acc = pd.DataFrame(X, columns=labels), gm.Accumulator()
    for (_, row), value in zip(frame.iterrows(), y, strict=True):
        acc.add(row, value)
    for fit in [gm.fit(frame, y), acc.fit()]:
        assert fit.names[1:] == tuple(map(str, labels))
        assert_digits(fit, exact_fit(X, y))
        assert_allclose(fit.predict(frame.iloc[:, ::-1]), fit.predict(X), rtol=0, atol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("targets", [1, 3])
def test_predictions_have_the_same_bits_with_any_threads(rng, form, targets):
    X, y = rng.random((5003, 17)), rng.random((5003, targets))
    fit = gm.fit(X, y)
    for rows in [1, 7, 20, 33, 5003]:
        new, observed = form(X[:rows]), y[:rows]
        for threads in [1, 2]:
            assert_array_equal(fit.predict(new, threads=threads), fit.predict(new))
            assert_array_equal(
                fit.residuals(new, observed, threads=threads), fit.residuals(new, observed)
            )


@pytest.mark.parametrize("dtype", ["f2", "i1", "u2", "?", "f4"])
@pytest.mark.parametrize("width", [2, 7, 100, 129, 254, 257])
def test_short_types_in_rows(simd, rng, dtype, width):
    fit = gm.fit(*problem(rng, width + 9, width))
    for rows in [8, 11, 261]:
        X = rng.uniform(0, 99, (rows, width)).round(-1).astype(dtype)
        expected = X @ fit.coef + fit.intercept
        for layout in LAYOUTS:
            assert_allclose(fit.predict(layout(X)), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("width", [2, 9])
def test_masks_in_every_layout(simd, rng, width):
    X, y = problem(rng, 3001, width)
    mask = rng.random(X.shape) < 0.02
    kept = ~mask.any(axis=1)
    exact = exact_fit(X[kept], y[kept])
    X[mask] = np.inf
    for layout in LAYOUTS[:7]:
        assert_digits(gm.fit(np.ma.array(X, mask=layout(mask)), y, missing="drop"), exact)


def test_chunks_of_every_length(rng):
    X, y = problem(rng, 90_001, 7)
    cuts = [np.sort(rng.integers(0, len(y), 3**j)) for j in range(7)]
    columns = {f"x{j}": pa.chunked_array(np.split(X[:, j], cuts[j])) for j in range(7)}
    assert_array_equal(gm.fit(pa.table(columns), y).params, gm.fit(X, y).params)


@pytest.mark.parametrize("box", [list, tuple, lambda rows: np.array(rows, object)])
@pytest.mark.parametrize("offset", [0, 2**53 - 9, 2**53, 2**63])
def test_boxed_integers_stay_exact(box, offset):
    steps = [0, 1, 2, 3, 5, 8]
    for rows in ([offset + k for k in steps], [[offset + k, k * k] for k in steps]):
        assert gm.fit(box(rows), [2.0 * k for k in steps]).coef[0] == pytest.approx(2, abs=1e-12)
    mixed = box([[offset + k, k * k / 4] for k in steps])
    if offset >= 2**53 or isinstance(mixed, np.ndarray):
        assert gm.fit(mixed, [2.0 * k for k in steps]).coef[0] == pytest.approx(2, abs=1e-12)


def test_one_long_row_among_short_ones():
    with pytest.raises(ValueError, match="not rectangular"):
        gm.fit([[0.0] * 300_000] + [[1.0]] * 300_000, np.zeros(300_001))


@pytest.mark.parametrize("halflife", [None, 5])
@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, tuple, np.asarray, pd.Series, lambda x: dict(enumerate(x))]
)
def test_a_first_row_is_as_a_chunk_of_one(rng, form, halflife):
    X, y = problem(rng, 12, 3)
    acc = gm.Accumulator(halflife=halflife)
    acc.add(form(X[0]), y[0], 2.0)
    assert acc.nobs == 1
    copies = [acc, pickle.loads(pickle.dumps(acc + gm.Accumulator(halflife=halflife)))]
    whole = gm.Accumulator(halflife=halflife).update(X, y, [2] + [1] * 11).fit()
    for copy in copies:
        for row, value in zip(X[1:], y[1:], strict=True):
            copy.add(form(row), value)
        assert_allclose(copy.fit().params, whole.params, rtol=1e-12)
        assert_allclose(copy.fit().llf, whole.llf, rtol=1e-12)


@pytest.mark.parametrize("row", [([1.0, np.nan], 1.0), ({"a": np.inf}, 1), ([1, 2], 3, -1.0)])
def test_a_refused_first_row_leaves_no_columns(row):
    acc = gm.Accumulator()
    with pytest.raises(ValueError, match=r"missing|infinite|negative"):
        acc.add(*row)
    acc.add([1, 2, 3], 4)
    assert acc.nobs == 1


def test_estimators_still_check_columns(rng, table):
    frame, y = pd.DataFrame(table), rng.random(50)
    named, unnamed = LinearRegression().fit(frame, y), LinearRegression().fit(matrix(table), y)
    assert_allclose(named.predict(frame), unnamed.predict(matrix(table)), rtol=0, atol=1e-13)
    with pytest.raises(ValueError, match="same order"):
        named.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="has 4 features"):
        unnamed.predict(matrix(table)[:, 1:])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        named.predict(matrix(table))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        unnamed.predict(frame)
