"""No code in a formula changes the caller's table."""

import itertools
import warnings
from contextlib import suppress

import numpy
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from gramian._formulas import vocabulary

TABLES = [dict, pd.DataFrame, pl.DataFrame, pa.table]
X = np.array([0.25, np.nan, 3, 0.125, 2, np.nan, 7])
Y = np.array([1.0, 2, 3, 5, 4, 0, 9])
filled = numpy.nan_to_num


def capped(values):
    values[values > 0.5] = 0.5
    return values


def raised(values):
    if not np.asarray(values).flags.writeable and np.lib.NumpyVersion(np.__version__) >= "2.6.0":
        pytest.skip("from 2.6, NumPy refuses to write through pandas' read-only view")
    np.add.at(np.asarray(values), np.arange(len(values)), 1)  # Ignores the read-only flag.
    return values


@pytest.mark.parametrize("make", TABLES)
@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("np.nan_to_num(x, copy=False)", np.nan_to_num(X)),
        ("np.nan_to_num(x, 0)", np.nan_to_num(X)),
        ("np.nan_to_num(I(x), copy=None, nan=4)", np.nan_to_num(X, nan=4)),
        ("center(np.nan_to_num(x, copy=False))", np.nan_to_num(X)),
        ("np.minimum(x, 0.5, out=x)", np.minimum(X, 0.5)),
        ("np.add(x, 0.5, x)", X + 0.5),
        ("I([x.fillna(1, inplace=True), x][1])", np.nan_to_num(X, nan=1)),
        ("capped(x)", np.minimum(X, 0.5)),
        ("raised(x)", X + 1),
    ],
)
def test_code_that_writes_gives_its_value(make, code, values):
    data, kept = make({"x": X.copy(), "y": Y}), ~np.isnan(values)
    fit = gm.fit(f"y ~ {code}", data)
    line = np.polyfit(values[kept], Y[kept], 1)
    np.testing.assert_allclose(fit.predict(data)[kept], np.polyval(line, values[kept]))
    np.testing.assert_array_equal(data["x"], X)


def test_the_row_wise_vocabulary_with_any_arguments():
    calls = [f"np.{f.__name__}(x, " for f in vocabulary._FUNCTIONS if hasattr(np, f.__name__)]
    calls += ["numpy.nan_to_num(x, ", "filled(x, "]
    calls += [f"x.{method}(" for method in vocabulary.METHODS]
    endings = ["0", "x", "0, x", "0, 1, x", "x > 0, 1, True", "copy=False", "0, inplace=1", "out=x"]
    data = {"x": X.copy(), "y": Y}
    for call, ending in itertools.product(calls, endings):
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            gm.fit(f"y ~ I({call}{ending}))", data)
        np.testing.assert_array_equal(data["x"], X, err_msg=call + ending)


@pytest.mark.parametrize("dtype", ["timedelta64[s]", "duration[s][pyarrow]", "category"])
def test_memory_that_a_copy_by_pandas_would_share(dtype):
    def later(column):
        held = column.cat.categories if dtype == "category" else column
        raised(np.asarray(held).view(np.int64))
        return Y[: len(column)] ** 2

    data = pd.DataFrame({"x": pd.Series(np.arange(7).astype("m8[s]")).astype(dtype), "y": Y})
    with suppress(ValueError):  # Newer NumPy refuses the write.
        gm.fit("y ~ later(x)", data)
    assert [cell.total_seconds() for cell in data.x] == list(range(7))


@pytest.mark.parametrize("code", ["last(x)", "I(x.map(lambda cell: cell.pop()))"])
def test_cells_that_can_be_changed(code):
    last = np.vectorize(list.pop, [float])  # noqa: F841
    data = pd.DataFrame({"x": [[0.0, y / 2] for y in Y], "y": Y})
    assert gm.fit(f"y ~ {code}", data).coef[0] == pytest.approx(2)
    assert data.x.tolist() == [[0.0, y / 2] for y in Y]
