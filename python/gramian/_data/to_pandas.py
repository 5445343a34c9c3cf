"""Any column as the pandas Series that a formula's code sees, whatever held it."""

from typing import Any

from gramian._base.errors import require
from gramian._data.arrow import decoded
from gramian._data.libraries import is_instance
from gramian._data.series import as_common_numbers


def as_pandas(column: Any) -> Any:
    """It has the default index, and no ArrowDtype. Integers and booleans with nulls are masked."""
    column = as_common_numbers(decoded(column))
    if is_instance(column, "polars", "Series") and not is_instance(
        column.dtype, "polars", "Object"
    ):
        column = decoded(require("pyarrow", "tables").chunked_array(column))
    if is_instance(column, "pyarrow", "ChunkedArray"):
        return _from_arrow(column)
    if is_instance(column, "pandas", "Series"):
        return column.reset_index(drop=True)
    return require("pandas", "tables").Series(column, copy=False)


def _from_arrow(column: Any) -> Any:
    pandas, types = require("pandas", "tables"), require("pyarrow", "tables").types
    if types.is_dictionary(column.type) and not column.type.ordered:
        values = column.type.value_type
        if types.is_string(values) or types.is_large_string(values):
            column = column.cast(values)  # It only saves space, and would refuse `<` and `+`.
    if column.null_count and types.is_boolean(column.type):
        return column.to_pandas(types_mapper=lambda _: pandas.BooleanDtype())
    if column.null_count and types.is_integer(column.type):
        masked = str(column.type).replace("u", "U").replace("i", "I")  # As in UInt8.
        return column.to_pandas(types_mapper=lambda _: pandas.api.types.pandas_dtype(masked))
    return column.to_pandas(date_as_object=False)
