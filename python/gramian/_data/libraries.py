"""Recognises the objects of pandas, Polars and Arrow, without importing those libraries."""

import sys
from functools import lru_cache
from typing import Any


def is_instance(source: Any, module: str, *names: str) -> bool:
    """Whether `source` is of one of a module's classes."""
    return _is_subclass(source.__class__, module, *names)


@lru_cache(maxsize=1024)
def _is_subclass(given: type, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return any(issubclass(given, getattr(loaded, name, ())) for name in names)


@lru_cache(maxsize=256)
def library_of(table_type: type) -> str | None:
    """The library that has this type of table."""
    for library in ("pandas", "polars"):
        if _is_subclass(table_type, library, "DataFrame"):
            return library
    return "pyarrow" if _is_subclass(table_type, "pyarrow", "Table", "RecordBatch") else None
