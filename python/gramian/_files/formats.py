"""Opens one file, in the format that its content shows."""

from typing import TypeAlias

from .blocks import binary_format
from .delimited import DelimitedFile
from .feather import FeatherFile
from .options import FileOptions
from .parquet import ParquetFile
from .stata import StataFile
from .typed import TypedFile
from .workbook import open_workbook

File: TypeAlias = DelimitedFile | TypedFile

_TYPED = {kind.FORMAT: kind for kind in (ParquetFile, FeatherFile, StataFile)}


def open_file(path: str, options: FileOptions, first: File | None) -> File:
    """It takes its layout or its kinds from the `first` file of its table, if they are alike."""
    with open(path, "rb") as stream:
        name = binary_format(stream.read(16))
    if name == "Excel":
        return open_workbook(path, options)
    if name is not None:
        return _TYPED[name](path, options, first if isinstance(first, TypedFile) else None)
    layout = first.layout if isinstance(first, DelimitedFile) else None
    is_alike = layout is not None and layout.options is options
    return DelimitedFile(path, path, options, layout if is_alike else None)
