"""NumPy arrays, and whatever NumPy can make one of."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import objects
from gramian._data.columns import Columns, Labels, side_by_side
from gramian._data.objects import TEXT_HINT, faithful, unbox
from gramian._data.times import time_columns

_DLPACK_CPU = (1, 3)  # Ordinary memory, and pinned host memory.
_FROM_ANOTHER_PACKAGE = 2


@lru_cache(maxsize=256)
def plain_labels(tail: tuple[int, ...]) -> Labels:
    """The labels of an array of numbers whose shape goes on with `tail` after the rows."""
    return Labels(tail[0] if tail else 1, not tail)


def array_columns(source: Any, what: str, time_unit: str, mask: Any = None) -> Columns:
    """`what` names the source in messages; `mask` is true where a value is missing."""
    values = source if type(source) is np.ndarray else _as_array(source, what)
    if values.ndim not in (1, 2):
        raise ValueError(f"{what} must have one or two dimensions, but has shape {values.shape}")
    if source is not values and type(source) is not list and np.ma.is_masked(source):
        mask = np.ma.getmask(source)
    dtype = values.dtype
    kind = dtype.kind
    if kind == "V" or dtype.isbuiltin == _FROM_ANOTHER_PACKAGE:
        raise TypeError(
            f"{what} of shape {values.shape} has dtype {values.dtype}, which cannot be fitted: "
            "convert it to one of NumPy's own types of number"
        )
    if kind in "fiub":
        view = values if mask is None else _core.View(values, mask)
        return Columns(view, len(values), plain_labels(values.shape[1:]))
    if kind in "mM":
        if kind == "M" and np.datetime_data(values.dtype)[0] in ("Y", "M"):
            values = values.astype("datetime64[D]")  # Their ticks differ in length.
        tick, count = np.datetime_data(values.dtype)
        name = "datetime" if kind == "M" else "duration"
        return time_columns(
            _core.View(values, mask), values.ndim == 1, name, tick, time_unit, count
        )
    if kind == "O":
        if mask is not None:
            values = np.where(mask, np.array(None), values)
        if (numbers := objects.of_array(values)) is not None:
            return array_columns(numbers, what, time_unit)
        if values.ndim == 1:
            numbers, missing = unbox(values, what)
            return array_columns(numbers, what, time_unit, missing)
        parts = [
            array_columns(v, f"column {j} of {what}", time_unit) for j, v in enumerate(values.T)
        ]
        return side_by_side(parts, len(values), None)
    if kind == "c":
        raise TypeError(
            f"{what} of shape {values.shape} is complex: only real values can be fitted"
        )
    raise TypeError(f"{what} of shape {values.shape} holds text ({values.dtype}); {TEXT_HINT}")


def is_dask(source: Any) -> bool:
    return type(source).__module__.startswith("dask")


def refuse_dask(source: Any, what: str) -> None:
    if is_dask(source):
        raise TypeError(
            f"{what} is a Dask collection, which is never gathered, and this call needs it whole: "
            "call its compute() if it fits in memory"
        )


def _as_array(source: Any, what: str) -> NDArray[Any]:
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    if (values := objects.of_sequence(source)) is not None:
        return values
    shape = getattr(source, "shape", "unknown")
    if hasattr(source, "__cuda_array_interface__") or (
        hasattr(source, "__dlpack_device__") and source.__dlpack_device__()[0] not in _DLPACK_CPU
    ):
        raise TypeError(f"{what} of shape {shape} lives on a GPU: copy it to host memory first")
    refuse_dask(source, what)
    if hasattr(source, "tocsr"):
        raise TypeError(
            f"{what} is a sparse matrix of shape {shape}: only fit, Accumulator, SGD and "
            "gramian.sklearn take one, as X, so pass a dense array"
        )
    try:
        values = np.asarray(source)
    except ValueError as error:
        raise ValueError(f"{what} is not rectangular: its rows differ in length") from error
    if values.ndim == 0 and values.dtype.kind in "OSU":
        hint = ": call its collect()" if hasattr(source, "collect") else ""
        raise TypeError(f"{what} must be an array or a table, not {type(source).__name__}{hint}")
    return faithful(source, values, what) if isinstance(source, list | tuple) else values
