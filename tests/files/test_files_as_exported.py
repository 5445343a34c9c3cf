"""Files as spreadsheets, statistics programs and data portals write them, from path to slope."""

import io
import multiprocessing
import os
import sys
from datetime import datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gramian as gm
from gramian._files import FileOptions, FileTable
from text_files import long_file, rows, table_fixture

table = table_fixture()

FACTORS = (
    "Made-up factors.\r\nA second line of prose, with a comma.\r\n\r\n,Mkt-RF,SMB\r\n"
    "200001,    1.10,   -0.30\r\n200002,   -2.40,    0.70\r\n"
    "200003,    0.50,    0.20\r\n200004,    3.00,   -1.10\r\n\r\n"
)
ANNUAL = ",Mkt-RF,SMB\r\n  2000,   12.00,   -3.00\r\n  2001,   -8.00,    5.00\r\n"
OFFSETS = (
    "when,y\n2024-01-01 04:00:00-08:00,0\n2024-01-01 09:00:00-08:00,1\n"
    "2024-01-01 13:00:00-08:00,10\n2024-07-01 18:00:00-07:00,11\n"
)


@pytest.fixture
def fit(tmp_path):
    def fit(content, formula="y ~ x", **options):
        (path := tmp_path / "data.csv").write_bytes(content.encode("latin-1"))
        return gm.fit(formula, path, time_unit="day", **options)

    return fit


@pytest.mark.parametrize(
    ("content", "formula", "count", "slope"),
    [
        ("order,x,y\n1297,1,2\n1298,2,4\n1299,3,6\n#1300,4,12\n#1301,5,15\n", "y ~ x", 5, 3.4),
        ("firm,x,y\nAlpha,1,2\nBeta,2,3.5\nGamma,3,4\nTotal,6,7\n", "y ~ x", 4, 0.96429),
        ("y,k\n1.0,1\n2.1,2\n1.2,1\n5.0,.\n2.3,2\n4.0,.\n", "y ~ C(k)", 4, 1.1),
        (
            "DATE,RATE\n2020-01-02,1.88\n2020-01-03,1.80\n2020-01-06,.\n2020-01-07,1.83\n"
            "2020-01-08,1.87\n",
            "RATE ~ DATE",
            4,
            0.00115,
        ),
        (
            '"","y","x"\n"1",1.2,3\n"2",2.9,7\n"3",0.8,1\n"4",3.1,8\n"5",1.4,2\n"6",3.9,9\n',
            "y ~ .",
            6,
            0.36034,
        ),
        (
            '"y" "x" "z"\n"1" -0.63 1.5 2\n"2" 0.18 3 7\n"3" -0.84 4.5 1\n"4" 1.6 6 8\n'
            '"5" 0.33 7.5 2\n"6" -0.82 9 8\n',
            "y ~ x",
            6,
            0.03695,
        ),
        ("y\tx\nAda\t2\t1\nBob\t5\t2\nCy\t5\t3\n", "y ~ .", 3, 1.5),
        (FACTORS + "Copyright 2000 Nobody\r\n", "SMB ~ `Mkt-RF`", 4, -0.32878),
        (FACTORS + "Source: Nobody, 2000\r\nNotes,,\r\n", "SMB ~ .", 4, -0.32878),
        ('"# of rooms","y"\n1,2\n2,5\n3,5\n', "y ~ `# of rooms`", 3, 1.5),
        ("# of rooms,y\n1,2\n2,5\n3,5\n", "y ~ `# of rooms`", 3, 1.5),
        ("# x y\n1 2\n2 5\n3 5\n", "y ~ x", 3, 1.5),
        ("# x y\n1 2\n2 5\n3 5\n", "column2 ~ column1", 3, 1.5),
        ("PAR1,y\n1,2\n2,5\n3,5\n", "y ~ PAR1", 3, 1.5),
        ("count,hour,°C\n10,0,1.5\n14,1,2.0\n13,2,2.2\n19,3,3.1\n", "count ~ hour", 4, 2.6),
        ("land,a,b\rA,1.0,2.1\rB\xads,2.0,3.9\rC,3.0,6.2\rD,4.0,7.8\r", "b ~ a", 4, 1.94),
        (OFFSETS, "y ~ I(when.dt.hour >= 12)", 4, 10),
    ],
)
def test_rows_and_slope(fit, content, formula, count, slope):
    result = fit(content, formula)
    assert result.nobs == count
    assert result.coef == pytest.approx([slope], abs=5e-6)


