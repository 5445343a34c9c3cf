"""Rows that come one by one, as a service gets them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gramian._data.convert import single_row
from gramian._data.libraries import is_instance


def from_records(source: Any) -> Any:
    """A list of mappings from names to single values, as columns. Anything else is left alone.

    A name that a record lacks is a missing value there.
    """
    if not (isinstance(source, list | tuple) and source and isinstance(source[0], Mapping)):
        return source
    if all(np.iterable(value) and not isinstance(value, str) for value in source[0].values()):
        return source  # These are tables.
    for row, record in enumerate(source):
        if not isinstance(record, Mapping):
            raise TypeError(f"record {row} is a {type(record).__name__}, not a dictionary")
    names = dict.fromkeys(name for record in source for name in record)
    return {name: [record.get(name) for record in source] for name in names}


def as_rows(source: Any, columns: Sequence[str]) -> tuple[Any, bool]:
    """What a model of these columns is to predict for, and whether that was a single row.

    A pandas Series is a row if its index names one of the columns, and else a column.
    """
    if is_instance(source, "pandas", "Series") and any(name in source.index for name in columns):
        if not source.index.is_unique:
            raise ValueError("the values of the Series cannot be matched by name: some share one")
        return {name: [value] for name, value in source.items()}, True
    row = single_row(source)
    return (from_records(source), False) if row is None else (row, True)
