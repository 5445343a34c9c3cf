"""Text files: every spelling of a table gives the clean file's values, or a message."""

import csv
import gzip
import io
import random
from datetime import datetime
from functools import partial

import pytest

pl = pytest.importorskip("polars")

from gramian._files import FileOptions, FileTable, blocks, delimited, parsing  # noqa: E402

CLEAN = "id,x,city\n1,0.5,Oslo\n2,-1.25,Rome\n3,20.0,Oslo\n"
ROWS = [(1, 0.5, "Oslo"), (2, -1.25, "Rome"), (3, 20.0, "Oslo")]


@pytest.fixture(params=["whole", "small blocks"])
def table(request, tmp_path, monkeypatch):
    if request.param == "small blocks":
        monkeypatch.setattr(blocks, "HEAD_BYTES", 3000)
        monkeypatch.setattr(delimited, "HEAD_BYTES", 3000)
        monkeypatch.setattr(delimited, "_BLOCK_CELLS", 1)

    def make(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return FileTable(path, FileOptions(**options))

    return make


def rows(table, columns=None, as_text=(), **more):
    chunks = table.chunks(columns or table.columns, as_text, **more)
    return [row for chunk in chunks for row in zip(*chunk.columns, strict=True)]


def places(table, column, **more):
    chunks = table.chunks([column], **more)
    return [partial(x.place, row) for x in chunks for row in range(len(x.columns[0]))]


def long_file(count, changed=(), row="{0},{0}.5,a"):
    """Line n holds the number n."""
    lines = ["n,x,s", *(dict(changed).get(n, row.format(n)) for n in range(2, count + 1))]
    return "\n".join(lines) + "\n"


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,x,city\n1,"0,5",Oslo\n2,"-1,25",Rome\n3,20,Oslo\n',
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales report, 2024\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "export details": "Rows,3\nExported,2024-01-31\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Details,Values,\n" + CLEAN,
    "comments": "# a, b, c\n#note\n" + CLEAN.replace("\n2", "\n# x, y, z\n#skip\n2") + "# end\n",
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
    "bare separators": CLEAN + ",,\n",
    "padding": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": '"id","x","city"\n"1","0.5","Oslo"\n"2", "-1.25", "Rome" \n"3","20","Oslo"\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("city,", "city"),
    "trailing separator in header": CLEAN.replace("city", "city,"),
    "capitals": CLEAN.replace("id,x,city", "ID,X,City"),
    "exponent and minus sign": CLEAN.replace("0.5", "5E-1").replace("-1.25", "−1.25"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_gives_the_clean_values(table, name, pack):
    assert rows(table(pack(SPELLINGS[name].encode())), ["id", "x", "city"]) == ROWS


def test_kinds(table):
    data = table("n,t,b,s,none\n1,2024-01-31,TRUE,a,\n2.5,NA,false,?,\n")
    assert [data.kind(x) for x in data.columns] == ["number", "time", "boolean", "text", "number"]
    assert rows(data) == [
        (1, datetime(2024, 1, 31), True, "a", None),
        (2.5, None, False, None, None),
    ]


def test_kind_of_a_column_that_starts_empty(table):
    data = table(long_file(900, {900: "900,1,late"}, row="{0},1,"))
    assert data.kind("s") == "text"
    assert rows(data, ["s"])[-2:] == [(None,), ("late",)]


def test_missing_markers(table):
    text = "x,land\n-999.0,NA\n-,DE\n1,FR\n"
    assert rows(table(text, na=["-", -999])) == [(None, None), (None, "DE"), (1, "FR")]
    assert rows(table(text, na=["", "-"])) == [(-999, "NA"), (None, "DE"), (1, "FR")]
    assert rows(table(long_file(900, {800: "800,?,a"})), ["x"])[798] == (None,)


@pytest.mark.parametrize(("sep", "half"), [(",", "0.5"), (";", "0.5"), (";", "0,5")])
def test_a_late_fraction_among_integers(table, sep, half):
    text = f"n{sep}x\n" + f"1{sep}7\n" * 5000 + f"1{sep}{half}\n"
    assert rows(table(text), ["x"]) == [(7,)] * 5000 + [(0.5,)]


@pytest.mark.parametrize("big", [1_700_000_000_000_000_001, 2**64 - 1])
@pytest.mark.parametrize("line", [2, 800])
def test_large_integers_keep_their_digits(table, big, line):
    values = rows(table(long_file(900, {line: f"{big},1,a", line + 1: "NA,1,a"})), ["n"])
    assert values[line - 2 : line] == [(big,), (None,)]


def test_thousands(table):
    assert rows(table("x;y\n1.234,5;1 234\n0,5;2\n")) == [(1234.5, 1234), (0.5, 2)]
    for text in "x;y\n7;1\n1.234;2\n", "x;y\n7;1\n1,234;2\n", "x;y\n0,5;1\n1.234;2\n":
        with pytest.raises(ValueError, match=r"line 3.*'1[.,]234'.*decimal="):
            rows(table(text))
    with pytest.raises(ValueError, match="decimal="):
        rows(table("x\ty\n1.234\t0,5\n2.345\t0,5\n"), ["x"])
    assert rows(table("x;y\n1.234;2\n", decimal=",")) == [(1234, 2)]
    assert rows(table("x;y\n1.234;2\n", decimal=".")) == [(1.234, 2)]
    assert rows(table('x,y\n"1,234",2\n', decimal=".")) == [(1234, 2)]


@pytest.mark.parametrize("line", [2, 3, 850])
@pytest.mark.parametrize("cell", ["oops", "#DIV/0!", "12 kg", "$5", "\uff17", "(3)", "0x10", "1_0"])
def test_a_stray_cell_is_named(table, line, cell):
    data = table(long_file(900, {line: f"{line},{cell},a"}))
    with pytest.raises(ValueError, match=f"data.csv, line {line}: column 'x'") as error:
        rows(data)
    assert repr(cell) in str(error.value)
    assert len(rows(data, ["n"])) == 899
    assert rows(data, ["x"], as_text=["x"])[line - 2] == (cell,)


@pytest.mark.parametrize("words", [600, 300])
def test_numbers_after_many_words_are_no_category(table, words):
    data = table(long_file(900, dict.fromkeys(range(words), "1,pending,a")))
    with pytest.raises(ValueError, match=r"line 2: .*'pending'.*C\(x\)"):
        rows(data)


def test_a_number_among_names_is_a_name(table):
    assert rows(table("car,x\nGolf,1\n911,2\nClio,3\n"), ["car"])[1] == ("911",)


def test_labels_are_spelled_alike(table):
    data = table("g,s,b\n7,é,TRUE\n7.0,e\u0301,true\n007, é ,True\n")
    expected = [("7", "é", "true"), ("7", "é", "true"), ("007", "é", "true")]
    assert rows(data, as_text=["g", "b"]) == expected


def test_labels_that_differ_in_case(table):
    data = table(long_file(900, {700: "1,1,A"}))
    with pytest.raises(ValueError, match=r"line 700.*'a' and 'A'.*C\(s\)"):
        rows(data)
    with pytest.warns(UserWarning, match="line 700"):
        assert rows(data, ["s"], as_text=["s"])[698] == ("A",)


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("2024/1/31", datetime(2024, 1, 31)),
        ("31/01/2024", datetime(2024, 1, 31)),
        ("1/31/2024", datetime(2024, 1, 31)),
        ("31.01.2024", datetime(2024, 1, 31)),
        ("31 Jan 2024", datetime(2024, 1, 31)),
        ("31-JAN-2024", datetime(2024, 1, 31)),
        ("January 31, 2024", datetime(2024, 1, 31)),
        ("2024-01-31 10:30", datetime(2024, 1, 31, 10, 30)),
        ("1/31/2024 1:30:05 PM", datetime(2024, 1, 31, 13, 30, 5)),
        ("2024-01-31T10:30:00.25Z", datetime(2024, 1, 31, 10, 30, 0, 250000)),
        ("2024-01-31T10:30:00+05:30", datetime(2024, 1, 31, 5)),
        ("2024-01-31 10:30:00 -0100", datetime(2024, 1, 31, 11, 30)),
        ("2024-01-31 10:30:00 UTC", datetime(2024, 1, 31, 10, 30)),
        ("9999-12-31", datetime(9999, 12, 31)),
    ],
)
def test_dates(table, cell, time):
    data = table(f"t;x\n2020-02-03;1\n{cell};2\n")
    assert rows(data, ["t"]) == [(datetime(2020, 2, 3),), (time,)]


