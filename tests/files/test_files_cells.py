"""The cells of text files: numbers, labels, dates and the marks of missing values."""

from datetime import datetime

import pytest

from text_files import long_file, rows, table_fixture

table = table_fixture()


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


@pytest.mark.parametrize("cell", ["0x10", "0X1f", "true", "2024-01-31", "10:30:00"])
def test_a_stray_cell_among_integers_is_named(table, cell):
    with pytest.raises(ValueError, match=f"line 302: column 'n'.*'{cell}'"):
        rows(table("n,x\n" + "1,2\n" * 300 + f"{cell},2\n"))


@pytest.mark.parametrize("label", ["a", "TX", "0x1f"])
@pytest.mark.parametrize(("cell", "value"), [("7", 7), ("+7", 7), ("7.0", 7), (2**53 + 1,) * 2])
def test_whole_numbers_are_integers_beside_any_label(table, label, cell, value):
    last = rows(table("n,s\n" + f"1,{label}\n" * 20 + f"{cell},{label}\n"), ["n"])[-1][0]
    assert (last, type(last)) == (value, int)


def test_thousands(table):
    assert rows(table("x;y\n1.234,5;1 234\n0,5;2\n")) == [(1234.5, 1234), (0.5, 2)]
    for text in "x;y\n7;1\n1.234;2\n", "x;y\n7;1\n1,234;2\n", "x;y\n0,5;1\n1.234;2\n":
        with pytest.raises(ValueError, match=r"line 3.*'1[.,]234'.*decimal="):
            rows(table(text))
    with pytest.raises(ValueError, match="decimal="):
        rows(table("x\ty\n1.234\t0,5\n2.345\t0,5\n"), ["x"])
    assert rows(table("x;y\n1.234,5;5.048\n")) == [(1234.5, 5048)]
    assert rows(table('x,y\n"1,234.5","5,048"\n')) == [(1234.5, 5048)]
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
    assert chunk.columns[0].cast("int64").to_pylist() == [1_000_000_001]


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


def test_points_beside_decimal_commas(table):
    text = "t;x\n" + "31.01.2024;0,5\n" * 900
    assert rows(table(text), ["x"]) == [(0.5,)] * 900
    assert rows(table(text))[-1] == (datetime(2024, 1, 31), 0.5)
    with pytest.raises(ValueError, match=r"line 902.*'1\.234'"):
        rows(table(text + "31.01.2024;1.234\n"), ["x"])
