"""Where rows come from: tables in memory, files and Dask collections, a frame at a time."""

from gramian._sources.frame import Frame, RowFault, Table, Wanted
from gramian._sources.opening import open_table

__all__ = ["Frame", "RowFault", "Table", "Wanted", "open_table"]