def test_nanoseconds_are_kept(table):
    (chunk,) = table("t,x\n1970-01-01 00:00:01.000000001,1\n").chunks(["t"])
    assert chunk.columns[0].to_physical().to_list() == [1_000_000_001]


def test_order_of_day_and_month(table):
    text = "t,x\n" + "01/02/2024,1\n" * 900
    with pytest.raises(ValueError, match=r"line 2.*'01/02/2024'.*dayfirst="):
        rows(table(text))
    assert rows(table(text, dayfirst=True))[0][0] == datetime(2024, 2, 1)
    assert rows(table(text + "13/02/2024,1\n"))[0][0] == datetime(2024, 2, 1)
    assert rows(table(text + "02/13/2024,1\n"))[0][0] == datetime(2024, 1, 2)
    with pytest.raises(ValueError, match=r"line 903.*'13/02/2024'"):
        rows(table(text + "02/13/2024,1\n13/02/2024,1\n"))


@pytest.mark.parametrize("first", ["2024-01-31", "1/31/2024", "2024-01-31 00:00:00.123456789"])
@pytest.mark.parametrize("cell", ["1/30/24", "2024-02-30", "soon", "24-01-30"])
def test_an_unreadable_date_is_named(table, first, cell):
    with pytest.raises(ValueError, match=f"line 3.*'{cell}'"):
        rows(table(f"t,x\n{first},1\n{cell},2\n"))


def test_a_date_past_the_range_of_nanoseconds(table):
    with pytest.raises(ValueError, match=r"line 3.*9999"):
        rows(table("t,x\n2024-01-31 00:00:00.123456789,1\n9999-12-31,2\n"))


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
    with pytest.raises(ValueError, match=r"line \d+: the gzip data is truncated"):
        rows(table(packed[: int(kept * len(packed))]))


