"""Conditions, keys and second passes give the same figures from every source."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import gramian as gm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((120, 4)), columns=["x", "y", "z", "v"])
    return frame.assign(
        p=frame.z + frame.v + rng.standard_normal(120),
        k=np.arange(120) // 7,
        unit=np.arange(120) % 7,
        zip=rng.choice(["01234", "10001", "00007"], 120),
        day=pd.date_range("2024-01-01", periods=120),
    )


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("sources")
    data.to_csv(path / "a.csv", index=False)
    data.to_parquet(path / "parts", partition_cols=["zip"])
    (path / "parts" / "_SUCCESS").touch()
    return path


class Refilled:
    """Chunks that share their arrays. It counts its passes."""

    def __init__(self, data):
        self.data, self.passes = data.select_dtypes("number"), 0

    def __iter__(self):
        self.passes += 1
        chunk = {name: np.empty(40) for name in self.data}
        for start in 0, 40, 80:
            for name, values in chunk.items():
                values[:] = self.data[name][start : start + 40]
            yield chunk


@pytest.mark.parametrize(
    "where", ["zip != '01234'", "'01234' != zip", "zip >= '1'", "zip not in ['01234']"]
)
def test_codes_with_leading_zeros_are_compared_as_text(data, folder, where):
    expected = gm.fit("y ~ x + C(zip)", data.query(where))
    for source in data, folder / "a.csv", folder / "parts":
        fit = gm.fit("y ~ x + C(zip)", source, where=where)
        assert fit.names == expected.names
        assert_allclose(fit.params, expected.params)


@pytest.mark.parametrize("where", ["zip != 1234", "k != '1'", "x > 0 or k in ('1', '2')"])
def test_text_is_not_compared_with_numbers(data, where):
    for source in data, pl.from_pandas(data), data.astype({"zip": "category", "k": "category"}):
        with pytest.raises(TypeError, match=r"compares '\w+', which holds"):
            gm.fit("y ~ x", source, where=where)


def test_none_is_not_compared(data):
    with pytest.raises(ValueError, match="isna"):
        gm.fit("y ~ x", data, where="x > 0 or z == None")


def test_a_list_of_dates_may_be_text(data, folder):
    days = [str(day.date()) for day in data.day[:50]]
    for source in data, folder / "a.csv":
        assert gm.fit("y ~ x", source, where=f"day not in {days}").nobs == 70


def test_a_chunk_may_have_no_text_in_a_column_of_text(data):
    chunks = [data[:20].assign(zip=np.nan), data[20:]]
    expected = (data.x > 0) | (data.zip.str.startswith("0") & (data.index >= 20))
    assert gm.fit("y ~ x", chunks, where="zip.str.startswith('0') or x > 0").nobs == expected.sum()


def test_globs_pass_over_markers_and_read_folders(folder):
    parts = folder / "parts"
    for source in parts / "*", parts / "**", parts / "zip=*", sorted(parts.iterdir()):
        assert gm.fit("y ~ x + C(zip)", source).nobs == 120


@pytest.mark.parametrize(
    "errors",
    [
        {"cov": "HC1"},
        {"cluster": "k"},
        {"cluster": ["k", "unit"]},
        {"cov": "DK", "time": "k", "lags": 1},
        {"cov": "HAC", "time": "k", "panel": "unit", "lags": 1},
    ],
)
@pytest.mark.filterwarnings("ignore:.*try fewer ways")
@pytest.mark.parametrize(("effects", "passes"), [("", 2), ("| unit", 3)])
def test_robust_errors_with_instruments_take_one_more_pass(data, errors, effects, passes):
    formula, chunks = f"y ~ x {effects} | p ~ z + v", Refilled(data)
    fit, expected = gm.fit(formula, chunks, **errors), gm.fit(formula, data, **errors)
    assert chunks.passes == passes
    assert_allclose(fit.bse, expected.bse)
    assert_allclose(fit.first_stage.fvalue, expected.first_stage.fvalue)


def test_groups_merge_across_chunks_of_several_libraries(data):
    chunks = [data[:40], pl.from_pandas(data[40:80]), pa.table(data[80:])]
    fits = [gm.fit_groups("y ~ x", source, by="unit") for source in (chunks, data)]
    assert_allclose(fits[0].params, fits[1].params)


def test_a_workbook_keeps_its_errors_and_its_text(tmp_path):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["x", "y", "version"])
        for i in range(8):
            sheet.write_row(2 + i, 1, [i, i * i / 3, ["1.1", "1.10"][i % 2]])
        sheet.write_formula(4, 2, "=NA()", None, "#N/A")
        sheet.write_formula(5, 2, "=1/0", None, "#DIV/0!")
    with pytest.raises(ValueError, match=r"line 6.*#DIV/0!"):
        gm.fit("y ~ x", path)
    assert gm.fit("y ~ x", path, na="#DIV/0!").n_dropped == 2
    assert gm.fit("x ~ C(version)", path).names == ("Intercept", "C(version)[T.1.10]")


def test_a_list_of_long_integers_keeps_their_digits(data, long_floats):
    ids = data.assign(id=data.unit + 2**60)
    assert gm.fit("y ~ x", ids, where=f"id not in [{2**60 + 1}, -5]").nobs == (data.unit != 1).sum()


@pytest.mark.parametrize("terms", ["x | k", "scale(x)", "poly(np.abs(x), 2)", "I(center(x)**2)"])
def test_an_iterator_refuses_a_second_pass_unread(data, terms):
    chunks = iter([data[:60], data[60:]])
    with pytest.raises(ValueError, match="second pass"):
        gm.fit(f"y ~ {terms}", chunks)
    assert gm.fit("y ~ x", chunks).nobs == 120


def test_a_query_that_draws_another_sample_is_refused(data):
    with duckdb.connect() as connection:
        shuffled = connection.from_df(data).order("random()")
        expected = gm.fit("y ~ x", data, cov="HC1")
        assert_allclose(gm.fit("y ~ x", shuffled, cov="HC1").bse, expected.bse)
        with pytest.raises(ValueError, match="other values"):
            gm.fit("y ~ x", shuffled.limit(60), cov="HC1")


def test_an_accumulator_keeps_the_condition_of_the_command(data, folder, tmp_path):
    state, where = tmp_path / "state", "x > 0 and unit in (1, 2, 3)"
    arguments = "fit", folder / "a.csv", "y ~ x", "--where", where, "--save", state
    subprocess.run([sys.executable, "-m", "gramian", *arguments], check=True, capture_output=True)
    assert gm.Accumulator.load(state).update(data).nobs == 2 * len(data.query(where))
