"""Where rows come from: tables in memory, files and Dask collections, a frame at a time."""

from gramian._sources.frame import Frame, RowFault, Table, Wanted
from gramian._sources.memory import OneFrame
from gramian._sources.opening import is_file, open_table

__all__ = ["Frame", "OneFrame", "RowFault", "Table", "Wanted", "is_file", "open_table"]