def test_a_time_with_an_offset_is_an_instant_and_a_clock(fit, tmp_path):
    instants = pd.read_csv(io.StringIO(OFFSETS))
    instants["when"] = pd.to_datetime(instants.when, utc=True)
    expected = gm.fit("y ~ when", instants, time_unit="day")
    np.testing.assert_allclose(fit(OFFSETS, "y ~ when").params, expected.params)
    gathered = gm.fit_rolling("y ~ I(when.dt.hour >= 12)", tmp_path / "data.csv", window=4)
    assert gathered.params[-1] == pytest.approx([0.5, 10])


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ größe"])
def test_a_name_that_is_used_must_be_text(fit, formula):
    with pytest.raises(ValueError, match="encoding="):
        fit("y,größe\n1,2\n2,3\n", formula)


@pytest.mark.parametrize("sep", "\t;|")
@pytest.mark.parametrize("first", ["950", "1.950"])
def test_points_that_may_part_thousands(fit, sep, first):
    content = f"x,y\n1,{first}\n2,1.900\n3,2.850\n4,3.800\n".replace(",", sep)
    with pytest.raises(ValueError, match="decimal="):
        fit(content)
    assert fit(content, decimal=",").coef == pytest.approx([950 if first == "950" else 650])


@pytest.mark.parametrize("title", ["", " Annual Factors: January-December \r\n", "Annual,,\r\n"])
@pytest.mark.parametrize("second", [ANNUAL, "year,a,b,c\r\n" + "2000,1,2,3\r\n" * 9])
def test_a_second_table(fit, title, second):
    with pytest.raises(ValueError, match=r"line 10: a second table.*nrows=4 "):
        fit(FACTORS + title + second, "SMB ~ `Mkt-RF`")
    result = fit(FACTORS + title + second, "SMB ~ `Mkt-RF`", nrows=4)
    assert (result.nobs, round(result.coef[0], 5)) == (4, -0.32878)


@pytest.mark.parametrize("nrows", [1, 300, 698])
def test_nrows_stops_before_a_fault(table, nrows, tmp_path):
    data = table(long_file(900, {700: "700,oops,a", 800: "1"}), nrows=nrows)
    assert rows(data, ["x"]) == [(n + 0.5,) for n in range(2, nrows + 2)]
    pq.write_table(pa.table({"x": range(900)}), tmp_path / "a", row_group_size=200)
    assert len(rows(FileTable([tmp_path / "a"] * 2, FileOptions(nrows=nrows)))) == 2 * nrows


def test_nrows_holds_only_for_the_file_that_was_fitted(fit, tmp_path):
    result = fit(FACTORS + ANNUAL, "SMB ~ `Mkt-RF`", nrows=4)
    (tmp_path / "new.csv").write_text("Mkt-RF\n" + "1.5\n" * 9)
    assert len(result.residuals(tmp_path / "data.csv")) == 4
    assert len(result.predict(tmp_path / "new.csv")) == 9


def test_totals_with_thousands_and_a_comment(fit):
    content = (
        'shop,x,y\na,"1,000.00","3,100.00"\nb,"2,000.00","4,900.00"\nc,"3,000.00","7,200.00"\n'
        'd,"4,000.00","8,800.00"\nAll,"10,000.00","24,000.00"\n# exported figures\n'
    )
    with pytest.warns(UserWarning, match="line 6: .*totals"):
        assert fit(content).coef == pytest.approx([1.94])


