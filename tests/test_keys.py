"""Key columns of every kind become sorted distinct keys and dense codes."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gramian._input import Schema
from gramian._input.keys import read_keys


def keys_of(source, missing="raise", threads=0, rows=None):
    zeros = np.zeros(len(source) if rows is None else rows)
    return read_keys(source, "by", Schema.read(zeros, zeros, None, missing, "second")[1], threads)


NUMBERS = {
    "modest": lambda k: k - 7,
    "int8": lambda k: k.astype(np.int8),
    "sparse": lambda k: (k - 500) * 10**15 + 1,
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
    with pytest.raises(ValueError, match="indexes of X and by differ"):
        read_keys(x[::-1], "by", Schema.read(x, x, None, "raise", "second")[1], 0)
