"""Key columns of every kind become sorted distinct keys and dense codes."""

import contextlib
import datetime
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from gramian._core.keys import code_strings
from gramian._data import Schema
from gramian._data.keys import read_keys


def keys_of(source, missing="raise", threads=0, rows=None):
    zeros = np.zeros(len(source) if rows is None else rows)
    return read_keys(source, "by", Schema.read(zeros, zeros, None, missing, "second")[1], threads)


NUMBERS = {
    "modest": lambda k: k - 7,
    "int8": lambda k: k.astype(np.int8),
    "sparse": lambda k: (k - 500) * 10**15 + 1,
    "scattered": lambda k: (k - 500) ** 5 + k,
    "scattered and sorted": lambda k: np.sort(k**5),
    "spaced but for the last": lambda k: k * 6 * 10**9 + 10**9 * (np.arange(len(k))[::-1] == 0),
    "spaced apart by halves": lambda k: k * 10**10 + 3 * (np.arange(len(k)) >= 2**17),
    "extremes": lambda k: np.array([0, 2**63, 2**64 - 1], np.uint64)[k % 3],
    "all but distinct": lambda k: (k * len(k) + np.arange(len(k)) // 2) ** 2,
    "few in a wide range": lambda k: k**2 + k // 7,
    "many in a wide range": lambda k: k * 301 + np.arange(len(k)) % 97,
    "scattered late": lambda k: k + k**5 * (np.arange(len(k)) > 200_000),
    "sorted and distinct": lambda k: np.cumsum(k + 1),
    "past 2^53": lambda k: k + 2**62,
    "uint64": lambda k: k.astype(np.uint64) * np.uint64(2**54),
    "swapped": lambda k: k.astype(">i4"),
    "bool": lambda k: k % 3 == 0,
    "float": lambda k: (k - 500) / 7,
    "float16": lambda k: (k - 500).astype(np.float16),
    "long double": lambda k: 1 + k * np.finfo(np.longdouble).eps,
    "dates": lambda k: k.astype("datetime64[D]"),
    "months": lambda k: k.astype("datetime64[M]"),
    "strided": lambda k: np.repeat(k, 2)[::-2],
    "sorted": np.sort,
    "text": lambda k: k.astype(str),
    "bytes": lambda k: k.astype(bytes),
}


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("rows", [1, 700, 250_000])
def test_arrays_match_numpy(rng, kind, rows):
    source = NUMBERS[kind](rng.integers(0, 1000, rows))
    values, first, codes = np.unique(source, return_index=True, return_inverse=True)
    keys = keys_of(source, threads=3)
    np.testing.assert_array_equal(keys.values, values, strict=True)
    np.testing.assert_array_equal(keys.coder.codes(), codes)
    np.testing.assert_array_equal(keys.coder.first_rows(), first)


CONTAINERS = {
    "list": list,
    "objects": lambda v: np.array(v, dtype=object),
    "pandas": lambda v: pd.Series(v, dtype=object),
    "pandas nullable": pd.array,
    "pandas index": pd.Index,
    "pandas categories": lambda v: pd.Series(v, dtype="category"),
    "pandas arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(v))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:3], v[3:]]),
    "arrow dictionaries": lambda v: pa.chunked_array(
        [pa.array(part).dictionary_encode(null_encoding="encode") for part in (v[:3], v[3:])]
    ),
}
TRIPLES = [
    ("a", "b", "é"),
    (-3, 0, 10**12),
    (-0.5, 0.0, 1e300),
    (Decimal("1.00000000000000000001"), Decimal("1.00000000000000000002"), Decimal(3)),
    tuple(datetime.datetime(2020, 1, day) for day in (1, 2, 9)),
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("triple", TRIPLES, ids=lambda t: type(t[0]).__name__)
def test_containers_with_a_missing_key(container, triple):
    a, b, c = triple
    source = CONTAINERS[container]([c, a, None, b, a, None, c])
    keys = keys_of(source, "drop")
    assert keys.coder.codes().tolist() == [2, 0, -1, 1, 0, -1, 2]
    assert pd.Index(keys.values).tolist() == [a, b, c]
    with pytest.raises(ValueError, match=r'by has a missing value .* row 2; pass missing="drop"'):
        keys_of(source)


@pytest.mark.parametrize(
    "source",
    [
        pd.Categorical(["hi", "lo", "hi"], ["lo", "unused", "hi"]),
        pl.Series(["hi", "lo", "hi"], dtype=pl.Enum(["lo", "unused", "hi"])),
        pa.DictionaryArray.from_arrays([2, 0, 2], ["lo", "unused", "hi"], ordered=True),
    ],
)
def test_categories_keep_their_order_and_unused_ones_go(source):
    keys = keys_of(source)
    assert keys.values.tolist() == ["lo", "hi"]
    assert keys.coder.codes().tolist() == [1, 0, 1]


def test_zeros_of_both_signs_are_one_key_and_masks_are_missing():
    source = np.ma.array([0.0, -0.0, np.nan, -1, 5], mask=[0, 0, 0, 0, 1])
    assert keys_of(source, "drop").coder.codes().tolist() == [1, 1, -1, 0, -1]


def test_lists_keep_long_integers_and_tuples():
    assert keys_of([2**63 + 1, -1, 2**63]).values.tolist() == [-1, 2**63, 2**63 + 1]
    assert keys_of([("b", 1), ("a", 2), ("b", 1)]).values.tolist() == [("a", 2), ("b", 1)]


def test_a_missing_key_late_among_scattered_ones(rng, simd):
    source = rng.normal(size=3000)[rng.integers(0, 3000, 900_000)]
    source[[700_001, 899_999]] = np.nan
    keys = keys_of(source, "drop", threads=3)
    assert keys.first_missing == 700_001
    codes = keys.coder.codes(3)
    np.testing.assert_array_equal(np.where(codes < 0, np.nan, keys.values[codes]), source)


def test_strings_whose_digests_collide(rng):
    """The digest of 16 bytes is (head * odd + 16) ^ tail."""
    heads = rng.integers(2**64, size=50, dtype=np.uint64)
    tails = (heads * np.uint64(0xD6E8FEB86659FD93) + np.uint64(16)) ^ (heads % np.uint64(3))
    source = np.column_stack([heads, tails]).view("S16")[rng.integers(0, 50, 2000), 0]
    codes = np.unique(source, return_inverse=True)[1]
    np.testing.assert_array_equal(keys_of(source).coder.codes(), codes)


def test_polars_strings_keep_their_last_characters():
    assert keys_of(pl.Series(["a\0", "a"])).values.tolist() == ["a", "a\0"]


TEXTS = {
    "numpy": np.array,
    "numpy bytes": lambda v: np.char.encode(v),
    "polars": pl.Series,
    "polars categories": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars chunks": lambda v: pl.concat([pl.Series(v[:99]), pl.Series(["", *v[99:]])[1:]]),
    "arrow slice": lambda v: pa.array(["cut off", *v])[1:],
    "arrow large": lambda v: pa.array(v, pa.large_string()),
    "arrow views": lambda v: pa.chunked_array([v[:7], [], v[7:]], pa.string_view()),
    "pandas": lambda v: pd.Series(v, dtype="string[pyarrow]"),
    "pandas without Arrow": lambda v: pd.Series(v, dtype="string[python]"),
    "tuple": tuple,
    "objects, strided": lambda v: np.array(v, object).repeat(2)[::-2][::-1],
}


@pytest.mark.parametrize("container", TEXTS)
def test_strings_that_differ_in_one_place(rng, container):
    words = [""] + [
        "a" * place + letter + "a" * (size - place)
        for size in range(34)
        for place in range(size + 1)
        for letter in "abé한😀"
    ]
    texts = [words[k] for k in rng.integers(0, len(words), 60_000)]
    places = {text: place for place, text in enumerate(sorted(set(texts)))}
    keys = keys_of(TEXTS[container](texts), threads=3)
    assert keys.coder.codes().tolist() == [places[text] for text in texts]
    assert [v.decode() if isinstance(v, bytes) else v for v in keys.values] == list(places)


def test_python_strings_sort_by_code_point(rng):
    points = [0, 0x61, 0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0x6161, 0xD800, 0xFFFF, 0x10000]
    letters = ["", *map(chr, [*points, 0x10FFFF])]
    words = sorted({a + b for a in letters for b in letters})
    codes = rng.permutation(3 * len(words)) % len(words)
    keys = keys_of([words[code] for code in codes])
    assert keys.values.tolist() == words
    np.testing.assert_array_equal(keys.coder.codes(), codes)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("last", ["b", np.str_("b"), "b" * 257], ids=["plain", "subclass", "long"])
def test_python_strings_with_every_kind_of_gap(threads, last):
    gaps = [None, float("nan"), pd.NA]
    keys = keys_of(["c", "a"] * 350_000 + [*gaps, "a", last], "drop", threads)
    assert keys.values.tolist() == ["a", last, "c"]
    assert keys.first_missing == 700_000
    assert keys.coder.codes()[-7:].tolist() == [2, 0, -1, -1, -1, 0, 1]


@pytest.mark.parametrize("dtype", [object, "string[python]"])
@pytest.mark.parametrize("length", [1, 257])
def test_pandas_strings_that_differ_after_a_nul(dtype, length):
    b, c = ("a" * length + end for end in ("\0b", "\0c"))
    keys = keys_of(pd.Series([c, b, c], dtype=dtype))
    assert keys.values.tolist() == [b, c]
    assert keys.coder.codes().tolist() == [1, 0, 1]


def test_a_list_of_strings_that_another_thread_empties():
    source = [str(k % 10) * 2 for k in range(10)] * 300_000
    emptier = threading.Timer(0.001, source.clear)
    emptier.start()
    with contextlib.suppress(ValueError):  # Or else it was read whole, before or after.
        assert len(code_strings(source, None, 2).first_rows()) in (0, 10)
    emptier.join()


@pytest.mark.parametrize("distinct", [1000, 400_000])
def test_scattered_keys_of_more_rows_than_are_stored(rng, distinct):
    values = np.unique(rng.integers(2**62, size=distinct))
    order = rng.permutation(len(values))
    codes = np.resize(order, 2**22 + 1)
    keys = keys_of(values[codes], threads=2)
    assert np.array_equal(keys.coder.codes(2), codes)
    assert np.array_equal(keys.coder.first_rows(), np.argsort(order))


@pytest.mark.parametrize("container", [pl.Series, pa.array])
def test_times_of_day(container):
    late, early = datetime.time(17), datetime.time(9)
    assert keys_of(container([late, early, late])).values.tolist() == [early, late]


def tuples(columns):
    return list(zip(*columns.values(), strict=True))


def multi_index(columns):
    return pd.MultiIndex.from_frame(pd.DataFrame(columns))


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table, tuples, multi_index])
def test_several_columns_are_missing_where_any_is(table):
    source = table({"a": ["q", "p", None, "q", "p", "q"], "b": [1.0, 2, 1, np.nan, 1, 1]})
    keys = keys_of(source, "drop", rows=6)
    assert keys.coder.codes().tolist() == [2, 1, -1, -1, 0, 2]
    assert keys.values.tolist() == [("p", 1), ("p", 2), ("q", 1)]
    with pytest.raises(ValueError, match=r"by has a missing value .* row 2"):
        keys_of(source, rows=6)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_several_columns_index_the_frame(rng, table):
    data = pd.DataFrame({"a": rng.choice(["p", "q"], 60), "b": rng.integers(0, 3, 60)})
    data["x"], data["y"] = rng.normal(size=(2, 60))
    by = table({name: data[name].tolist() for name in "ab"})
    groups = data.groupby(["a", "b"])[["x", "y"]]
    slopes = groups.apply(lambda part: np.polyfit(part.x, part.y, 1)[0])
    found = gm.fit_groups(data.x, data.y, by).to_frame()["x"]
    pd.testing.assert_series_equal(found, slopes, check_names=False, rtol=1e-9)
    assert found.index.names == ["a", "b"]


