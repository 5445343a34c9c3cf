"""A comparison in code has the same values from any container, or is refused."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm

SIZES = ["low", "mid", "high"]
PLAIN = pd.DataFrame(
    {
        "size": SIZES * 2,
        "zip": ["01", "02", "10"] * 2,
        "k": [1, 2, 3] * 2,
        "y": [1.0, 4, 6, 3, 8, 10],
    }
)
ORDERED = PLAIN.astype({"size": pd.CategoricalDtype(SIZES, ordered=True)})
MEANS = [2, 7, 7] * 2


@pytest.fixture
def csv(tmp_path):
    PLAIN.to_csv(tmp_path / "plain.csv", index=False)
    return tmp_path / "plain.csv"


@pytest.mark.parametrize(
    "term", ["I(size >= 'mid')", "C('low' < size)", "I(size.between('mid', 'high'))"]
)
@pytest.mark.parametrize("make", [pd.DataFrame, pa.table, lambda x: dd.from_pandas(x, 2)])
def test_new_rows_are_ranked_in_the_order_that_was_fitted(term, make, csv, tmp_path):
    fit = gm.fit(f"y ~ {term}", make(ORDERED))
    fit.save(tmp_path / "fit")
    backwards = PLAIN.astype({"size": pd.CategoricalDtype(SIZES[::-1], ordered=True)})
    for model in (fit, fit.compact(), gm.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        for rows in (ORDERED, PLAIN, csv, PLAIN.to_dict("records"), pl.DataFrame(PLAIN), backwards):
            assert model.predict(rows) == pytest.approx(MEANS)
    assert np.isnan(fit.predict({"size": None}))
    with pytest.raises(ValueError, match="row 1: 'size' holds 'huge', which has no place"):
        fit.predict({"size": ["low", "huge"]})


def test_a_stream_keeps_the_order_and_refuses_rows_without_it(tmp_path):
    gm.Accumulator("y ~ I(size >= 'mid')").update(ORDERED).save(tmp_path / "state")
    stream = gm.load(tmp_path / "state").update(ORDERED)
    assert stream.fit().predict(PLAIN) == pytest.approx(MEANS)
    with pytest.raises(ValueError, match="order is not the same in all the data"):
        stream.update(PLAIN)


@pytest.mark.parametrize(
    "term", ["I(zip != '01')", "I(zip.isin(['02', '10']))", "I(zip.str[:2] > '01')"]
)
def test_a_file_gives_text_as_written_to_code_that_compares_it_with_text(term, csv):
    assert gm.fit(f"y ~ {term}", csv).params == pytest.approx([2, 5])
    assert gm.fit(f"y ~ {term}", PLAIN).predict(csv) == pytest.approx(MEANS)


@pytest.mark.parametrize("code", ["k == '3'", "k.isin(['1', '2'])", "zip != 1", "zip.eq(10)"])
def test_text_is_not_compared_with_numbers(code):
    with pytest.raises(TypeError, match=r"compares '\w+', which holds"):
        gm.fit(f"y ~ I({code})", PLAIN)


@pytest.mark.parametrize(
    "test",
    ["when >= '2024-01-02'", "'2024-01-02' <= when", "when.between('2024-01-02', '2024-02-01')"],
)
def test_a_time_with_an_offset_is_compared_with_text_as_it_is_written(test, tmp_path):
    times = pd.date_range("2024-01-01 22:00", periods=4, freq="h", tz="-08:00")
    table = pd.DataFrame({"when": times, "y": [1.0, 3, 6, 8]})
    table.to_csv(tmp_path / "times.csv", index=False)
    for data in (table, tmp_path / "times.csv"):
        assert gm.fit(f"y ~ I({test})", data).params == pytest.approx([2, 5])
        assert gm.fit("y ~ 1", data, where=test).params == pytest.approx([7])
