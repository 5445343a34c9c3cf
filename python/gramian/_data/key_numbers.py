"""Replaces keys of any kind by numbers that the core can read."""

import sys
from collections import defaultdict
from datetime import UTC, datetime
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import objects
from gramian._core.keys import code_strings, code_texts
from gramian._data import arrow
from gramian._data.libraries import is_instance

_BLOCK = 1 << 14
_ARROW_TEXTS = {"string", "large_string", "string_view", "binary", "large_binary", "binary_view"}


def as_numbers(source: Any, threads: int) -> tuple[Any, bool]:
    """Numbers that are equal only where the keys are, and whether they can stand for the keys.

    They can if they sort as the keys do, and are missing where the keys are. For strings, the
    numbers come as a Coder. An Arrow column must have been `decoded`.
    """
    if is_instance(source, "polars", "Series"):
        return _polars_numbers(source, threads)
    if is_instance(source, "pyarrow", "ChunkedArray"):
        return _arrow_numbers(source, threads)
    if isinstance(source, list | tuple):
        return _object_numbers(source, threads) or (_number_objects(source), False)
    dtype = source.dtype
    if dtype.kind in "iubfmM" and getattr(dtype, "itemsize", 8) <= 8:
        return source, True
    if type(source) is np.ndarray and dtype.kind in "SU":
        return code_texts(source, threads), dtype.kind == "S"
    if isinstance(source, np.ndarray):
        return _object_numbers(source, threads) or (_number_objects(source), False)
    if dtype.name == "category":
        return without_negatives(source.array.codes), True
    if is_instance(source.array, "pandas.arrays", "ArrowExtensionArray"):
        return _arrow_numbers(source.array.__arrow_array__(), threads)
    if is_instance(source.array, "pandas.arrays", "NumpyExtensionArray"):
        return as_numbers(np.asarray(source), threads)  # pandas 2 compares strings up to a NUL.
    return source.factorize()[0], False


def without_negatives(codes: NDArray[Any]) -> NDArray[Any]:
    return np.ma.masked_less(codes, 0, copy=False) if codes.min(initial=0) < 0 else codes


def as_objects(values: Any) -> list[Any]:
    """Python's values, which are equal only where the keys are."""
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        keys = values.to_pylist()
    elif is_instance(values, "polars", "Series"):
        keys = values.to_list()
    else:
        keys = values.tolist() if hasattr(values, "tolist") else list(values)
    return list(map(_in_utc, keys)) if datetime in set(map(type, keys)) else keys


def _in_utc(key: Any) -> Any:
    """Python compares times in one zone by their clocks, which repeat an hour each autumn."""
    return key.astimezone(UTC) if isinstance(key, datetime) and key.tzinfo else key


def _polars_numbers(source: Any, threads: int) -> tuple[Any, bool]:
    pl, dtype = sys.modules["polars"], source.dtype
    if dtype in (pl.String, pl.Binary):
        return code_texts(source, threads), True
    if dtype in (pl.Categorical, pl.Enum, pl.Time):
        return source.to_physical(), dtype != pl.Categorical
    short = dtype.is_integer() and "128" not in str(dtype)
    if short or dtype.is_float() or dtype.is_temporal() or dtype == pl.Boolean:
        return source, True
    return _number_objects(source), False


def _arrow_numbers(source: Any, threads: int) -> tuple[Any, bool]:
    pa, stored = sys.modules["pyarrow"], arrow.storage(source)
    if str(stored.type) in _ARROW_TEXTS:
        return code_texts(stored, threads), True
    if pa.types.is_time(stored.type):
        return stored.cast(f"int{stored.type.bit_width}"), True
    if pa.types.is_primitive(stored.type):
        return stored, True
    coded = stored.dictionary_encode()
    indices = pa.chunked_array([chunk.indices for chunk in coded.chunks], coded.type.index_type)
    return indices, coded.type.ordered


def _object_numbers(source: Any, threads: int) -> tuple[Any, bool] | None:
    """For Python's own numbers or strings, which the core reads without running Python code."""
    if isinstance(source, np.ma.MaskedArray):
        return None
    unbox = objects.of_array if isinstance(source, np.ndarray) else objects.of_sequence
    if len(source) and type(source[0]) in (int, float) and (numbers := unbox(source)) is not None:
        return numbers, True
    coder = code_strings(source, getattr(sys.modules.get("pandas"), "NA", None), threads)
    return None if coder is None else (coder, True)


def _number_objects(source: Any) -> NDArray[np.int64]:
    """A block at a time, so that few objects are alive at once and Ctrl-C is answered."""
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    numbers = np.empty(len(source), np.int64)
    for start in range(0, len(source), _BLOCK):
        block = as_objects(source[start : start + _BLOCK])
        numbers[start : start + _BLOCK] = np.fromiter(map(seen.__getitem__, block), np.int64)
    return numbers
