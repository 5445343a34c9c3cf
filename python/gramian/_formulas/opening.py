"""Tells the kinds of `data` apart."""

import os
from typing import Any

from gramian._base.errors import require
from gramian._base.options import FileKeywords
from gramian._data.frames import table_parts
from gramian._data.libraries import is_instance
from gramian._data.memory_table import MemoryTable
from gramian._data.table import Table


def is_file(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return all(isinstance(path, str | os.PathLike) for path in data)
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def open_table(data: Any, keywords: FileKeywords, progress: bool = False) -> Table:
    if (parts := table_parts(data)) is not None:
        return MemoryTable(data, *parts, progress)
    if isinstance(data, Table):
        return data
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from gramian._data.dask_table import DaskTable

        return DaskTable(data, progress)
    if not is_file(data):
        hint = "; call its collect()" if is_instance(data, "polars", "LazyFrame") else ""
        raise TypeError(
            "a formula takes its data as a pandas, Polars, Arrow or Dask table, a dictionary "
            f"of columns, or the path of a file, not as {type(data).__name__}{hint}"
        )
    require("pyarrow", "tables")
    from gramian._files.source import Files

    return Files(data, dict(keywords), progress)