def test_totals(table):
    for text in "n,x\n1,2\n2,4\nTotal,3\n", "n,x\na,2\nb,4\nTotal,6\n":
        with pytest.warns(UserWarning, match="line 4.*totals"):
            assert rows(table(text), ["x"]) == [(2,), (4,)]
    assert rows(table("firm,x\nShell,2\nBP,4\nTotal,3\n"))[-1] == ("Total", 3)


def test_headers(table):
    assert table("1,2.5\n3,4\n").columns == ["column1", "column2"]
    assert rows(table("1,2.5\n3,4\n")) == [(1, 2.5), (3, 4)]
    assert table("1,2\n3,4\n", header=True).columns == ["1", "2"]
    assert rows(table("a,b\nc,d\n", header=False)) == [("a", "b"), ("c", "d")]
    assert table("a,b\nx,y\n1,2\n", header=2).columns == ["x", "y"]
    assert table("# x y\n1 2\n", header=1).columns == ["x", "y"]
    assert table("land,2019,2020\nDE,1,2\n").columns == ["land", "2019", "2020"]
    assert table(",цена,面积\n0,1,2\n").columns == ["column1", "цена", "面积"]
    assert table("#,x\n1,2\n").columns == ["#", "x"]
    assert table("living area\n1.5\n2\n").columns == ["living area"]
    assert table("area in 2024\n1.5\n2\n").columns == ["area in 2024"]
    assert rows(table("x,y\n")) == []


def test_names_are_never_patterns(table):
    data = table('*,^a.*$,"it\'s ""b""",ab\n1,b,3,4\n')
    assert rows(data, ["^a.*$", "*", 'it\'s "b"']) == [("b", 1, 3)]


def test_unknown_and_repeated_names(table):
    data = table("price,x,x\n1,2,3\n")
    assert (data.find("PRICE"), data.find("cost")) == ("price", None)
    with pytest.raises(ValueError, match="no column 'prize', but has 'price'"):
        data.chunks(["prize"])
    with pytest.raises(ValueError, match="2 columns are named 'x'"):
        data.chunks(["x"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(table, encoding):
    content = long_file(900, {800: "1,1,Köln"}).encode(encoding)
    assert rows(table(content, encoding=encoding))[798] == (1, 1, "Köln")
    with pytest.raises(ValueError, match=r"line (1|800): .*encoding="):
        rows(table(content))


@pytest.mark.parametrize("content", [b"", b"\n\n", b"PK\x03\x04\x14\0\0\0", b"\x1f\x8bnot gzip"])
def test_what_is_no_table(table, content):
    with pytest.raises(ValueError, match=r"data\.csv, line 1"):
        table(content)


@pytest.mark.parametrize(
    "option",
    [
        {"sep": "::"},
        {"sep": 3},
        {"decimal": "x"},
        {"header": 0},
        {"encoding": "hex"},
        {"dayfirst": "no"},
    ],
)
def test_bad_options(option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        FileOptions(**option)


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


def test_points_beside_decimal_commas(table):
    text = "t;x\n" + "31.01.2024;0,5\n" * 900
    assert rows(table(text), ["x"]) == [(0.5,)] * 900
    assert rows(table(text))[-1] == (datetime(2024, 1, 31), 0.5)
    with pytest.raises(ValueError, match=r"line 902.*'1\.234'"):
        rows(table(text + "31.01.2024;1.234\n"), ["x"])


@pytest.mark.parametrize("seed", range(24))
def test_the_quick_ways_agree_with_the_csv_module(tmp_path, monkeypatch, seed):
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
    data = FileTable(tmp_path / "a", FileOptions(sep=sep))

    def read():
        ways = [{}, {"every_row": True}, {"copies": names}]
        return [(rows(data, **way), [p() for p in places(data, "x", **way)]) for way in ways]

    quick = read()
    monkeypatch.setattr(parsing.BlockParser, "_split_fast", lambda self, block: None)
    assert quick == read()


def test_inch_marks(table):
    data = table(long_file(900, {300: '300,1,5" pipe', 700: '700,1,7" pipe'}))
    assert rows(data, ["n"]) == [(n,) for n in range(2, 901)]


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("auto-mpg.data", {"sep": r"\s+", "header": None, "na_values": "?"}),
        ("bike_hour.csv", {"parse_dates": ["dteday"]}),
        ("co2_mm_mlo.csv", {"comment": "#"}),
        ("penguins.csv", {}),
        ("winequality-white.csv", {"sep": ";"}),
    ],
)
def test_published_files_match_pandas(reference_data, name, theirs):
    pd = pytest.importorskip("pandas")
    path = reference_data / "real" / name
    expected = pd.read_csv(path, **theirs)
    data = FileTable(path)
    for column, (_, values) in zip(data.columns, expected.items(), strict=True):
        if column != "instant":  # the reference copy has a damaged cell in this row number
            assert rows(data, [column]) == [(None if pd.isna(x) else x,) for x in values]
