"""Whatever holds the caller's numbers becomes views that the core reads."""

from gramian._input.columns import Columns, Labels
from gramian._input.convert import as_columns
from gramian._input.roles import Roles
from gramian._input.sample import Sample, Source
from gramian._input.schema import Schema

__all__ = ["Columns", "Labels", "Roles", "Sample", "Schema", "Source", "as_columns"]
