"""Text files: every spelling of a table gives the clean file's values, or a message."""

import gzip

import pytest

from gramian._files import FileOptions, FileTable
from text_files import CLEAN, ROWS, long_file, rows, table_fixture

table = table_fixture()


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
    "footer": CLEAN + "\nSource: the city, 2024\nAll rights reserved\n",
    "long footer": CLEAN.replace(",", ";") + "\n" + "Words, and more words\n" * 9,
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


def test_totals(table):
    for text in "n,x\n1,2\n2,4\nTotal,3\n", "n,x\na,2\nb,4\nTotal,6\n":
        with pytest.warns(UserWarning, match="line 4.*totals"):
            assert rows(table(text), ["x"]) == [(2,), (4,)]
    assert rows(table("firm,x\nShell,2\nBP,4\nTotal,3\n"))[-1] == ("Total", 3)


def test_a_header_without_rows_above_a_footer(table):
    assert rows(table("x,y\n\nNo rows match.\n")) == []


def test_headers(table):
    assert table("1,2.5\n3,4\n").columns == ["column1", "column2"]
    assert rows(table("1,2.5\n3,4\n")) == [(1, 2.5), (3, 4)]
    assert table("1,2\n3,4\n", header=True).columns == ["1", "2"]
    assert rows(table("a,b\nc,d\n", header=False)) == [("a", "b"), ("c", "d")]
    assert table("a,b\nx,y\n1,2\n", header=2).columns == ["x", "y"]
    assert table("# x y\n1 2\n", header=1).columns == ["x", "y"]
    assert table("land,2019,2020\nDE,1,2\n").columns == ["land", "2019", "2020"]
    assert table(",цена,面积\n0,1,2\n").columns == ["column1", "цена", "面积"]
    assert table('"g" "x"\n"Al" "a" 0.5\n"Bo" "b" 1\n').columns == ["column1", "g", "x"]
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


@pytest.mark.parametrize("content", [b"", b"\n\n", b"\x89PNG\r\n\x1a\n\0\0", b"\x1f\x8bnot gzip"])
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
