"""Readers, datasets, lazy frames and iterables give the fit of the same table in memory."""

import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import gramian as gm
from gramian._files import chunked
from orders import orders
from tables import assert_same_fit

FORMULA = "y ~ x + C(city) + I(year - 2000)"


def pieces(data):
    return [data[start : start + 70] for start in range(0, len(data), 70)]


def batches(data):
    return pa.table(data).to_batches(70)


class Foreign:
    def __init__(self, data):
        self._reader = pa.table(data).to_reader(70)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


AGAIN = {
    "DuckDB": lambda data: duckdb.connect().from_df(data),
    "dataset": lambda data: ds.dataset(batches(data)),
    "LazyFrame": lambda data: pl.from_pandas(data).lazy(),
    "list": pieces,
}
ONCE = {
    "reader": lambda data: pa.table(data).to_reader(70),
    "foreign": Foreign,
    "scanner": lambda data: ds.dataset(batches(data)).scanner(),
    "read_csv": lambda data: pd.read_csv(io.StringIO(data.to_csv()), chunksize=70),
    "generator": lambda data: (pl.from_pandas(piece) for piece in pieces(data)),
}


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(chunked, "_CHUNK_ROWS", 100)
    data = orders().sort_values("city", ascending=False, ignore_index=True)
    data.loc[[3, 200], "x"], data.loc[70:139, "city"] = np.nan, None
    return data


@pytest.mark.parametrize("kind", [*AGAIN, *ONCE])
def test_one_pass(kind, data):
    source, expected = (AGAIN | ONCE)[kind], gm.fit(FORMULA, data, weights="w")
    assert_same_fit(gm.fit(FORMULA, source(data), weights="w"), expected)
    assert_same_fit(gm.Accumulator(FORMULA, weights="w").update(source(data)).fit(), expected)
    np.testing.assert_allclose(expected.predict(source(data)), expected.predict(data), rtol=1e-12)
    chosen = gm.fit(FORMULA, source(data), where="status == 'ok'")
    assert_same_fit(chosen, gm.fit(FORMULA, data[data.status == "ok"]))


@pytest.mark.parametrize("kind", [*AGAIN, *ONCE])
def test_fits_that_gather_the_rows(kind, data):
    fits = gm.fit_groups("y ~ x + status", (AGAIN | ONCE)[kind](data), by="city")
    expected = gm.fit_groups("y ~ x + status", data, by="city")
    assert fits.keys.tolist() == expected.keys.tolist()
    np.testing.assert_allclose(fits.params, expected.params, rtol=1e-10)


@pytest.mark.parametrize("kind", AGAIN)
def test_several_passes(kind, data):
    formula, options = "y ~ scale(x) + C(city)", {"cov": "cluster", "cluster": "year"}
    assert_same_fit(gm.fit(formula, AGAIN[kind](data), **options), gm.fit(formula, data, **options))


@pytest.mark.parametrize("kind", ONCE)
def test_a_second_pass_is_refused_with_the_stream_whole(kind, data):
    source = ONCE[kind](data)
    with pytest.raises(ValueError, match="HC1 covariance takes a second pass"):
        gm.fit(FORMULA, source, cov="HC1")
    assert_same_fit(gm.fit(FORMULA, source), gm.fit(FORMULA, data))


def test_a_transform_that_learns_is_refused_unread(data):
    reader = ONCE["reader"](data)
    with pytest.raises(ValueError, match=r"scale\(x\) takes a second pass"):
        gm.fit("y ~ scale(x)", reader)
    assert reader.read_all().num_rows == len(data)


def test_an_iterable_that_only_seems_to_start_anew(data):
    class Spent:
        def __iter__(self):
            return chunks

    chunks = iter(pieces(data))
    with pytest.raises(ValueError, match="300 rows, and 0 when read again"):
        gm.fit(FORMULA, Spent(), cov="HC1")


def test_a_generator_may_fill_the_same_arrays_again(data):
    def refilled():
        chunk = {name: np.empty(100) for name in ("x", "y", "year")}
        for start in 0, 100, 200:
            for name, values in chunk.items():
                values[:] = data[name][start : start + 100]
            yield chunk

    assert_same_fit(gm.fit("y ~ x", refilled()), gm.fit("y ~ x", data))
    fits, expected = (gm.fit_groups("y ~ x", each, by="year") for each in (refilled(), data))
    np.testing.assert_allclose(fits.params, expected.params, rtol=1e-10)


def test_odd_names_reach_the_libraries_as_names(data):
    names = {"x": 'a" from "b', "y": "^.*$"}
    for kind in AGAIN.values():
        fit = gm.fit('`^.*$` ~ `a" from "b`', kind(data.rename(columns=names)))
        np.testing.assert_allclose(fit.params, gm.fit("y ~ x", data).params, rtol=1e-10)


def test_a_list_of_tables_is_no_column_to_predict_from(data):
    fit = gm.fit("y ~ x", data)
    np.testing.assert_array_equal(fit.predict(pieces(data)), fit.predict(data))


def test_faults_name_their_place(data):
    first, second, *_ = pieces(data)
    with pytest.raises(ValueError, match="row 70: 'y' is infinite"):
        gm.fit("y ~ x", [first, second.assign(y=np.inf)])
    with pytest.raises(ValueError, match="chunk from row 70, the data has no column 'x'"):
        gm.fit("y ~ x", [first, second.drop(columns="x")])
    with pytest.raises(ValueError, match="has been read already"):
        gm.fit("y ~ x", iter([]))
    with pytest.raises(TypeError, match="not as list of int"):
        gm.fit("y ~ x", [1, 2])


def test_a_dot_leaves_out_stored_row_numbers_from_every_source(tmp_path):
    table = pd.DataFrame({"x": [1.0, 2, 3, 5], "y": [3.0, 5, 7, 11]}, index=[7, 2, 9, 4])
    table.to_parquet(parquet := tmp_path / "rows.parquet")
    table.to_csv(csv := tmp_path / "rows.csv")
    read = pd.read_csv(csv), pl.read_csv(csv), pl.scan_parquet(parquet), pa.table(table)
    for data in (parquet, csv, ds.dataset(parquet), *read):
        assert gm.fit("y ~ .", data).names == ("Intercept", "x")
    assert gm.fit("y ~ . + `Unnamed: 0`", read[0]).names == ("Intercept", "x", "Unnamed: 0")
