"""Columns as a formula's code sees them, and its results as columns.

Code sees pandas Series. Where it could not tell them from arrays it gets those, which are quicker.
Numbers become floats, wide enough to hold them, so that no product overflows.
"""

import copy
import pickle
import re
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import formula as core
from gramian._errors import require
from gramian._formula.arithmetic import float_type
from gramian._formula.gaps import Gaps
from gramian._formula.transforms import Basis
from gramian._input.series import is_instance

# The columns of a result, by their fields. A single one has the field None.
Parts = dict[Any, Any]
_DOUBLE = np.dtype(np.float64)
_MUTABLE = list, dict, set, bytearray, np.ndarray


def as_array(column: Any) -> NDArray[Any] | None:
    """None unless it holds plain numbers."""
    if type(column) is np.ndarray and column.dtype is _DOUBLE:
        return column
    if is_instance(column, "polars", "Series") or is_instance(
        column, "pyarrow", "Array", "ChunkedArray"
    ):
        dtype = str(getattr(column, "dtype", None) or getattr(column, "type", "")).lower()
        if dtype in ("float64", "double"):
            with suppress(_core.BadValue):  # Infinity is for the code to deal with.
                return core.floats(_core.View.from_arrow(column)[0])
        if re.fullmatch(r"u?int64", dtype) and (gaps := np.asarray(column.is_null())).any():
            whole = np.asarray(column.fill_null(0))  # With its nulls, it would come as doubles.
            return np.where(gaps, np.nan, whole.astype(float_type(whole)))
        column = np.asarray(column) if re.fullmatch(r"(u?int|float|double)\d?\d?", dtype) else None
    elif is_instance(column, "pandas", "Series"):
        column = column.values
    if type(column) is not np.ndarray or column.dtype.kind not in "iuf":
        return None
    return column.astype(float_type(column), copy=False)


def as_series(column: Any) -> Any:
    pandas = _pandas()
    if is_instance(column, "pandas", "Series"):
        series = column.reset_index(drop=True)
    elif (numbers := as_array(column)) is not None:
        series = pandas.Series(numbers, copy=False)
    elif is_instance(column, "polars", "Series"):
        series = _from_polars(column)
    elif hasattr(column, "to_pandas"):
        series = column.to_pandas(date_as_object=False)
    else:
        series = pandas.Series(column, copy=False)
    if series.dtype == object:
        inferred = pandas.api.types.infer_dtype(series)
        if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            series = pandas.to_numeric(series)
        elif inferred in ("date", "datetime"):
            series = pandas.to_datetime(series)
        elif inferred.startswith("mixed"):  # Even code that is given one cell may change it.
            cells = (copy.deepcopy(x) if isinstance(x, _MUTABLE) else x for x in series)
            series = pandas.Series(np.fromiter(cells, object), dtype=object, name=series.name)
    if series.dtype.kind not in "iuf" or series.dtype == np.float64:
        return series
    return pandas.Series(series.to_numpy(float_type(series), na_value=np.nan), copy=False)


def as_formula_series(vector: Any) -> Any:
    _pandas()
    from gramian._formula.series import FormulaSeries

    return FormulaSeries(vector, copy=False)


def detached(operand: Any) -> Any:
    """A copy that shares no memory. pandas' own would share Arrow's buffers, and categories."""
    if is_instance(operand.dtype, "pandas", "CategoricalDtype"):
        return operand.copy().cat.rename_categories(detached(operand.dtype.categories))
    if is_instance(operand.dtype, "pandas", "ArrowDtype"):
        return pickle.loads(pickle.dumps(operand))
    return copy.deepcopy(operand)


def _from_polars(column: Any) -> Any:
    if str(column.dtype) == "String" and "pyarrow" in sys.modules:
        return column.to_pandas()  # Makes no Python string for each row.
    series = _pandas().Series(column.to_numpy(), copy=False)
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def as_parts(result: Any, rows: int) -> Parts:
    """Each part is a NumPy vector or a Series."""
    if type(result) is np.ndarray and result.shape == (rows,) and result.dtype.kind in "fiub":
        return {None: result}
    if isinstance(result, Basis) and result.ndim == 2:
        result = dict(enumerate(np.asarray(result).T, 1))
    elif not (type(result) is dict or is_instance(result, "pandas", "Series")) and (
        type(result) is not np.ndarray or result.ndim != 1
    ):
        result = require("formulaic.utils.cast", "tables").as_columns(result)
        result = getattr(result, "__wrapped__", result)
    parts = result if isinstance(result, dict) else {None: result}
    if not parts or any(np.shape(part) != (rows,) for part in parts.values()):
        raise ValueError("it must give one value for each row")
    return {field: _plainest(part) for field, part in parts.items()}


def _plainest(part: Any) -> Any:
    values = part.values if is_instance(part, "pandas", "Series") else part
    return values if type(values) is np.ndarray and values.dtype.kind in "fiub" else _bare(part)


def _bare(part: Any) -> Any:
    return _pandas().Series(part, copy=False).reset_index(drop=True)


def masked(parts: Parts, gaps: Gaps) -> Parts:
    if gaps is None:
        return parts
    return {field: _masked(part, gaps) for field, part in parts.items()}


def _masked(part: Any, gaps: NDArray[np.bool_]) -> Any:
    if type(part) is np.ndarray and part.dtype.kind == "f":
        return np.where(gaps, np.nan, part)
    series = _bare(part)
    return (series.astype("boolean") if series.dtype == bool else series).mask(gaps)


def _pandas() -> Any:
    return sys.modules.get("pandas") or require("pandas", "tables")
