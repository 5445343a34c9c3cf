"""Columns as a formula's code sees them, and its results as columns.

Code sees pandas Series. Where it could not tell them from arrays it gets those, which are quicker.
Numbers become floats, wide enough to hold them, so that no product overflows.
"""

import copy
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._data.libraries import is_instance
from gramian._data.series import bare
from gramian._data.to_pandas import as_pandas
from gramian._formulas.arithmetic import as_floats
from gramian._formulas.gaps import Gaps, is_vector
from gramian._formulas.transforms import Basis

# The columns of a result, by their fields. A single one has the field None.
Parts = dict[Any, Any]
_MUTABLE = list, dict, set, bytearray, np.ndarray


def as_array(column: Any) -> NDArray[Any] | None:
    """None unless it holds plain numbers."""
    if type(column := bare(column)) is not np.ndarray:
        column = _arrow_numbers(column)
    if type(column) is not np.ndarray or column.dtype.kind not in "iuf":
        return None
    return as_floats(column, "iuf")  # type: ignore[no-any-return]


def _arrow_numbers(column: Any) -> NDArray[Any] | None:
    """Those of a Polars or an Arrow column, with NaN for a null."""
    is_polars = is_instance(column, "polars", "Series")
    if not (is_polars or is_instance(column, "pyarrow", "Array", "ChunkedArray")):
        return None
    dtype = str(column.dtype if is_polars else column.type).lower()
    if not re.fullmatch(r"(u?int|float|double)\d?\d?", dtype):
        return None
    nulls = column.null_count() if is_polars else column.null_count
    if nulls and dtype.endswith("int64"):  # With its nulls, it would be rounded to doubles.
        return np.where(np.asarray(column.is_null()), np.nan, as_array(column.fill_null(0)))  # type: ignore[arg-type]
    return np.asarray(column)


def as_series(column: Any) -> Any:
    pandas, series = require("pandas", "tables"), as_pandas(column)
    if series.dtype == object:
        inferred = pandas.api.types.infer_dtype(series)
        if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            series = pandas.to_numeric(series)
        elif inferred in ("date", "datetime"):
            series = pandas.to_datetime(series)
        elif inferred.startswith("mixed"):  # Even code that is given one cell may change it.
            cells = (copy.deepcopy(x) if isinstance(x, _MUTABLE) else x for x in series)
            series = pandas.Series(np.fromiter(cells, object), dtype=object, name=series.name)
    return series if series.dtype == np.float64 else as_floats(series, "iuf")


def as_formula_series(column: Any) -> Any:
    require("pandas", "tables")  # Says how to install it.
    from gramian._formulas.series import FormulaSeries

    numbers = as_array(column)
    return FormulaSeries(as_series(column) if numbers is None else numbers, copy=False)


def detached(operand: Any) -> Any:
    """A copy that shares no memory. pandas' own would share the categories."""
    if is_instance(operand.dtype, "pandas", "CategoricalDtype"):
        return operand.copy().cat.rename_categories(detached(operand.dtype.categories))
    return copy.deepcopy(operand)


def as_parts(result: Any, rows: int) -> Parts:
    """Each part is a NumPy vector or a Series."""
    if isinstance(result, Basis) and result.ndim == 2:
        result = dict(enumerate(np.asarray(result).T, 1))
    elif not (type(result) is dict or is_vector(result)):
        result = require("formulaic.utils.cast", "tables").as_columns(result)
        result = getattr(result, "__wrapped__", result)
    parts = result if isinstance(result, dict) else {None: result}
    if not parts or any(np.shape(part) != (rows,) for part in parts.values()):
        raise ValueError("it must give one value for each row")
    return {field: _plainest(part) for field, part in parts.items()}


def _plainest(part: Any) -> Any:
    is_numbers = type(part := bare(part)) is np.ndarray and part.dtype.kind in "fiub"
    return part if is_numbers else _unindexed(part)


def _unindexed(part: Any) -> Any:
    return require("pandas", "tables").Series(part, copy=False).reset_index(drop=True)


def masked(parts: Parts, gaps: Gaps) -> Parts:
    if gaps is None:
        return parts
    return {field: _masked(part, gaps) for field, part in parts.items()}


def _masked(part: Any, gaps: NDArray[np.bool_]) -> Any:
    if type(part) is np.ndarray and part.dtype.kind == "f":
        return np.where(gaps, np.nan, part)
    if part.dtype == bool:
        return _unindexed(require("pandas", "tables").arrays.BooleanArray(np.asarray(part), gaps))
    return _unindexed(part).mask(gaps)
