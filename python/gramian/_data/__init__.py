"""Whatever holds the caller's rows becomes views that the core reads, a chunk at a time."""

from gramian._data.columns import Columns, Labels
from gramian._data.convert import as_columns
from gramian._data.memory_table import OneFrame
from gramian._data.roles import Roles
from gramian._data.sample import Sample, Source
from gramian._data.schema import Schema
from gramian._data.table import Frame, RowFault, Table, Wanted

__all__ = [
    "Columns",
    "Frame",
    "Labels",
    "OneFrame",
    "Roles",
    "RowFault",
    "Sample",
    "Schema",
    "Source",
    "Table",
    "Wanted",
    "as_columns",
]