@pytest.mark.parametrize("columns", [["x"], ["x", "y"]])
@pytest.mark.parametrize("label", ["All", "", "k1"])
@pytest.mark.parametrize("count", [5, 900])
def test_a_total_is_told_by_all_its_numbers(table, columns, label, count):
    body = "s,x,y\n" + "".join(f"k{n},{n},{2 * n + 0.5}\n" for n in range(count))
    x = count * (count - 1) // 2
    with pytest.warns(UserWarning, match="totals"):
        assert len(rows(table(f"{body}{label},{x},{2 * x + count / 2}\n"), columns)) == count
    assert len(rows(table(f"{body}{label},{x},{3 * x}\n"), columns)) == count + 1


def test_a_label_of_totals_among_numbers(table):
    with pytest.warns(UserWarning, match="totals"):
        assert rows(table("year,x\n2021,2\n2022,5\nAll,7\n")) == [(2021, 2), (2022, 5)]


@pytest.mark.parametrize("content", ["x,y\n1,2\n2,4\n3,6\n", "g,x,y\na,1,2\nb,2,4\nc,3,6\n"])
def test_one_two_three_is_no_total(fit, content):
    assert fit(content).nobs == 3


def test_a_row_of_numbers_that_is_commented_out(fit):
    with pytest.warns(UserWarning, match="line 3: .*comments"):
        assert fit("id,x,y\n1,1,2\n# 2,9,9\n3,2,5\n4,3,5\n").nobs == 3


def test_decimal_commas_between_commas_are_no_row_names(fit):
    with pytest.raises(ValueError, match="line 2: expected 2 fields"):
        fit("x,y\n1,2,5\n2,4,5\n3,5,5\n")


@pytest.mark.parametrize("as_stream", [False, True])
def test_a_file_that_is_rewritten_during_the_read(table, tmp_path, as_stream):
    data, path = table(long_file(900)), tmp_path / "data.csv"
    before = path.stat()
    with open(path, "rb") as stream:
        chunks = (FileTable(stream) if as_stream else data).chunks(["n"])
        next(chunks)
        path.write_text(long_file(500))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(ValueError, match="changed while"):
            list(chunks)


def test_one_column_does_not_stand_for_two(tmp_path, rng):
    data = pd.DataFrame(rng.normal(size=(9, 3)), columns=["y", "t", "T"])
    data.to_csv(tmp_path / "a.csv")
    data[["t"]].to_csv(tmp_path / "b.csv")
    for files in "b.csv", "*.csv":
        with pytest.raises(ValueError, match="'T'"):
            gm.fit("y ~ t + T", data).predict(tmp_path / files)


def _slope(path):
    return gm.fit("y ~ x", path).coef[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_child_of_a_fork_reads_files(tmp_path, kind):
    x = np.arange(150_000 if kind == "csv" else 1_100_000)
    getattr(pd.DataFrame({"x": x, "y": 2 * x}), f"to_{kind}")(path := tmp_path / "a")
    assert _slope(path) == 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_slope, [path]).get(60) == 2


def test_int96_times_keep_their_range_or_their_nanoseconds(tmp_path):
    far = pa.array([datetime(2024, 1, 1), datetime(9999, 1, 1), datetime(1, 1, 1)])
    for times in far, pa.array([1_700_000_000_000_000_001], pa.timestamp("ns")):
        pq.write_table(pa.table({"t": times}), tmp_path / "a", use_deprecated_int96_timestamps=True)
        (chunk,) = FileTable(tmp_path / "a").chunks(["t"])
        assert chunk.columns[0].equals(times)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ C(clock)", "y ~ month", "y ~ I(zoned.dt.hour)"])
def test_parquet_with_rare_types(tmp_path, rng, formula):
    data = pd.DataFrame(rng.normal(size=(6, 2)), columns=["x", "y"]).assign(
        clock=[time(9), time(10, 30)] * 3,
        month=pd.period_range("2024-01", periods=6, freq="M"),
        zoned=pd.date_range("2024-01-01", periods=6, freq="5h", tz="+05:30"),
    )
    data.to_parquet(tmp_path / "a")
    np.testing.assert_allclose(gm.fit(formula, tmp_path / "a").params, gm.fit(formula, data).params)


