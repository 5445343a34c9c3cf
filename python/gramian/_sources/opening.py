"""Tells the kinds of `data` apart."""

import os
from typing import Any

from gramian._errors import require
from gramian._input.frames import table_parts
from gramian._input.libraries import is_instance
from gramian._options import FileKeywords
from gramian._sources.frame import Table
from gramian._sources.memory import MemoryTable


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
        from gramian._sources.dask import DaskTable

        return DaskTable(data, progress)
    if not is_file(data):
        hint = "; call its collect()" if is_instance(data, "polars", "LazyFrame") else ""
        raise TypeError(
            "a formula takes its data as a pandas, Polars, Arrow or Dask table, a dictionary "
            f"of columns, or the path of a file, not as {type(data).__name__}{hint}"
        )
    require("pyarrow", "tables")
    from gramian._sources.files import Files

    return Files(data, dict(keywords), progress)