def test_more_pairs_are_possible_than_an_int32_can_number(rng):
    a, b = rng.permutation(50_000), rng.permutation(50_000)
    np.testing.assert_array_equal(keys_of({"a": a, "b": b}, rows=len(a)).coder.codes(), a)


def test_bad_keys():
    with pytest.raises(TypeError, match="by must be hashable and sortable"):
        keys_of([1, "1"])
    with pytest.raises(ValueError, match=r"by must be one column.*\(3, 2\)"):
        keys_of(np.zeros((3, 2)))
    with pytest.raises(ValueError, match=r"by must be one column.*'city'"):
        keys_of("city")
    with pytest.raises(ValueError, match="lengths differ"):
        keys_of([1, 2], rows=3)
    x = pd.Series([1.0, 2.0])
    for reversed_keys in (x[::-1], x[::-1].to_frame()):
        with pytest.raises(ValueError, match="indexes of X and by differ"):
            gm.fit_groups(x, x, reversed_keys)


@pytest.mark.parametrize("dtype", ["int64", "S19"])
@pytest.mark.parametrize("threads", [1, 2])
def test_more_keys_than_one_step_of_a_long_loop(rng, dtype, threads):
    by = rng.choice(rng.integers(0, 2**62, 200_000), 300_000).astype(dtype)
    keys, counts = np.unique(by, return_counts=True)
    fits = gm.fit_groups(*rng.normal(size=(2, len(by))), by=by, threads=threads)
    assert np.array_equal(fits.keys, keys)
    assert np.array_equal(fits.nobs, counts)
