"""A workbook's sheet as delimited text, so that titles, gaps and totals are read as in a CSV."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gramian._base.errors import listing, require

from .ahead import map_ahead
from .delimited import DelimitedFile
from .options import FileOptions


def open_workbook(path: str, options: FileOptions) -> DelimitedFile:
    """The sheet is read twice: fastexcel gives a column one type, and rounds numbers in text."""
    read = partial(_sheet, Path(path).read_bytes(), path, options.sheet or 0)
    texts, numbers = map_ahead(read, iter(("string", "float")))
    if not texts.num_columns:
        raise ValueError(f"{path}: the sheet is empty; pass sheet= to read another")
    cells = pa.table(list(map(_cells, texts.columns, numbers.columns)), names=texts.schema.names)
    text = pa.BufferOutputStream()
    csv.write_csv(cells, text, csv.WriteOptions(include_header=False))
    as_written = replace(options, sep=",", decimal=".", encoding=None)
    return DelimitedFile(text.getvalue().to_pybytes(), path, as_written)


def _sheet(content: bytes, path: str, sheet: str | int, dtype: str) -> pa.RecordBatch:
    fastexcel = require("fastexcel", "tables")
    try:
        book = fastexcel.read_excel(content)
        if sheet not in (*book.sheet_names, *range(len(book.sheet_names))):
            raise ValueError(f"{path} has no sheet {sheet!r}, but has {listing(book.sheet_names)}")
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_arrow()
    except fastexcel.FastExcelError:
        raise ValueError(
            f"{path} is no workbook that can be read: it may be damaged, locked by a password, or "
            "a zip archive, which must be unpacked"
        ) from None


def _cells(texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """With all the digits of the cells that hold numbers, and on one line each."""
    is_whole = pc.fill_null(pc.equal(pc.floor(numbers), numbers), True)
    one_line = pc.replace_substring(pc.replace_substring(texts, "\r", ""), "\n", " ")
    return pc.if_else(is_whole, one_line, numbers.cast(pa.string()))
