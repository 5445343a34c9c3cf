"""Tells the kinds of `data` apart."""

import os
from typing import Any

from gramian._base.errors import require
from gramian._base.options import FileKeywords, without_where
from gramian._data.frames import table_parts
from gramian._data.libraries import is_instance
from gramian._data.memory_table import MemoryTable
from gramian._data.table import Table


def is_file(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return all(isinstance(path, str | os.PathLike) for path in data)
    gives_bytes = hasattr(type(data), "read") and not type(data).__module__.startswith("pandas")
    return isinstance(data, str | os.PathLike) or gives_bytes


def open_table(data: Any, keywords: FileKeywords, progress: bool = False) -> Table:
    if (parts := table_parts(data)) is not None:
        return MemoryTable(data, *parts, progress)
    if isinstance(data, Table):
        return data
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from gramian._data.dask_table import DaskTable

        return DaskTable(data, progress)
    require("pyarrow", "tables")
    if not is_file(data):
        from gramian._files.chunked import open_chunked

        return open_chunked(data, progress)
    from gramian._files.source import Files

    return Files(data, dict(without_where(keywords)), progress)