def test_the_index_of_pandas_in_parquet_is_no_term(tmp_path, rng):
    data = pd.DataFrame(rng.normal(size=(4, 2)), index=[7, 2, 9, 3], columns=["x", "y"])
    data.to_parquet(tmp_path / "a")
    assert gm.fit("y ~ .", tmp_path / "a").names == ("Intercept", "x")


def test_a_name_may_start_with_a_comment_mark(fit):
    assert fit("# rooms,y\n1,2\n2,4\n4,8\n", "y ~ `# rooms`").params[1] == pytest.approx(2)


def test_a_ragged_row_among_marked_ids_is_no_comment(fit):
    with pytest.raises(ValueError, match="line 4: expected 3 fields but found 4"):
        fit("id,x,y\n#1,1,2\n#2,2,5\n#3,3,1,000\n#4,4,7\n")


def test_a_second_table_may_have_years_for_names(fit):
    with pytest.raises(ValueError, match="line 6: a second table"):
        fit("land,x,y\na,1,2\nb,2,5\nc,4,7\n\nland,2020,2021\na,1,2\n")


FOUR_ROWS = "k,x,y\na,1,2.1\nb,2,5\nc,4,7\nd,6,9.3\n"


@pytest.mark.parametrize(
    "below",
    [
        "Total,3.25,23.4",
        "Total,3.3,23.4",
        "Total,13,23",
        "Mean,3.25,5.85",
        "Total,13,23.4\nMean,3.25,5.85",
        "Average,3.25,5.85\n\nTotal,13,23.4",
        "Sum,13,23.4\nMin,1,2.1\nMax,6,9.3",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_of_sums_and_means_are_left_out(fit, below, end):
    with pytest.warns(UserWarning, match="line 6: left out"):
        assert fit(f"{FOUR_ROWS}{below}\n".replace("\n", end)).nobs == 4


@pytest.mark.parametrize("below", ["Average,3,7", "Max,3,7", "Total,3,7\nMean,1,1"])
def test_a_label_alone_makes_no_summary(fit, below):
    assert fit(f"{FOUR_ROWS}{below}\n").nobs == 5 + below.count("\n")


def test_a_total_of_some_columns_is_not_fitted_silently(fit):
    with pytest.warns(UserWarning, match="line 6: kept a last row .* nrows=4"):
        assert fit(f"{FOUR_ROWS}Total,8,23.4\n").nobs == 5


@pytest.mark.parametrize("times", ["lag(when)", "when.shift()", "when.ffill().shift()"])
def test_the_clock_as_written_outlasts_other_code(fit, times):
    expected = np.polyfit([4, 9, 13], [1, 10, 11], 1)[0]
    assert fit(OFFSETS, f"y ~ I({times}.dt.hour)").coef[0] == pytest.approx(expected)


def test_a_duration_is_between_instants(fit):
    seconds = pd.to_datetime(pd.read_csv(io.StringIO(OFFSETS)).when, utc=True).diff()[1:]
    expected = np.polyfit(seconds.dt.total_seconds(), [1, 10, 11], 1)[0]
    found = fit(OFFSETS, "y ~ I(when.diff().dt.total_seconds())").coef[0]
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("keys", [(9 * 10**18, 10**19), (9 * 10**19, 10**20), (-5, 2**63)])
def test_long_keys_sort_as_numbers(tmp_path, keys):
    lines = [f"{key},{x},{x * slope}" for slope, key in enumerate(keys) for x in (1, 2, 4)]
    (path := tmp_path / "data.csv").write_text("\n".join(["id,x,y", *lines]))
    fits = gm.fit_groups("y ~ x", path, by="id")
    assert list(fits.keys) == list(keys)
    np.testing.assert_allclose(fits.params[:, 1], [0, 1], atol=1e-12)


@pytest.mark.parametrize("clock", ["  13:30", ", 13:30:00", ", 1:30 PM", " 1:30pm"])
def test_a_clock_may_follow_a_comma_or_several_spaces(table, clock):
    assert rows(table(f"t;y\n31/01/2024{clock};1\n"), ["t"]) == [(datetime(2024, 1, 31, 13, 30),)]
