"""Globs, streams and Parquet."""

import gzip
import io
import os
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from gramian._files import FileOptions, FileTable, joining, typed
from text_files import CLEAN, ROWS, long_file, places, rows


def test_a_glob_is_sorted_and_matched_by_name(tmp_path):
    folder = tmp_path / "it's run [2]"
    folder.mkdir()
    (folder / "b.gz").write_bytes(gzip.compress(b"G;extra;x\n7,0;1;2,5\n"))
    (folder / "a.csv").write_text("x,g\n1,7\n")
    pl.DataFrame({"g": [7.0], "x": [3]}).write_parquet(folder / "c[1].parquet")
    (folder / "d.csv").write_text("x,g\n")
    table = FileTable(folder / "*")
    for _ in range(2):
        assert rows(table, as_text=["g"]) == [(1, "7"), (2.5, "7"), (3, 7)]
    assert places(table, "x")[1]().endswith("b.gz, line 2")
    assert places(table, "x")[2]().endswith("c[1].parquet, row 1")
    assert rows(FileTable([folder / "c[1].parquet", folder / "a.csv"]), ["x"]) == [(3,), (1,)]


@pytest.mark.parametrize(
    ("second", "message"), [("y\n1\n", "b.csv has no column 'x'"), ("x\nno\n", "b.csv, line 2")]
)
def test_a_later_file_is_held_to_the_first(tmp_path, second, message):
    (tmp_path / "a.csv").write_text("x\n1\n")
    (tmp_path / "b.csv").write_text(second)
    with pytest.raises(ValueError, match=message):
        rows(FileTable(tmp_path / "*.csv"))


@pytest.mark.parametrize("kind", ["csv", "gz", "parquet"])
def test_a_glob_of_small_files(tmp_path, kind):
    for k in range(20):
        frame = pl.DataFrame({"x": [2 * k, 2 * k + 1][: k % 7], "s": ["a", "b"][: k % 7]})
        frame = frame.cast({"x": pl.Int64, "s": pl.String})
        path, text = tmp_path / f"{k:02}.{kind}", frame.write_csv().rstrip().encode()
        path.write_bytes(gzip.compress(text) if kind == "gz" else text)
        if kind == "parquet":
            frame.write_parquet(path)
    table = FileTable(tmp_path / "*")
    assert rows(table) == [row for path in table.paths for row in rows(FileTable(path))]
    place = "row 2" if kind == "parquet" else "line 3"
    assert places(table, "x")[-1]().endswith(f"19.{kind}, {place}")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("s;x\nb;2,5\n", [2.5]),
        ("x;s\n2;b\n", [2]),
        ("s;x;t\nb;2;3\n", [2]),
        ("s;x\nb;1.234\n2,5;7\n", "2.csv, line 2.*decimal="),
        ('s;x\nb;2\n"c', "2.csv, line 3.*truncated"),
        ("s;x\nb;2\nc\n", "2.csv, line 3.*ragged"),
        ("s;x\nb;2\nA;3\n", "2.csv, line 3.*'a' and 'A'"),
    ],
)
def test_a_small_file_that_is_unlike_its_neighbours(tmp_path, second, expected):
    for k, text in enumerate(["s;x\na;0.5\n", "s;x\na;1\n", second, 's;x\n5";9\n']):
        (tmp_path / f"{k}.csv").write_text(text)
    table = FileTable(tmp_path / "*")
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            rows(table)
    else:
        assert [x for _, x in rows(table)] == [0.5, 1, *expected, 9]


@pytest.mark.parametrize("first", ["a,1\nb,2\n", "a,1\nb,2\nTotal,3\n"])
def test_each_small_file_loses_its_totals(tmp_path, first):
    for k, text in enumerate([first, "a,10\nb,20\nTotal,30\n", "a,5\n"]):
        (tmp_path / f"{k}.csv").write_text("s,x\n" + text)
    with pytest.warns(UserWarning, match="totals"):
        assert rows(FileTable(tmp_path / "*"), ["x"]) == [(1,), (2,), (10,), (20,), (5,)]


@pytest.mark.parametrize("second", ["n,x,s\n1,no,a\n", "n,z\n1,2\n"])
def test_faults_come_in_the_order_of_the_rows(tmp_path, second):
    """Later files are opened and parsed ahead of time."""
    (tmp_path / "a").write_text(long_file(300, {300: "300,oops,a"}).upper())
    (tmp_path / "b").write_text(second)
    with pytest.raises(ValueError, match=r"a, line 300: .*'OOPS'"):
        rows(FileTable(tmp_path / "*"), ["x"])


def test_a_fault_stops_the_threads_that_read_ahead(tmp_path):
    for k in range(9):
        (tmp_path / str(k)).write_text(f"s,x{k}\na,1\nA,2\n")
    before = set(threading.enumerate())
    with pytest.raises(ValueError, match="'a' and 'A'") as kept:
        rows(FileTable(tmp_path / "*"), ["s"])
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive(), kept


def test_small_parquet_files_of_other_schemas(tmp_path):
    tables = [{"x": [1], "z": [0]}, {"z": [0], "x": [2]}, {"x": [2.5], "z": [0]}, {"X": [4]}]
    for k, columns in enumerate(tables):
        pl.DataFrame(columns).write_parquet(tmp_path / str(k))
        assert rows(FileTable(tmp_path / "*"), ["x"]) == [(1,), (2,), (2.5,), (4,)][: k + 1]


def test_a_later_file_settles_the_order_of_dates(tmp_path):
    (tmp_path / "a.csv").write_text("t,x\n01/02/2024,1\n")
    (tmp_path / "b.csv").write_text("t,x\n13/02/2024,1\n")
    assert rows(FileTable(tmp_path / "*.csv"))[0] == (datetime(2024, 2, 1), 1)


