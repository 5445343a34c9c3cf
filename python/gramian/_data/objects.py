"""Python's own values, which have to be copied. Each column gets a dtype that holds it.

NumPy's choice of a common dtype is not to be trusted: it rounds long integers to join them with
floats, makes a duration of a number and a date of a duration, and drops the masks of rows.
"""

import datetime
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

TEXT_HINT = "a formula turns text into categories"


def is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def faithful(rows: list[Any] | tuple[Any, ...], values: NDArray[Any], what: str) -> NDArray[Any]:
    """`values`, which NumPy made of `rows`; or the rows' own objects, if it may have lost some."""
    kind = values.dtype.kind
    doubtful = kind in "mM" or (kind == "f" and (abs(values) > 2.0**53).any())
    if values.ndim == 2 and (types := set(map(type, rows)) - {list, tuple, np.ndarray}):
        doubtful |= any(issubclass(row_type, np.ma.MaskedArray) for row_type in types)
        indexes = [row.index for row in rows if hasattr(row, "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError(f"the rows of {what} have different labels: make a DataFrame of them")
    if not doubtful or values.ndim > 2:
        return values
    cells = chain.from_iterable(rows) if values.ndim == 2 else rows
    return np.fromiter(cells, object, values.size).reshape(values.shape)


def unbox(objects: NDArray[Any], what: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The values of a column of objects, and where they are missing."""
    cells = objects.tolist()
    types = set(map(type, cells))
    try:
        if types <= {float, np.float64, type(None)} and types != {type(None)}:
            return objects.astype(np.float64), None
        if types <= {int, bool}:
            return _integers(cells), None
        missing = np.fromiter(map(is_missing, cells), bool, len(cells))
        rows = np.flatnonzero(~missing).tolist()
        present = _joined([_as_number(cells[row], what, row) for row in rows], what)
    except OverflowError as error:
        raise ValueError(f"{what} has a value too large in magnitude: {error}") from None
    values = np.zeros(len(cells), present.dtype)
    values[~missing] = present
    return values, missing


def _as_number(value: Any, what: str, row: int) -> Any:
    if isinstance(value, str | bytes):
        raise TypeError(f"{what} holds text at row {row}: {value!r}; {TEXT_HINT}")
    if isinstance(value, int | np.generic | complex):
        return value
    if hasattr(value, "to_numpy"):  # pandas' scalars, which may hold nanoseconds.
        return value.to_numpy()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return np.datetime64(value)
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    try:
        return float(value)
    except TypeError:
        raise TypeError(f"{what} holds {value!r} at row {row}, not a number or a time") from None


def _integers(numbers: list[Any]) -> NDArray[Any]:
    """Those past 64 bits are rounded to floats."""
    least, most = min(numbers, default=0), max(numbers, default=0)
    if least >= -(2**63) and most < 2**63:
        return np.array(numbers, np.int64)
    return np.array(numbers, np.uint64 if least >= 0 and most < 2**64 else np.float64)


def _joined(numbers: list[Any], what: str) -> NDArray[Any]:
    types = set(map(type, numbers))
    if types & {np.datetime64, np.timedelta64}:
        if len(types) > 1:
            raise TypeError(f"{what} mixes values of kinds that have no common type")
        times = np.array(numbers)
        coarser = (
            pair for pair in zip(times, numbers, strict=True) if pair[1].dtype != times.dtype
        )
        for joined, given in coarser:
            if not np.isnat(given) and joined.astype(given.dtype) != given:
                raise OverflowError(f"{given} does not fit the finest resolution, {times.dtype}")
        return times
    if all(issubclass(number_type, int | np.integer) for number_type in types):
        return _integers(list(map(int, numbers)))
    values = np.array([float(n) if isinstance(n, int) else n for n in numbers])
    if values.ndim != 1:
        raise TypeError(f"{what} holds sequences, not numbers or times")
    return values
