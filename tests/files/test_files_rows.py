"""The rows of text files: quotes, ragged and empty lines, and the line that a row came from."""

import csv
import gzip
import io
import random
from itertools import accumulate

import pytest

from gramian._files import FileOptions, FileTable, blocks, delimited, parsing
from gramian._files.rows import open_quote, split_rows
from text_files import long_file, places, rows, table_fixture

table = table_fixture()


@pytest.mark.parametrize("columns", [["n"], ["n", "x", "s"]])
@pytest.mark.parametrize("line", [2, 3, 500, 900])
@pytest.mark.parametrize("row", ["1,2", "1", "1,2,a,b", "1,2,a,", '1,2,"a', '1,"2,a"'])
def test_a_ragged_row_is_named(table, columns, line, row):
    with pytest.raises(ValueError, match=f"line {line}: .*truncated"):
        rows(table(long_file(900, {line: row})), columns)


def test_a_short_and_a_long_row_do_not_cancel(table):
    with pytest.raises(ValueError, match="line 500"):
        rows(table(long_file(900, {500: "1,2,a,b", 501: "1,2"})), ["n"])


def test_a_ragged_first_row_without_a_header_is_no_title(table):
    with pytest.raises(ValueError, match="line 1"):
        rows(table("1,2\n3,4,5\n6,7,8\n"))


@pytest.mark.parametrize("kept", [0.1, 0.6, 0.9999])
def test_truncated_gzip(table, kept):
    packed = gzip.compress(long_file(40_000).encode())
    with pytest.raises(
        ValueError, match=r"line \d+: here or further on, the gzip data is truncated"
    ):
        rows(table(packed[: int(kept * len(packed))]))


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_comes_back_with_its_lines(table, seed):
    rng = random.Random(seed)
    sep, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    odd = rng.choice([0.002, 0.3])
    out = io.StringIO()
    writer = csv.writer(out, delimiter=sep, lineterminator=end, quoting=rng.choice([0, 1]))
    writer.writerow(["line", "s", "x"])
    expected = []
    for _ in range(600):
        label = rng.choice(["a,b;c", 'say "x"', "two\nlines", "#1", None])
        row = (
            out.getvalue().count("\n") + 1,
            label if rng.random() < odd else "plain",
            None if rng.random() < odd else rng.gauss(0, 1e3),
        )
        writer.writerow(row)
        expected.append(row)
        out.write(end * (rng.random() < odd))
    data = table(gzip.compress(out.getvalue().encode()) if seed % 3 == 0 else out.getvalue())
    assert rows(data) == expected
    assert rows(data, ["line"]) == [row[:1] for row in expected]
    assert [int(place().split()[-1]) for place in places(data, "x")] == [x[0] for x in expected]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("note", ["a", '"a\nb"'])
def test_a_row_of_empty_cells_can_be_a_row(table, end, sep, note):
    lines = ["x,s", ",", f"1,{note}", "", '"",""', "# no row", "2,b", ","] + ["3,c", "", ","] * 500
    data = table(end.join(lines).replace(",", sep) + end)
    assert rows(data, ["x"]) == [(1,), (2,)] + [(3,)] * 500
    expected = [None, 1, None, 2, None] + [3, None] * 500
    assert rows(data, ["x"], every_row=True) == [(x,) for x in expected]
    line = 7 + note.count("\n")
    assert places(data, "x")[1]().endswith(f"line {line}")
    assert places(data, "x", every_row=True)[3]().endswith(f"line {line}")


@pytest.mark.parametrize("empty", ["", '""', " "])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("value", [1, "a"])
def test_an_empty_line_in_one_column_can_be_a_row(table, empty, end, value):
    data = table(end.join(["x", *[empty, empty, str(value)] * 900]) + end)
    assert rows(data) == [(value,)] * 900
    assert rows(data, every_row=True) == [(None,), (None,), (value,)] * 900


@pytest.mark.parametrize("seed", range(16))
def test_plain_blocks_agree_with_thinning(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    sep, end = rng.choice(",;\t "), rng.choice(["\n", "\r\n", "\r", "\r\r\n"])
    cells = {"x": ["1.5", "-2", "NA", "", " 3 ", "#N/A"], "s": ["a", "#b", "", "c ", "?", '"d"']}
    names = rng.choice([["x"], ["x", "s"], ["s", "x"], ["s", "x", "s2"]])
    odd = rng.sample(["", " ", "# a note of words", "#note", sep * (len(names) - 1)], 2)
    kept = {name: [x for x in cells[name[0]] if x or sep != " "] for name in names}
    lines = [sep.join(names), *[sep.join(kept[name][0] for name in names)] * 40]
    for _ in range(30):
        row = sep.join(rng.choice(kept[name]) for name in names)
        lines.append(rng.choice(odd) if rng.random() < 0.2 and len(names) > 1 else row)
    (tmp_path / "a").write_text(end.join(lines) + end, newline="")
    monkeypatch.setattr(blocks, "HEAD_BYTES", 60)
    monkeypatch.setattr(blocks, "_TAIL_BYTES", 10)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 90)
    data = FileTable(tmp_path / "a", FileOptions(sep=sep))

    def read():
        ways = [{}, {"every_row": True}, {"copies": names}]
        return [(rows(data, **way), [p() for p in places(data, "x", **way)]) for way in ways]

    quick = read()
    monkeypatch.setattr(parsing.BlockParser, "_parse_plain", lambda *_: None)
    assert quick == read()


def test_inch_marks(table):
    data = table(long_file(900, {300: '300,1,5" pipe', 700: '700,1,7" pipe'}))
    assert rows(data, ["n"]) == [(n,) for n in range(2, 901)]


@pytest.mark.parametrize("columns", [["n"], ["n", "x"]])
def test_a_lone_quote_among_numbers(table, columns):
    with pytest.raises(ValueError, match="line 900: a quote is left open"):
        rows(table(long_file(900, {900: '900,",a'})), columns)


def test_a_quote_that_a_later_row_closes_swallows_no_rows(table):
    with pytest.raises(ValueError, match="line 300: a quote is left open"):
        rows(table(long_file(900, {300: '300,1,"a', 302: '302,1,"b'})), ["n"])


@pytest.mark.parametrize("odd", ["", "300,1,a", "# note", '300,1,"a\nb"', '300, "1" ,a'])
def test_a_quoted_label_is_spelled_alike_in_every_block(table, odd):
    data = table(long_file(900, {300: odd}, row='{0},1,"5"" , wide"'))
    labels = [label for (label,) in rows(data, ["s"], as_text=["s"])]
    assert labels.count('5" , wide') == 898


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_totals_at_the_end_of_a_block(table, pack):
    for count in range(480, 520) if pack is bytes else (5500, 11_000, 16_000, 21_000):
        with pytest.warns(UserWarning, match=f"line {count + 1}.*totals"):
            read = rows(table(pack(f"{long_file(count)}Total,1,\n\n\n".encode())), ["n"])
        assert len(read) == count - 1


def test_rows_end_where_the_csv_module_ends_them():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices('a,""\n ', k=rng.randint(1, 14))) + "\n"
        reader = csv.reader(io.StringIO(text + "end\n"), skipinitialspace=True)
        ends = [reader.line_num for _ in reader]
        split = split_rows((text + "end\n").encode(), ",")
        assert list(accumulate(row.count(b"\n") for row in split)) == ends
        is_closed = text.count("\n") in ends
        assert (open_quote(text.encode(), len(text), ",") is None) == is_closed
