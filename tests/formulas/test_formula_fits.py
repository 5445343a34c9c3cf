"""Groups, windows and robust fits from a formula equal those from its columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramian as gm
from tables import sales

CASES = {
    "y ~ a + b": lambda t: [t.a, t.b],
    "y ~ np.log(b) + kind": lambda t: [np.log(t.b), t.kind == "flat", t.kind == "house"],
    "y ~ center(b) + a:b - 1": lambda t: [t.b - t.b.mean(), t.a * t.b],
}


@pytest.fixture
def data(rng):
    table = sales(rng).set_index(pd.date_range("2024-01-01", periods=600))
    table.loc[table.index[[0, 77]], "y"] = np.nan
    return table


@pytest.fixture(params=["pandas", "polars", "csv"])
def table(request, data, tmp_path):
    if request.param == "csv":
        data.to_csv(tmp_path / "data.csv", index=False)
        return tmp_path / "data.csv"
    return data if request.param == "pandas" else pl.from_pandas(data)


def as_arrays(formula, data):
    X = np.column_stack(CASES[formula](data))
    return (X, data.y), {"weights": data.w, "missing": "drop", "intercept": "- 1" not in formula}


@pytest.mark.parametrize("formula", CASES)
@pytest.mark.parametrize("by", ["city", "n"])
def test_groups(formula, by, table, data):
    arrays, options = as_arrays(formula, data)
    fits = gm.fit_groups(formula, table, by=by, weights="w")
    expected = gm.fit_groups(*arrays, data[by], **options)
    assert list(fits.keys) == list(expected.keys)
    np.testing.assert_allclose([fits.params, fits.bse], [expected.params, expected.bse])
    assert fits.to_frame().index.name == by


def test_groups_by_two_columns(table, data):
    fits = gm.fit_groups("y ~ a", table, by=["city", "n"])
    expected = gm.fit_groups(data.a, data.y, data[["city", "n"]], missing="drop")
    assert fits.keys.tolist() == expected.keys.tolist()
    np.testing.assert_allclose(fits.params, expected.params)


@pytest.mark.parametrize("formula", CASES)
def test_windows(formula, table, data):
    arrays, options = as_arrays(formula, data)
    fits = gm.fit_rolling(formula, data=table, window=50, weights="w")
    np.testing.assert_allclose(fits.params, gm.fit_rolling(*arrays, 50, **options).params)
    assert fits.to_frame().index.equals(data.index) == (table is data)


@pytest.mark.parametrize("formula", CASES)
def test_robust_fits(formula, table, data):
    arrays, options = as_arrays(formula, data)
    fit, expected = gm.fit_robust(formula, table, weights="w"), gm.fit_robust(*arrays, **options)
    np.testing.assert_allclose(fit.params, expected.params, rtol=1e-6)
    np.testing.assert_allclose(fit.residuals(table), expected.residuals(*arrays), atol=1e-6)


def test_faults(data, tmp_path):
    data.to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(ValueError, match=r"data\.csv, line 2: 'y' is missing"):
        gm.fit_groups("y ~ a", path, by="n", missing="raise")
    with pytest.raises(ValueError, match="did you mean 'city'"):
        gm.fit_groups("y ~ a", data, by="City")
    with pytest.raises(TypeError, match="never gathered"):
        gm.fit_rolling("y ~ a", dd.from_pandas(data, 2), 9)
    with pytest.raises(TypeError, match="needs window="):
        gm.fit_rolling("y ~ a", data)