def test_paths_that_name_no_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file matches"):
        FileTable(tmp_path / "nowhere" / "*.csv")
    with pytest.raises(FileNotFoundError, match="folder"):
        FileTable(tmp_path)


def test_a_file_that_changes_between_passes(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN)
    table = FileTable(path)
    assert rows(table) == ROWS
    path.write_text(CLEAN + "4,1,Rome\n")
    with pytest.raises(ValueError, match="changed"):
        rows(table)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_read_once(monkeypatch, pack):
    content = pack(long_file(90_000).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    table = FileTable("-")
    assert not table.rereadable
    chunks = list(table.chunks(["n"]))
    assert [n for chunk in chunks for n in chunk.columns[0].to_pylist()] == list(range(2, 90_001))
    assert chunks[-1].place(len(chunks[-1].columns[0]) - 1) == "standard input, line 90000"
    with pytest.raises(ValueError, match="only once"):
        table.chunks(["n"])
    assert not sys.stdin.closed


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs /dev/fd")
def test_a_pipe_by_its_path():
    out, into = os.pipe()
    os.write(into, CLEAN.encode())
    os.close(into)
    assert rows(FileTable(f"/dev/fd/{out}")) == ROWS
    os.close(out)


def test_parquet_is_sliced_in_order_with_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(typed, "_FRAME_BYTES", 2000)
    monkeypatch.setattr(joining, "_SMALL_BYTES", 0)
    data = pl.DataFrame({"*": range(2**60, 2**60 + 1000), "^s$": ["a", "NA"] * 500, "z": 0.5})
    data.write_parquet(tmp_path / "a", row_group_size=300)
    table = FileTable(tmp_path / "a")
    progress = [chunk.bytes_done / table.size for chunk in table.chunks(["z"])]
    assert len(progress) > 2
    assert progress == sorted(set(progress))
    assert progress[-1] == 1
    assert rows(table) == data.rows()


def test_parquet_types(tmp_path):
    noon = datetime(2024, 1, 31, 12)
    pl.DataFrame(
        {
            "zoned": pl.Series([noon.replace(tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            "day": [date(2024, 1, 31)],
            "money": [Decimal("1.25")],
            "id": [Decimal(2**60 + 1)],
            "level": pl.Series(["a"], dtype=pl.Categorical),
            "zip": ["01234"],
            "list": [[1]],
        }
    ).write_parquet(tmp_path / "a")
    table = FileTable(tmp_path / "a")
    expected = (noon.replace(tzinfo=UTC), date(2024, 1, 31), 1.25, 2**60 + 1, "a", "01234")
    assert rows(table, table.columns[:-1]) == [expected]
    with pytest.raises(ValueError, match="'list' has type large_list"):
        rows(table)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_stated_markers_hold_in_every_column(tmp_path, kind):
    columns = {"n": [1, -999], "x": [0.5, -999], "s": ["a", "-"], "z": np.float32([1, -99.9])}
    getattr(pl.DataFrame(columns, strict=False), f"write_{kind}")(tmp_path / "a")
    table = FileTable(tmp_path / "a", FileOptions(na=[-999, "-", -99.9]))
    assert rows(table) == [(1, 0.5, "a", 1), (None,) * 4]
    assert rows(table, as_text=table.columns)[1] == (None,) * 4


def test_a_stray_cell_in_parquet(tmp_path):
    pl.DataFrame({"x": ["1.5", "oops", "2"]}).write_parquet(tmp_path / "a")
    with pytest.raises(ValueError, match=r"row 2: .*'oops'"):
        rows(FileTable(tmp_path / "a"))


def test_truncated_parquet_and_parquet_in_a_stream(tmp_path):
    pl.DataFrame({"x": range(100)}).write_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="give the file's path"):
        FileTable(io.BytesIO(path.read_bytes()))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"a\.parquet: .*truncated"):
        FileTable(path)


def _glob(folder, *contents):
    for i, content in enumerate(contents):
        (folder / f"{i}.csv").write_text(content)
    return FileTable(folder / "*.csv")


def test_small_files_share_a_chunk_and_keep_their_lines(tmp_path):
    table = _glob(tmp_path, "x,y\n1,2\n3,4\n", "x,y\n\n5,6\n", "x,y\n7,8\n", "x,y\n9\n")
    chunks = table.chunks(["x"])
    chunk = next(chunks)
    assert chunk.columns[0].to_pylist() == [1, 3, 5, 7]
    assert [os.path.basename(chunk.place(row)) for row in range(4)] == [
        "0.csv, line 2",
        "0.csv, line 3",
        "1.csv, line 3",
        "2.csv, line 2",
    ]
    with pytest.raises(ValueError, match=r"3\.csv, line 2: expected 2 fields"):
        next(chunks)


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("x;y\n0.5;1\n", "x;y\n1,5;1\n", [0.5, 1.5]),
        ("x,y\n0.5,1\n", f"x,y\n{2**60 + 1},1\n", [0.5, 2**60 + 1]),
        ("x\ty\n1\t2\t\n2\t2\t\n", "x\ty\n7\t3\t4\n8\t5\t6\n", [1, 2, 3, 5]),
        ("x,y\n1,2\n", "x,y\n3,4,\n5,6,\n", [1, 3, 5]),
    ],
)
def test_a_file_reads_the_same_after_one_with_its_header(tmp_path, first, second, values):
    assert rows(_glob(tmp_path, first, second), ["x"]) == [(x,) for x in values]
